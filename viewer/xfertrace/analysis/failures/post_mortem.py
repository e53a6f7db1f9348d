"""A process's failures, and its post-mortem if it had one or died."""

from collections.abc import Sequence

from xfertrace.analysis.failures.calls import failed_calls, may_come_from_kernel, suspects_at
from xfertrace.analysis.failures.live import device_use, live_objects
from xfertrace.analysis.failures.misuse import misuses
from xfertrace.analysis.rows import sites_of
from xfertrace.model.report import DeviceUse, Failure, LiveObjects, PostMortem
from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Stacks
from xfertrace.output.units import size
from xfertrace.text import printable
from xfertrace.trace.database import Database, Process, Row

_UNFINISHED = """
    SELECT c.stack, name.text AS call, count(*) AS count
    FROM all_calls c
    LEFT JOIN raw.strings name ON name.process = c.process AND name.id = c.function
    WHERE c.process = $process AND c.finish IS NULL GROUP BY ALL ORDER BY ALL
"""

# CUDA's out of memory; OpenCL's failed allocation, out of resources and out of host memory.
_SHORTAGES = {2, -4, -5, -6}
_NEARLY_FULL = 0.8
_FOREVER = 2**62


def _where(stacks: Stacks, process: int, stack: int) -> str:
    path = user_path(stacks.frames((process, stack)))
    return f" in {path[0]}" if path else ""


def _failures(rows: Sequence[Row], stacks: Stacks) -> list[Failure]:
    merged: dict[tuple[str, str, str], Row] = {}
    for row in rows:
        key = (row["call"], row["error"], _where(stacks, row["process"], row["stack"]))
        merged.setdefault(key, row | {"count": 0})["count"] += row["count"]
    failures = []
    for (call, error, where), row in merged.items():
        text = (
            f"{call}{where} was given {row['what']}"
            if "what" in row
            else f"{call} failed with {error}{where}"
        )
        row["message"] = text + (f", {row['count']:,} times." if row["count"] > 1 else ".")
        sites = sites_of(user_path(stacks.frames((row["process"], row["stack"])))[:1])
        failures.append(
            Failure(call, error, row["count"], sites, row["message"], row.get("suspects", []))
        )
    return failures


def _cause(
    first: Row | None,
    suspects: Sequence[str],
    live: Sequence[LiveObjects],
    devices: Sequence[DeviceUse],
) -> str | None:
    if not first or "what" in first:
        return None
    full = [d for d in devices if d.memory_bytes and d.live_bytes >= _NEARLY_FULL * d.memory_bytes]
    leak = next((o for o in live if o.is_growing and o.kind == "memory"), None)
    full = full if first["result"] in _SHORTAGES else []
    # Memory that still fits is less likely to blame than a kernel.
    if full and (not suspects or leak or full[0].live_bytes > (full[0].memory_bytes or 0)):
        state = (
            f"The device is full: {size(full[0].live_bytes)} of its"
            f" {size(full[0].memory_bytes or 0)} is allocated"
        )
        if leak and leak.sites:
            return f"{state}, and what {leak.sites[0]} allocates is never released."
        return f"{state}."
    if suspects:
        which = (
            f"The kernel {suspects[0]}"
            if len(suspects) == 1
            else f"One of the kernels {', '.join(suspects[:5])}{', ...' * (len(suspects) > 5)}"
        )
        return (
            f"{which} probably faulted: no wait had succeeded since its launch, and such an error"
            f" shows only at a later call.{' The device is also nearly full.' * bool(full)}"
        )
    return None


def _post_mortem(
    database: Database, stacks: Stacks, process: Process, first: Row | None
) -> PostMortem:
    number = process.number
    time = first["start"] if first else _FOREVER
    unfinished = database.rows(_UNFINISHED, process=number)
    # A process that dies inside a wait may have been killed for a kernel that hung.
    has_suspects = may_come_from_kernel(first) if first and "what" not in first else not first
    suspects = suspects_at(database, number, time) if has_suspects else []
    if first:
        first["suspects"] = suspects
    # Any of the lost calls may have allocated or freed, so then it is not known what was live.
    is_whole = not process.condition.lost_calls
    live = live_objects(database, stacks, number, time) if is_whole else []
    devices = device_use(database, number, time) if is_whole else []
    has_died = process.condition.exit_time is None
    return PostMortem(
        pid=process.file.pid,
        ending="is still running, or ended without exit()" if has_died else None,
        first_error=first["error"] if first else None,
        cause=_cause(first, suspects, live, devices),
        suspects=suspects,
        unfinished_calls=[
            printable(row["call"] or "?") + _where(stacks, number, row["stack"])
            for row in unfinished
        ],
        live=live,
        devices=devices,
    )


def examine(
    database: Database, stacks: Stacks
) -> tuple[list[Failure], int | None, list[PostMortem]]:
    """The failures, when the first of them began, and the post-mortem if there is need of one."""
    [process] = database.processes
    rows = failed_calls(database)
    for misuse in misuses(database, stacks):
        later = (index for index, row in enumerate(rows) if row["start"] > misuse["start"])
        rows.insert(next(later, len(rows)), misuse)
    first = rows[0] if rows else None
    is_troubled = first or process.condition.exit_time is None
    post_mortems = [_post_mortem(database, stacks, process, first)] if is_troubled else []
    return _failures(rows, stacks), first["start"] if first else None, post_mortems
