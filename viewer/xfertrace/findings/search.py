"""Runs each kind of finding over a job."""

from collections.abc import Sequence
from importlib import resources

from xfertrace.findings import (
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
from xfertrace.findings.run import Run, least_saving
from xfertrace.naming.arrays import Array
from xfertrace.naming.stacks import Stacks
from xfertrace.report.model import Finding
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

_TIMES = """
    WITH spans AS (
        SELECT process, min(start) AS start, max(greatest(start, finish)) AS finish
        FROM calls WHERE kind NOT IN ('STARTUP', 'TEARDOWN') GROUP BY ALL
    ),
    pauses AS (
        SELECT process, thread, start, finish FROM calls WHERE kind IN ('STARTUP', 'TEARDOWN')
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
        (SELECT coalesce(sum(greatest(host_ns, time_ns)), 0) FROM copies) + (
            SELECT coalesce(sum(finish - start), 0) FROM calls
            WHERE kind IN ('PIN', 'UNPIN', 'ALLOCATE', 'FREE')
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
    database.rows(resources.files(__package__).joinpath("moves.sql").read_text())
    run = Run(database, stacks, arrays, times["working"])
    findings = [finding for kind in _KINDS for finding in kind.find(run)]
    return sorted(findings, key=lambda finding: -finding.saving_ns), run.remarks
