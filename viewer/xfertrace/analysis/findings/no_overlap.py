"""Copies and kernels that take turns."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration
from xfertrace.text import counted
from xfertrace.trace.database import Row

# A turn is the copies between two launches. An upload of host memory that is also downloaded may
# need the last kernel's result, so such a device is left out.
_DEVICES = """
    WITH large AS MATERIALIZED (
        SELECT process, device, direction, array_id, host_block, launches,
            min(host_address) AS low, max(host_address + extent) AS high, min(start) AS start,
            max(coalesce(device_finish, finish)) AS finish, sum(time_ns) AS time_ns,
            sum(time_ns * hidden) AS overlapped, bool_or(host_memory = 'pageable') AS is_pageable
        FROM moves
        WHERE bytes >= large_copy() AND (device_ns IS NOT NULL OR is_sampled) AND NOT is_local
        GROUP BY ALL
    ),
    extents AS (
        SELECT process, device, direction, min(low) AS low, max(high) AS high
        FROM large GROUP BY process, device, direction, array_id, host_block HAVING count(*) > 1
    ),
    uploaded AS (FROM extents WHERE direction = 'HtoD'),
    downloaded AS (FROM extents WHERE direction = 'DtoH'),
    fed_back AS (SELECT DISTINCT process, device FROM overlapping('uploaded', 'downloaded')),
    recurring AS (
        SELECT process, device, array_id FROM large
        GROUP BY ALL HAVING count(DISTINCT launches) >= 4
    ),
    repeated AS NOT MATERIALIZED (
        FROM large SEMI JOIN recurring USING (process, device, array_id)
        ANTI JOIN fed_back USING (process, device)
    ),
    totals AS (
        SELECT process, device, min(start) AS start, max(finish) AS finish,
            sum(time_ns) AS copying, sum(overlapped) AS overlapped,
            greatest(count(DISTINCT launches) FILTER (direction = 'HtoD'),
                count(DISTINCT launches) FILTER (direction = 'DtoH')) AS turns,
            greatest(sum(time_ns) FILTER (direction = 'HtoD'),
                sum(time_ns) FILTER (direction = 'DtoH')) AS one_way,
            bool_or(is_pageable) AS is_pageable
        FROM repeated GROUP BY ALL
    )
    SELECT t.*, sum(k.finish - k.start) AS computing,
        (SELECT list(array_id ORDER BY time DESC, array_id) FROM (
            SELECT array_id, sum(time_ns) AS time FROM repeated r
            WHERE r.process = t.process AND r.device = t.device GROUP BY ALL
        )) AS array_ids
    FROM totals t
    JOIN kernel_spans k ON k.process = t.process AND k.device = t.device AND k.start >= t.start
        AND k.start <= t.finish + (t.finish - t.start) / t.turns
    GROUP BY ALL
"""

_FIXES: Fixes = {
    Dialect.CUDA: (
        "If the steps are independent, give them turns on two streams, with cudaMemcpyAsync, pinned"
        " memory and two sets of buffers."
    ),
    Dialect.OPENCL: (
        "If the steps are independent, give them turns on two queues, with non-blocking copies,"
        " mapped host buffers and two sets of buffers."
    ),
    Dialect.OPENACC: (
        "If the steps are independent, give them turns on async(1) and async(2), with pinned"
        " arrays."
    ),
    Dialect.TORCH: (
        "Send the next batch on a second torch.cuda.Stream, from pinned memory with"
        " non_blocking=True, while this one is computed."
    ),
    None: (
        "If the steps are independent, copy the next one's data from pinned memory on a second"
        " stream while this one is computed."
    ),
}


def _saving(device: Row) -> float:
    """A full pipeline takes as long as its slowest stage. It is one turn short of full."""
    copying, computing = device["copying"], device["computing"]
    in_turn = copying + computing - device["overlapped"]
    is_serial = device["overlapped"] < min(copying, computing) / 4
    # A device that is mostly idle is waiting for the host, and would only idle more.
    is_busy = in_turn > (device["finish"] - device["start"]) / 2
    if not is_serial or not is_busy or computing < device["one_way"] / 20:
        return 0
    return float((in_turn - max(computing, device["one_way"])) * (1 - 1 / device["turns"]))


def find(run: Run) -> Iterator[Finding]:
    devices = run.worthwhile(row | {"saving": _saving(row)} for row in run.rows(_DEVICES))
    if not devices:
        return
    rows = [
        {"array_id": array_id, "saving": device["saving"] / len(device["array_ids"])}
        for device in devices
        for array_id in device["array_ids"]
    ]
    copying, computing, overlapped = (
        total(devices, key) for key in ("copying", "computing", "overlapped")
    )
    problem = (
        f"Copies of {run.names(rows)} take turns with kernels"
        f" {counted(total(devices, 'turns'), 'time')}: {duration(copying)} of copying and"
        f" {duration(computing)} of kernels, with {duration(overlapped)} in common."
    )
    # Overlap needs pinned memory, which by itself shortens the copies.
    is_bound = any(device["is_pageable"] for device in devices)
    yield run.finding(
        "no_overlap",
        rows,
        problem,
        _FIXES,
        is_bound=is_bound,
        copying_ns=copying,
        kernel_ns=computing,
        overlap_ns=overlapped,
    )
