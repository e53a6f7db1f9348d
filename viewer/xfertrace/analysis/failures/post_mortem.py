"""A process's failures, and its post-mortem if a call failed or the process died."""

from collections import defaultdict
from collections.abc import Sequence

from xfertrace.analysis.failures.calls import failed_calls, may_come_from_kernel, suspects_at
from xfertrace.analysis.failures.live import device_use, live_objects
from xfertrace.analysis.failures.misuse import misuses
from xfertrace.analysis.rows import sites_of
from xfertrace.model.failures import Failure, FullDevice, KernelFault, Misuse, PostMortem
from xfertrace.model.report import DeviceUse, LiveObjects
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Process, Row

_UNFINISHED = """
    SELECT c.process, c.stack, name.text AS call, count(*) AS count
    FROM all_calls c
    LEFT JOIN raw.strings name ON name.process = c.process AND name.id = c.function
    WHERE c.finish IS NULL GROUP BY ALL ORDER BY ALL
"""

# CUDA's out of memory; OpenCL's failed allocation, out of resources and out of host memory.
_SHORTAGES = {2, -4, -5, -6}
_NEARLY_FULL = 0.8
_FOREVER = 2**62


def _place_of(stacks: Stacks, stack: int) -> str | None:
    return next(map(str, stacks.user_path(stack)), None)


def _failed_or_misused(process: Process) -> list[Row]:
    rows = failed_calls(process)
    for misuse in misuses(process):
        later = (index for index, row in enumerate(rows) if row["start"] > misuse["start"])
        rows.insert(next(later, len(rows)), misuse)
    return rows


def _moments(processes: Sequence[Process]) -> str:
    """A query for the time that each process's post-mortem describes: that of its first failure, or
    else its end. It is for all the database's processes, so that they share the other queries."""
    firsts = (next((row["start"] for row in _failed_or_misused(p)), _FOREVER) for p in processes)
    numbers = [process.number for process in processes]
    return f"SELECT unnest({numbers}::BIGINT[]) AS process, unnest({[*firsts]}::BIGINT[]) AS moment"


def _failures(rows: Sequence[Row], stacks: Stacks) -> list[Failure]:
    """One for each call, error and place, whichever stacks led there."""
    by_key = defaultdict(list)
    for row in rows:
        place = _place_of(stacks, row["stack"])
        by_key[row["call"], row["error"], place].append(row)
    failures = []
    for key, own in by_key.items():
        first, count = own[0], sum(row["count"] for row in own)
        sites = sites_of(stacks.user_path(first["stack"])[:1])
        need = first.get("need")
        misuse = need and Misuse(need, first["bytes"], _place_of(stacks, first["made_stack"]))
        failures.append(Failure(*key, misuse, count, sites, first.get("suspects", [])))
    return failures


def _cause(
    first: Row | None,
    suspects: Sequence[str],
    live: Sequence[LiveObjects],
    devices: Sequence[DeviceUse],
) -> FullDevice | KernelFault | None:
    if not first or "need" in first:
        return None
    full = [d for d in devices if d.memory_bytes and d.live_bytes >= _NEARLY_FULL * d.memory_bytes]
    leak = next((o for o in live if o.is_growing and o.kind == "memory"), None)
    full = full if first["result"] in _SHORTAGES else []
    # If the allocations still fit on the device and none leaks, a kernel is the likelier cause.
    if full and (not suspects or leak or full[0].live_bytes > (full[0].memory_bytes or 0)):
        return FullDevice(full[0], leak.sites[0] if leak and leak.sites else None)
    return KernelFault(is_device_nearly_full=bool(full)) if suspects else None


def _post_mortem(process: Process, stacks: Stacks, first: Row | None) -> PostMortem:
    moments = _moments(process.database.processes)
    # A process that dies inside a wait may have been killed for a kernel that hung.
    has_suspects = may_come_from_kernel(first) if first and "need" not in first else not first
    suspects = suspects_at(process, moments) if has_suspects else []
    if first:
        first["suspects"] = suspects
    # Any of the lost calls may have allocated or freed, so then it is not known what was live.
    is_whole = not process.condition.lost_calls
    live = live_objects(process, stacks, moments) if is_whole else []
    devices = device_use(process, moments) if is_whole else []
    return PostMortem(
        pid=process.file.pid,
        rank=process.file.rank,
        has_exited=process.condition.exit_time is not None,
        first_error=first["error"] if first else None,
        cause=_cause(first, suspects, live, devices),
        suspects=suspects,
        unfinished_calls=[
            (printable(row["call"] or "?"), _place_of(stacks, row["stack"]))
            for row in process.rows(_UNFINISHED)
        ],
        live=live,
        devices=devices,
    )


def examine(process: Process, stacks: Stacks) -> tuple[list[Failure], int | None, list[PostMortem]]:
    """The failures, the time of the first, and the post-mortem if the process needs one."""
    rows = _failed_or_misused(process)
    first = rows[0] if rows else None
    has_failed = first or not process.condition.has_ended
    post_mortems = [_post_mortem(process, stacks, first)] if has_failed else []
    return _failures(rows, stacks), first["start"] if first else None, post_mortems
