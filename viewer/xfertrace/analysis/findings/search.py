"""Runs each kind of finding over a job."""

from collections.abc import Sequence
from importlib import resources

from xfertrace import progress
from xfertrace.analysis.findings import (
    cold_pages,
    gaps,
    no_overlap,
    outliers,
    pageable,
    pinning_cost,
    redundant,
    slow_link,
    small_copies,
    strided,
    waiting,
)
from xfertrace.analysis.findings.run import Run, least_saving
from xfertrace.model.report import Finding
from xfertrace.naming.arrays import Array
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Database

_KINDS = (
    waiting,
    pageable,
    pinning_cost,
    small_copies,
    strided,
    gaps,
    redundant,
    cold_pages,
    no_overlap,
    slow_link,
    outliers,
)

# These look only at large copies. Planning their queries is much of a small trace's time.
_OF_LARGE_COPIES = (pageable, cold_pages, no_overlap, slow_link)

_TIMES = """
    WITH spans AS (SELECT process, work_start AS start, work_finish AS finish FROM tallies),
    pauses AS (
        SELECT process, thread, start, finish FROM all_calls
        WHERE is_kept AND kind IN ('STARTUP', 'TEARDOWN')
        UNION ALL SELECT process, thread, time, time + duration FROM raw.stalls
    ),
    -- Threads pause side by side, so the one that paused longest stands for all.
    paused AS (
        SELECT process, max(time) AS time FROM (
            SELECT process, thread, sum(p.finish - p.start) AS time
            FROM pauses p JOIN spans s USING (process)
            WHERE p.start >= s.start AND p.finish <= s.finish
            GROUP BY ALL
        ) GROUP BY ALL
    )
    SELECT coalesce(sum(greatest(finish - start - coalesce(time, 0), 0)), 0)::BIGINT AS working,
        (SELECT sum(copying_ns) FROM tallies) + (
            SELECT coalesce(sum(finish - start), 0) FROM all_calls
            WHERE is_kept AND kind IN ('PIN', 'UNPIN', 'ALLOCATE', 'FREE')
        ) AS at_stake
    FROM spans LEFT JOIN paused USING (process)
"""


def find_all(
    database: Database, stacks: Stacks, ranked: Sequence[Array]
) -> tuple[list[Finding], list[str]]:
    """The findings, by saving, and the remarks."""
    times = database.row(_TIMES)
    if times["at_stake"] < least_saving(times["working"]):
        return [], []
    arrays = dict(enumerate(ranked, 1))
    run = Run(database, stacks, arrays, times["working"])
    findings: list[Finding] = []
    with progress.step("Looking for savings", len(_KINDS) + 1) as step:
        database.define(resources.files(__package__).joinpath("moves.sql").read_text())
        has_large = database.has("FROM copies WHERE bytes >= large_copy()")
        for kind in _KINDS:
            step.advance()
            if has_large or kind not in _OF_LARGE_COPIES:
                findings += kind.find(run)
    return sorted(findings, key=lambda finding: -finding.saving_ns), run.remarks
