"""Pageable memory that is worth pinning, and asynchronous calls that it made block."""

import enum
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding, Note, total
from xfertrace.trace.database import Row

TIE_ORDER = 2

# Pinning does not help a copy that is too small to fill the link, or one of narrow rows, which is
# slow for another reason. Nor does it reach the temporary that an array is staged through. An
# array's `footprint` is the host memory that would have to be pinned, and `gain` is what its copies
# would save, before the cost of pinning.
_ARRAYS = """
    WITH own AS NOT MATERIALIZED (
        FROM transfers_with_bandwidth
        WHERE host_memory = 'pageable' AND NOT shares_host_memory AND bytes >= large_copy()
            AND (rows <= 1 OR width >= 4096) AND has_reliable_time AND staging IS NULL
    ),
    covered AS (
        SELECT array_id, host_address, max(extent) AS extent,
            host_address - max(host_address + max(extent)) OVER (
                PARTITION BY array_id
                ORDER BY host_address ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS gap
        FROM own GROUP BY array_id, host_address
    ),
    footprints AS (
        SELECT array_id, min(host_address) AS place,
            sum(greatest(extent + least(coalesce(gap, 0), 0), 0)) AS footprint,
            count(*) FILTER (gap IS NULL OR gap > large_copy()) AS ranges
        FROM covered GROUP BY ALL
    )
    SELECT process, array_id, place, footprint, ranges, count(*) AS copies, sum(bytes) AS bytes,
        sum(time_ns) AS time,
        min(link_rate) AS link_rate, bool_and(is_link_measured) AS is_measured,
        sum(exposure * greatest(time_ns - latency - coalesce(bytes / link_rate, 0), 0)) AS gain,
        count(*) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held_calls,
        sum(host_ns) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held,
        count(*) FILTER (faults >= bytes // 4096 // 2) AS fresh,
        max(bytes / nullif(time_ns, 0)) AS best_rate
    FROM own JOIN footprints USING (array_id)
    GROUP BY ALL
"""

# What pinning costs in this run: for each byte, and for each separate range of addresses.
_COSTS = """
    SELECT process, coalesce(sum(bytes) FILTER (kind = 'REGISTERED'), 0) AS registered,
        sum(making + freeing) FILTER (kind = 'REGISTERED') / registered AS per_byte,
        2 * coalesce(median(making) FILTER (made_kind = 'ALLOCATE'), 0) AS per_range
    FROM process_stats LEFT JOIN blocks USING (process) GROUP BY process
"""

# Registering memory and unregistering it each walk its pages once, as a pageable copy does.
COPIES_PER_PINNING = 2
# The run's own cost of pinning is trusted only if it registered this many bytes.
_LEAST_REGISTERED = 1 << 20


class Fix(enum.Enum):
    PIN_ONCE = enum.auto()
    STAGE_THROUGH_PINNED = enum.auto()


@dataclass(frozen=True)
class BlockedCalls(Figures):
    """Asynchronous calls that held their thread all the same."""

    held_calls: int
    held_ns: int


@dataclass(frozen=True)
class PinningPays(BlockedCalls):
    copies: int
    bytes: int
    time_ns: int
    footprint: int
    cost_ns: int
    # In GB/s. It is measured on this run's pinned copies, or else read from the link.
    link_rate: float | None
    is_rate_measured: bool
    # For memory that is allocated anew for each copy: the cost of registering it each time.
    repeated_cost_ns: float | None
    pays_if_repeated: bool


@dataclass(frozen=True)
class PinningDoesNotPay(Figures):
    copies: int
    cost_ns: int
    gain_ns: int


def _add_savings(rows: list[Row], costs: Row) -> None:
    """Gives each row its `cost` and `saving`. An array that is copied both ways has two rows with
    the same `place`, its lowest address, and they share the cost of pinning it."""
    gains: Counter[object] = Counter()
    for row in rows:
        gains[row["place"]] += row["gain"]
    for row in rows:
        if costs["registered"] >= _LEAST_REGISTERED:
            cost = costs["per_byte"] * row["footprint"]
        else:
            passes = COPIES_PER_PINNING * row["footprint"] / (row["best_rate"] or math.inf)
            cost = passes + costs["per_range"] * row["ranges"]
        row["cost"] = cost * (row["gain"] / gains[row["place"]] if row["gain"] else 1)
        row["saving"] = row["gain"] - row["cost"]


def _pinning_pays(rows: list[Row]) -> PinningPays:
    first = rows[0]
    # If pages fault more often than once in the run, the memory is new and cannot be pinned once.
    is_new_each_time = first["fresh"] > max(
        first["copies"] / 2, first["footprint"] * first["copies"] / first["bytes"]
    )
    repeated_cost = first["cost"] * first["fresh"]
    return PinningPays.summed(
        rows,
        footprint=total({row["place"]: row for row in rows}.values(), "footprint"),
        link_rate=first["link_rate"],
        is_rate_measured=first["is_measured"],
        repeated_cost_ns=repeated_cost if is_new_each_time else None,
        pays_if_repeated=repeated_cost < first["gain"],
    )


def find(run: Run) -> Iterator[Finding[Any] | Note[PinningDoesNotPay]]:
    if not run.has_large_copies or not (rows := run.rows(_ARRAYS)):
        return
    _add_savings(rows, run.process.row(_COSTS))
    if paying := run.worthwhile(rows):
        figures = _pinning_pays(paying)
        yield run.finding(paying, figures, Fix.PIN_ONCE, is_upper_bound=not figures.link_rate)
    others = [row for row in rows if row["saving"] <= 0]
    if held := run.worthwhile(row | {"saving": row["held"]} for row in others):
        yield run.finding(
            held, BlockedCalls.summed(held), Fix.STAGE_THROUGH_PINNED, is_upper_bound=True
        )
    elif losing := run.worthwhile(others, "time"):
        yield Note(PinningDoesNotPay.summed(losing), run.names(losing))
