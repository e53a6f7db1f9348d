"""Narrows `top` to some ranks or devices, or to an NVTX range.

Unlike a report, it cannot refuse what the job does not have, as that may be still to come.
"""

import dataclasses
from collections.abc import Iterator, Sequence

from xfertrace.analysis.steps.tables import set_table
from xfertrace.text import printable, range_text
from xfertrace.trace.database import Database
from xfertrace.trace.filter_options import FilterOptions, devices_meant
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.ranges import names_meant

_NAMES = """
    SELECT process, id, text FROM raw.strings SEMI JOIN (
        SELECT process, name AS id FROM raw.ranges UNION ALL SELECT process, "range" FROM copies
    ) USING (process, id)
"""
# A range is written only when it ends, so the report's filter would miss one that is open for
# long. But each call has the name of its innermost range. A call without one works for whichever
# thread has the range open, as in viewer/native/tables/counted_time.cpp.
_IN_RANGE = """(
    WITH ended AS (
        SELECT process, thread, start,
            max(start + duration) OVER (PARTITION BY process, thread ORDER BY start) AS own_finish,
            max(start + duration) OVER (PARTITION BY process ORDER BY start) AS any_finish
        FROM raw.ranges SEMI JOIN chosen_ranges USING (process, name)
    )
    SELECT k.* FROM copies k
    LEFT JOIN chosen_ranges innermost ON innermost.process = k.process AND name = k."range"
    ASOF LEFT JOIN ended a ON a.process = k.process AND a.thread = k.thread AND k.start >= a.start
    ASOF LEFT JOIN ended b ON b.process = k.process AND k.start >= b.start
    WHERE name IS NOT NULL OR k.start < a.own_finish
        OR (coalesce(k."range", 0) = 0 AND k.start < b.any_finish)
)"""


def of_ranks(files: Sequence[TraceFile], options: FilterOptions) -> list[TraceFile]:
    if not options.ranks:
        return list(files)
    return [f for f in files if f.rank is not None and any(f.rank in s for s in options.ranks)]


def on_devices(excerpt: TraceFile, options: FilterOptions) -> TraceFile:
    if not options.devices:
        return excerpt
    narrowed = dataclasses.replace(excerpt.filter, devices=devices_meant(excerpt, options.devices))
    return dataclasses.replace(excerpt, filter=narrowed)


def copies_in_range(database: Database, options: FilterOptions) -> str:
    """What to select them from."""
    if options.nvtx_range is None:
        return "copies"
    names = {(row["process"], row["id"]): printable(row["text"]) for row in database.rows(_NAMES)}
    meant = names_meant(printable(options.nvtx_range), set(names.values()))
    chosen = [key for key, name in names.items() if name in meant]
    set_table(database, "chosen_ranges", {"process": int, "name": int}, chosen)
    return _IN_RANGE


def limits_of(options: FilterOptions) -> Iterator[str]:
    if options.ranks:
        yield f"rank {','.join(map(range_text, options.ranks))}"
    if options.devices:
        yield f"device {printable(','.join(options.devices))}"
    if options.nvtx_range is not None:
        yield f"range '{printable(options.nvtx_range)}'"
