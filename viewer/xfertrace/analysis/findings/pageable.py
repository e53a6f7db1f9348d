"""Pageable memory that would pay for being pinned, and asynchronous calls that were not."""

import math
from collections import Counter
from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration, rate, size, three_figures
from xfertrace.text import copies_counted, counted
from xfertrace.trace.database import Row

# A copy that does not fill the link gains nothing. Narrow rows are slow for another reason.
_ARRAYS = """
    WITH own AS NOT MATERIALIZED (
        FROM rated WHERE host_memory = 'pageable' AND NOT is_local AND bytes >= large_copy()
            AND (rows <= 1 OR width >= 4096) AND is_sound
    ),
    covered AS (
        SELECT array_id, process, host_address, max(extent) AS extent,
            host_address - max(host_address + max(extent)) OVER (
                PARTITION BY array_id, process
                ORDER BY host_address ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS gap
        FROM own GROUP BY array_id, process, host_address
    ),
    footprints AS (
        SELECT array_id, min((process, host_address)) AS place,
            sum(greatest(extent + least(coalesce(gap, 0), 0), 0)) AS footprint,
            count(*) FILTER (gap IS NULL OR gap > large_copy()) AS ranges
        FROM covered GROUP BY ALL
    )
    SELECT array_id, place, footprint, ranges, count(*) AS copies, sum(bytes) AS bytes,
        sum(time_ns) AS time,
        min(link_rate) AS link_rate, bool_and(is_link_measured) AS is_measured,
        sum(exposure * greatest(time_ns - latency - coalesce(bytes / link_rate, 0), 0)) AS gain,
        count(*) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held_calls,
        sum(host_ns) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held,
        mode(is_awaited) AS is_awaited,
        count(*) FILTER (faults >= bytes // 4096 // 2) AS fresh,
        max(bytes / nullif(time_ns, 0)) AS best_rate
    FROM own JOIN footprints USING (array_id)
    GROUP BY ALL
"""

_COSTS = """
    SELECT sum(making + freeing) / sum(bytes) AS per_byte, coalesce(sum(bytes), 0) AS registered,
        (SELECT 2 * coalesce(median(making), 0) FROM blocks
            WHERE made_kind = 'ALLOCATE') AS per_range
    FROM blocks WHERE kind = 'REGISTERED'
"""

# Registering memory and undoing that walk its pages twice, as two pageable copies do.
COPIES_PER_PINNING = 2
_ENOUGH_TO_GO_BY = 1 << 20

_FIXES: Fixes = {
    Dialect.CUDA: "Pin it once, with cudaHostRegister, or allocate it with cudaMallocHost.",
    Dialect.OPENCL: (
        "Keep it in a buffer made with CL_MEM_ALLOC_HOST_PTR and mapped once, and copy from that"
        " pointer."
    ),
    Dialect.OPENACC: (
        "Pin it once with cudaHostRegister, or build with NVHPC's -gpu=mem:separate:pinnedalloc."
    ),
    Dialect.TORCH: "Make it once with pin_memory=True, or give the DataLoader pin_memory=True.",
    Dialect.CUPY: "Make it once with cupyx.empty_pinned, and reuse it.",
    Dialect.NUMBA: "Make it once with cuda.pinned_array, and reuse it.",
    None: "Keep it in pinned memory that is allocated once.",
}


def _weigh(rows: list[Row], costs: Row) -> None:
    """Gives each row its `cost` and `saving`. An array's two directions share one pinning."""
    gains: Counter[object] = Counter()
    for row in rows:
        gains[row["place"]] += row["gain"]
    for row in rows:
        if costs["registered"] >= _ENOUGH_TO_GO_BY:
            cost = costs["per_byte"] * row["footprint"]
        else:
            passes = COPIES_PER_PINNING * row["footprint"] / (row["best_rate"] or math.inf)
            cost = passes + costs["per_range"] * row["ranges"]
        row["cost"] = cost * (row["gain"] / gains[row["place"]] if row["gain"] else 1)
        row["saving"] = row["gain"] - row["cost"]


def _held(rows: list[Row]) -> str:
    calls = counted(total(rows, "held_calls"), "asynchronous call")
    return (
        f"{calls} held the thread for {duration(total(rows, 'held'))}, as pageable memory makes"
        " them block."
    )


def _paying(run: Run, rows: list[Row]) -> Finding:
    link_rate, cost = rows[0]["link_rate"], total(rows, "cost")
    pinned = "The pinned rate is not known"
    if link_rate:
        source = (
            "this run's pinned copies reach" if rows[0]["is_measured"] else "the link allows about"
        )
        pinned = f"{source.capitalize()} {three_figures(link_rate)} GB/s"
    problem = (
        f"{copies_counted(total(rows, 'copies'))} of {run.names(rows)} went through pageable memory"
        f" at {rate(total(rows, 'bytes'), total(rows, 'time'))} GB/s. {pinned}, and pinning"
        f" {size(total({row['place']: row for row in rows}.values(), 'footprint'))} would cost"
        f" about {duration(cost)}."
    )
    # Memory that is allocated anew for each copy cannot be pinned once.
    if (first := rows[0])["fresh"] > max(
        first["copies"] / 2, first["footprint"] * first["copies"] / first["bytes"]
    ):
        each_time = first["cost"] * first["fresh"]
        problem += (
            " Its pages are new each time. Registering it for each copy would cost about"
            f" {duration(each_time)}, and would {'also' if each_time < first['gain'] else 'not'}"
            " pay."
        )
    problem += f" {_held(rows)}" if total(rows, "held") else ""
    return run.finding(
        "pageable",
        rows,
        problem,
        _FIXES,
        is_bound=not link_rate,
        pinning_ns=cost,
        link_gb_per_s=link_rate,
        blocking_async_calls=total(rows, "held_calls"),
    )


def find(run: Run) -> Iterator[Finding]:
    rows = run.rows(_ARRAYS)
    if not rows:
        return
    for row in rows:
        # A framework makes a blocking copy of an asynchronous call and a wait.
        host = run.arrays[row["array_id"]].host
        if row["is_awaited"] and host and host.named_by == "python":
            row["held_calls"] = row["held"] = 0
    _weigh(rows, run.database.row(_COSTS))
    if paying := run.worthwhile(rows):
        yield _paying(run, paying)
    others = [row for row in rows if row["saving"] <= 0]
    if held := run.worthwhile(others, "held"):
        problem = (
            f"For {run.names(held)}, {_held(held)} Pinning would cost more than it gives the copy"
            " itself."
        )
        fixes: Fixes = {
            None: (
                "If the thread has other work, stage the data through a pinned buffer that is"
                " reused."
            )
        }
        yield run.finding(
            "pageable",
            [row | {"saving": row["held"]} for row in held],
            problem,
            fixes,
            is_bound=True,
            blocking_async_calls=total(held, "held_calls"),
        )
    elif losing := run.worthwhile(others, "time"):
        run.remarks.append(
            f"Pinning {run.names(losing)} would not pay: it would cost about"
            f" {duration(total(losing, 'cost'))}, and take at most"
            f" {duration(total(losing, 'gain'))} off {copies_counted(total(losing, 'copies'))}."
        )
