"""Pageable memory that is worth pinning, and asynchronous calls that it made block."""

import enum
import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit, Trait
from xfertrace.model.findings import Dialect, Figures, Note, total
from xfertrace.trace.database import Row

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
            count(*) AS places,
            count(*) FILTER (gap IS NULL OR gap > large_copy()) AS ranges
        FROM covered GROUP BY ALL
    )
    SELECT process, array_id, place, footprint, ranges, places, count(*) AS copies,
        sum(bytes) AS bytes, sum(time_ns) AS time,
        min(link_rate) AS link_rate, bool_and(is_link_measured) AS is_measured,
        sum(greatest(time_ns - latency - coalesce(bytes / link_rate, 0), 0)) AS gain,
        min(latency) AS latency, max(extent) AS largest,
        count(*) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held_calls,
        sum(host_ns) FILTER (NOT blocking AND host_ns > time_ns / 2) AS held,
        count(*) FILTER (is_cold(faults, bytes)) AS fresh, bool_or(is_mapped) AS is_mapped,
        list(DISTINCT merged_group) AS groups,
        max(bytes / nullif(time_ns, 0)) AS best_rate
    FROM own JOIN footprints USING (array_id)
    GROUP BY ALL
"""

# What pinning costs in this run: for each byte, and for each separate range of addresses.
_COSTS = """
    SELECT process, coalesce(sum(bytes) FILTER (kind = 'REGISTERED'), 0) AS registered,
        sum(making + freeing) FILTER (kind = 'REGISTERED') / registered AS per_byte,
        2 * coalesce(median(making) FILTER (made_kind = 'ALLOCATE'), 0) AS per_range
    FROM process_stats LEFT JOIN (FROM blocks WHERE NOT is_carried) USING (process) GROUP BY process
"""

_UNUSED = "SELECT DISTINCT process, stack, bytes FROM pinned_blocks WHERE is_unused"

# Registering memory and unregistering it each walk its pages once, as a pageable copy does.
COPIES_PER_PINNING = 2
# The run's own cost of pinning is trusted only if it registered this many bytes.
_LEAST_REGISTERED = 1 << 20
# A loader holds two batches for each of its workers, and has at least a couple of those.
_BATCHES_AHEAD = 4


class Fix(enum.Enum):
    PIN_ONCE = enum.auto()
    REUSE_PINNED = enum.auto()
    PIN_IN_LOADER = enum.auto()
    # The array is copied through another, so pinning the array would change nothing.
    PIN_BUFFER = enum.auto()


@dataclass(frozen=True)
class Registering:
    """What it would cost to register new memory for each copy, and whether that would pay."""

    cost_ns: float
    pays: bool


@dataclass(frozen=True)
class PinningPays(Figures):
    # Asynchronous calls that held their thread all the same.
    held_calls: int
    held_ns: int
    copies: int
    bytes: int
    time_ns: int
    footprint: int
    cost_ns: int
    # In GB/s. It is measured on this run's pinned copies, or else read from the link.
    link_rate: float | None
    is_rate_measured: bool
    # For memory that is allocated anew for each copy.
    registering: Registering | None
    # Where a block was pinned that would hold it, and that nothing used.
    idle_block: str | None
    # What the first array is copied through.
    buffer: str | None = None


@dataclass(frozen=True)
class PinningDoesNotPay(Figures):
    copies: int
    cost_ns: int
    gain_ns: int


def is_from_loader(run: Run, row: Row) -> bool:
    """For an array whose copies meet page faults. An upload does so only in memory that another
    process has written, and that is how a DataLoader's workers hand each batch over."""
    array_id = row["array_id"]
    is_upload = run.arrays[array_id].direction == "HtoD"
    return is_upload and run.dialect_of_copies(array_id) is Dialect.TORCH


