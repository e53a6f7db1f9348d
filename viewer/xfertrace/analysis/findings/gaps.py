"""Bursts of copies with the link idle between them."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration, percent
from xfertrace.text import counted

# Staging is the same host buffer again, for another place on the device. Other host code between
# copies counts only while it is short beside them, as a loop may be paced by a clock.
# Less than two calls' worth is a runtime's own work. A second buffer would hide the shorter of that
# code and the time that the last copy held the thread.
_HOST_CODE = """
    WITH idle AS (
        SELECT *, host_step = 0 AS is_staged, least(own_before, idle_before) AS gap FROM rated
        WHERE continues AND bytes_before >= large_copy() AND NOT is_local AND NOT in_graph
            AND device_step IS DISTINCT FROM 0 AND idle_before IS NOT NULL
            AND gap > greatest(time_before / 5, 2 * latency)
            AND (host_step = 0 OR gap < 10 * time_before)
    ),
    spaced AS (FROM idle QUALIFY count(*) OVER (PARTITION BY process, burst) >= 3)
    SELECT array_id, count(*) AS gaps, sum(gap) AS idle, sum(time_before) AS busy,
        count(*) FILTER (is_staged) AS staged,
        sum(exposure * least(gap, host_ns_before + synchronising_before, time_before)) AS saving
    FROM spaced GROUP BY ALL
"""

# Memory that one place allocates again and again, each time for a copy. All but the first could go,
# and with them the descriptors that OpenACC sends for each new mapping. A free can wait for the
# device, so it counts for no more than twice its allocation.
_ALLOCATIONS = """
    WITH made AS (
        SELECT process, id, making + least(freeing, 2 * making) AS cost,
            min(released) OVER (PARTITION BY process, stack, bytes) < start AS is_again
        FROM blocks WHERE made_kind = 'ALLOCATE'
    ),
    relevant AS (
        FROM moves WHERE role <> 'ARGUMENTS' AND NOT is_local AND (allocating_before <> 0
            OR device_memory IN (SELECT id FROM made WHERE is_again))
    ),
    in_bursts AS (
        FROM relevant
        QUALIFY sum(allocating_before) FILTER (continues) OVER (PARTITION BY process, burst) > 0
    ),
    used AS (
        SELECT process, device_memory AS id, min(array_id) AS array_id, sum(device_ns) AS busy,
            sum(time_ns) AS time, sum(time_ns) FILTER (role = 'DESCRIPTOR') AS describing,
            count(*) FILTER (role = 'DESCRIPTOR') AS descriptors
        FROM in_bursts GROUP BY ALL
    )
    SELECT array_id, count(*) AS allocations, sum(cost) AS allocating,
        sum(descriptors) AS descriptors,
        sum(describing) AS describing, sum(coalesce(busy, time)) AS busy, sum(time + cost) AS span,
        sum(cost + coalesce(describing, 0)) AS saving
    FROM made JOIN used USING (process, id) WHERE is_again
    GROUP BY ALL
"""

_OVERLAP: Fixes = {
    Dialect.CUDA: (
        "Take turns between two pinned buffers: fill one while cudaMemcpyAsync moves the other."
    ),
    Dialect.OPENCL: (
        "Take turns between two mapped buffers: fill one while a non-blocking copy moves the other."
    ),
    Dialect.OPENACC: (
        "Add `async` to the updates, on pinned arrays, and `wait` once after the last."
    ),
    Dialect.TORCH: "Take turns between two pinned tensors, and copy with non_blocking=True.",
    None: (
        "Take turns between two pinned buffers: fill one while the other is copied asynchronously."
    ),
}
_KEEP: Fixes = {
    Dialect.CUDA: "Call cudaMalloc once, outside the loop, or use cudaMallocAsync.",
    Dialect.OPENCL: "Create the buffers once, outside the loop.",
    Dialect.OPENACC: (
        "Map the arrays once, in a data region around the loop, and move them with `update`."
    ),
    None: "Allocate the device arrays once, and copy into them.",
}


def find(run: Run) -> Iterator[Finding]:
    if rows := run.worthwhile(run.rows(_HOST_CODE)):
        idle, busy, staged = (total(rows, key) for key in ("idle", "busy", "staged"))
        why = (
            "refills one staging buffer"
            if 2 * staged > total(rows, "gaps")
            else "runs its own code"
        )
        problem = (
            f"Between copies of {run.names(rows)}, the link is idle"
            f" {counted(total(rows, 'gaps'), 'time')} while the host {why}: {duration(idle)} idle,"
            f" against {duration(busy)} busy."
        )
        yield run.finding(
            "gaps", rows, problem, _OVERLAP, idle_ns=idle, busy_ns=busy, staged=staged
        )
    if not run.database.has("FROM raw.releases"):
        return
    if rows := run.worthwhile(run.rows(_ALLOCATIONS)):
        allocating, busy, span = (total(rows, key) for key in ("allocating", "busy", "span"))
        problem = (
            f"The link is busy for only {percent(busy, span)} of the bursts that copy"
            f" {run.names(rows)}. Between the copies, device memory is allocated anew"
            f" {counted(total(rows, 'allocations'), 'time')}, which takes {duration(allocating)}"
            " with its release"
        )
        if descriptors := total(rows, "descriptors"):
            problem += (
                f", and {descriptors:,} descriptors and pointers take"
                f" {duration(total(rows, 'describing'))}"
            )
        yield run.finding(
            "gaps",
            rows,
            problem + ".",
            _KEEP,
            idle_ns=span - busy,
            busy_ns=busy,
            allocating_ns=allocating,
        )
