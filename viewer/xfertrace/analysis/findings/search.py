"""Runs each kind of finding over one process."""

import functools
import importlib
import math
import pkgutil
from collections.abc import Mapping
from importlib import resources
from types import ModuleType
from typing import Any

from xfertrace import progress
from xfertrace.analysis import findings
from xfertrace.analysis.findings.run import Run, least_saving
from xfertrace.model.findings import Finding, Note
from xfertrace.naming.arrays import Array
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Database, Process

# `working` is the time from the first call to the last, less pauses. No fix can save more than
# `at_stake`, the time spent on copies and on managing memory.
_TIMES = """
    WITH spans AS (
        SELECT process, work_start AS start, work_finish AS finish, copying_ns FROM process_stats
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
    SELECT process, greatest(finish - start - coalesce(time, 0), 0)::BIGINT AS working,
        copying_ns + coalesce(managing, 0) AS at_stake
    FROM spans LEFT JOIN paused USING (process) LEFT JOIN (
        SELECT process, sum(finish - start) AS managing FROM calls
        WHERE kind IN ('PIN', 'UNPIN', 'ALLOCATE', 'FREE') GROUP BY ALL
    ) USING (process)
"""


@functools.cache
def _kinds() -> list[ModuleType]:
    found = pkgutil.iter_modules(findings.__path__, f"{findings.__name__}.")
    modules = (importlib.import_module(module.name) for module in found)
    kinds = (module for module in modules if hasattr(module, "find"))
    return sorted(kinds, key=lambda kind: getattr(kind, "TIE_ORDER", math.inf))


def add_transfers(database: Database) -> None:
    """Defines the tables of transfers.sql. Call it once, before `find_all` for any process."""
    database.define(resources.files(__package__).joinpath("transfers.sql").read_text())


def find_all(
    process: Process, stacks: Stacks, arrays: Mapping[int, Array]
) -> tuple[list[Finding[Any]], list[Note[Any]]]:
    """The findings, with the largest saving first, and the notes."""
    times = process.row(_TIMES)
    if times["at_stake"] < least_saving(times["working"]):
        return [], []
    run, results = Run(process, stacks, arrays, times["working"]), []
    with progress.step("Looking for savings", len(_kinds())) as step:
        for kind in _kinds():
            step.advance()
            results += kind.find(run)
    found = sorted((r for r in results if isinstance(r, Finding)), key=lambda f: -f.saving_ns)
    return found, [result for result in results if isinstance(result, Note)]