def idle_blocks(run: Run) -> dict[int, int]:
    """For each pageable array that an unused pinned block would hold, the stack that pinned that.
    The block was probably meant for it, as when its variable was bound to another array later."""
    blocks = run.rows(_UNUSED) if run.has_large_copies else []
    return {
        row["array_id"]: block["stack"]
        for row in (run.rows(_ARRAYS) if blocks else [])
        for block in blocks
        if row["copies"] > 2 and row["largest"] <= block["bytes"] < 2 * row["largest"]
    }


def _fix_of(run: Run, row: Row) -> Fix:
    if run.arrays[row["array_id"]].staging_buffer:
        return Fix.PIN_BUFFER
    # If pages fault at most copies, the memory is new each time, and cannot be pinned once.
    is_new = row["fresh"] > max(row["copies"] / 2, 3) and not run.is_loaded_once(row["array_id"])
    if not is_new or row["is_mapped"]:
        return Fix.PIN_ONCE
    if is_from_loader(run, row):
        return Fix.PIN_IN_LOADER
    # At a new address for each copy, the data is being kept, and one buffer would not hold it.
    return Fix.REUSE_PINNED if 2 * row["places"] <= row["copies"] else Fix.PIN_ONCE


def _add_costs(rows: list[Row], costs: Row) -> None:
    """Gives each row its `cost` and `stake`. An array that is copied both ways has two rows with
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
        row["stake"] = row["gain"] - row["cost"]


def _arrays(run: Run) -> list[Row]:
    """Each with its `fix`, its `cost` and its `stake`."""
    rows = [row | {"fix": _fix_of(run, row)} for row in run.rows(_ARRAYS)]
    for row in rows:
        if row["fix"] is not Fix.PIN_ONCE:
            row["ranges"] = _BATCHES_AHEAD if row["fix"] is Fix.PIN_IN_LOADER else 1
            row["footprint"] = row["largest"] * row["ranges"]
    if rows:
        _add_costs(rows, run.process.row(_COSTS))
    return rows


def registering(run: Run, array_id: int) -> Registering | None:
    """None unless the array's memory is new for each copy."""
    for row in _arrays(run):
        if row["array_id"] == array_id and row["fix"] is Fix.REUSE_PINNED:
            cost = row["cost"] * row["fresh"]
            return Registering(cost, cost < row["gain"])
    return None


def _pinning_pays(run: Run, rows: Sequence[Row]) -> PinningPays:
    first = rows[0]
    idle = run.stacks.user_path(idle_blocks(run).get(first["array_id"], 0))
    return PinningPays.summed(
        rows,
        footprint=total({row["place"]: row for row in rows}.values(), "footprint"),
        link_rate=first["link_rate"],
        is_rate_measured=first["is_measured"],
        registering=registering(run, first["array_id"]),
        idle_block=str(idle[0]) if idle else None,
        buffer=run.arrays[first["array_id"]].staging_buffer,
    )


def find(run: Run) -> Iterator[Proposal[PinningPays] | Note[PinningDoesNotPay]]:
    def edits(row: Row) -> Iterator[Edit]:
        yield Edit(
            run.groups(row),
            traits=Trait.LARGE | Trait.PAGEABLE,
            actions=Action.PIN,
            latency=row["latency"],
            rate=row["link_rate"] or 0,
            scale=1 if row["link_rate"] else 0,
        )

    rows = _arrays(run) if run.has_large_copies else []
    # A first copy can be slow for other reasons, so one alone is no sign that pinning would pay.
    repeated = [r for r in rows if r["copies"] > 1 and not run.is_loaded_once(r["array_id"])]
    for fix in Fix:
        if paying := run.worthwhile(row for row in repeated if row["fix"] is fix):
            is_upper_bound = not paying[0]["link_rate"]
            yield Proposal(
                paying,
                fix,
                functools.partial(_pinning_pays, run),
                edits,
                is_upper_bound=is_upper_bound,
            )
    losing = run.worthwhile((row for row in rows if row["stake"] <= 0), "time")
    # In a filtered report, the copies that were left out may pay for the pinning.
    if run.matters(total(losing, "time"), share=0.05) and not run.process.file.filter:
        yield Note(PinningDoesNotPay.summed(losing), run.names(losing))
