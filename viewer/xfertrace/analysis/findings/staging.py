"""Host work that only serves a copy: bouncing, packing and converting."""

import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis.findings.pageable import COPIES_PER_PINNING
from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit, Trait
from xfertrace.model.findings import Dialect, Figures, Note
from xfertrace.trace.database import Row

# `growth` is how many times more bytes would move if the array went as it is. A bounce from no
# address is the reading of a file, which has to put its data somewhere.
_ARRAYS = """
    WITH staged AS NOT MATERIALIZED (
        FROM transfers WHERE staging_ns > 0 AND (staging <> 'bounced' OR array_address IS NOT NULL)
    ),
    footprints AS (
        SELECT array_id, sum(bytes) AS footprint
        FROM (SELECT DISTINCT array_id, array_address, bytes FROM staged) GROUP BY ALL
    )
    SELECT process, array_id, footprint, list(DISTINCT merged_group) AS groups,
        count(*) AS copies, sum(bytes) AS bytes, sum(time_ns) AS time,
        sum(staging_ns) AS stake, mode(staging) AS staging,
        mode(array_memory) AS array_memory, mode(host_memory) AS host_memory,
        sum(array_extent) / sum(bytes) FILTER (array_extent IS NOT NULL) AS growth
    FROM staged JOIN footprints USING (array_id) GROUP BY ALL
"""

# Drawing random numbers takes no more than this many nanoseconds for a byte.
_SLOWEST_DRAW = 2
_MADE = f"""
    SELECT process, array_id, list(DISTINCT merged_group) AS groups, count(*) AS copies,
        sum(bytes) AS bytes, sum(time_ns) AS time, min(latency) AS latency,
        coalesce(avg(making), 0)::BIGINT AS making, coalesce(avg(freeing), 0)::BIGINT AS freeing,
        coalesce(sum(making + freeing), 0) + coalesce(sum(staging_ns), 0) AS stake,
        coalesce(median(least(app_time_before_ns, {_SLOWEST_DRAW} * bytes)), 0)::BIGINT AS drawing
    FROM transfers_with_bandwidth LEFT JOIN temporaries USING (merged_group)
    WHERE direction = 'HtoD' AND bytes >= large_copy() GROUP BY ALL HAVING copies >= 4
"""
# Lines that make their upload's data themselves, by work that the device could do instead.
_DRAW = r"(torch\.(rand\w*|normal)|(\w+\.)?random\.(rand\w*|\w*normal|uniform))\(.*\)"
_DRAWS = re.compile(rf"\b{_DRAW}(\)|\.(to|cuda)\()")
_WIDENS = re.compile(r"\.(float|double)\(\)[^=]*\.(to|cuda)\(")


class Fix(enum.Enum):
    COPY_DIRECTLY = enum.auto()
    PIN_THE_ARRAY = enum.auto()
    SLICE_ON_DEVICE = enum.auto()
    CONVERT_ON_DEVICE = enum.auto()
    KEEP_CONTIGUOUS = enum.auto()
    KEEP_CONVERTED = enum.auto()
    COMPUTE_ON_DEVICE = enum.auto()
    DRAW_ON_DEVICE = enum.auto()


# These copy the whole array as it is, which can be more bytes than its temporary has.
SEND_WHOLE_ARRAY = (Fix.SLICE_ON_DEVICE, Fix.CONVERT_ON_DEVICE)


@dataclass(frozen=True)
class Staging(Figures):
    copies: int
    staging: str
    # The host's work, and the copies' own time.
    stake_ns: int
    time_ns: int
    buffer: str | None
    is_buffer_pinned: bool
    growth: float | None


def _fix_of(row: Row) -> Fix:
    if row["staging"] == "bounced":
        return Fix.COPY_DIRECTLY if row["array_memory"] == "pinned" else Fix.PIN_THE_ARRAY
    if row["staging"] == "unknown":
        return Fix.COMPUTE_ON_DEVICE
    # A framework that fills a pinned buffer would then copy all of the array into that instead.
    is_direct = row["growth"] and row["host_memory"] == "pageable"
    pays = is_direct and row["time"] * (row["growth"] - 1) < row["stake"] / 2
    if row["staging"] == "packed":
        return Fix.SLICE_ON_DEVICE if pays else Fix.KEEP_CONTIGUOUS
    return Fix.CONVERT_ON_DEVICE if pays else Fix.KEEP_CONVERTED


def _with_fix(row: Row) -> Row:
    fix = _fix_of(row)
    cost = COPIES_PER_PINNING * row["footprint"] * row["stake"] / row["bytes"]
    return row | {"fix": fix, "cost": cost if fix is Fix.PIN_THE_ARRAY else 0}


def _made_on_host(run: Run) -> Iterator[Proposal[Staging]]:
    def figures(rows: Sequence[Row]) -> Staging:
        return Staging.summed(
            rows, staging="unknown", buffer=None, is_buffer_pinned=False, growth=None
        )

    def computed(row: Row) -> Iterator[Edit]:
        yield Edit(run.groups(row), gap_before=row["making"], gap_after=row["freeing"])

    def drawn(row: Row) -> Iterator[Edit]:
        yield from computed(row)
        actions = Action.UNSTAGE | Action.PIN | Action.UNBLOCK
        yield Edit(run.groups(row), actions=actions, latency=row["latency"], scale=0)

    lines = [(row, site.text or "") for row in run.rows(_MADE) if (site := run.site(row))]
    drawing = [row for row, line in lines if _DRAWS.search(line) and "device=" not in line]
    drawing += [
        row | {"making": row["drawing"], "stake": row["drawing"] * row["copies"]}
        for row, _ in lines
        if re.fullmatch(_DRAW, run.made_by(row))
    ]
    if rows := run.worthwhile(drawing):
        yield Proposal(rows, Fix.DRAW_ON_DEVICE, figures, drawn, REMOVES_CAUSE)
    if rows := run.worthwhile(row for row, line in lines if row["making"] and _WIDENS.search(line)):
        yield Proposal(rows, Fix.COMPUTE_ON_DEVICE, figures, computed, REMOVES_CAUSE)


def find(run: Run) -> Iterator[Proposal[Staging] | Note[Any]]:
    if run.stacks.definitions.python_code and run.has_large_copies:
        yield from _made_on_host(run)
    if not run.process.has("FROM group_totals WHERE staging_ns > 0"):
        return

    def figures(rows: Sequence[Row]) -> Staging:
        first = rows[0]
        return Staging.summed(
            rows,
            staging=first["staging"],
            buffer=run.arrays[first["array_id"]].staging_buffer,
            is_buffer_pinned=first["host_memory"] == "pinned",
            growth=first["growth"],
        )

    def edits(row: Row) -> Iterator[Edit]:
        scale = row["growth"] if row["fix"] in SEND_WHOLE_ARRAY else 1
        yield Edit(run.groups(row), traits=Trait.STAGED, actions=Action.UNSTAGE, scale=scale)

    arrays = [_with_fix(row) for row in run.rows(_ARRAYS)]
    arrays = [row for row in arrays if not run.is_loaded_once(row["array_id"])]
    # JAX sends every NumPy array through its own pinned buffer.
    of_jax = [
        row
        for row in arrays
        if row["staging"] == "bounced" and run.dialect_of_copies(row["array_id"]) is Dialect.JAX
    ]
    for fix in Fix:
        own = (row for row in arrays if row["fix"] is fix and row["cost"] < row["stake"])
        if rows := run.worthwhile(row for row in own if row not in of_jax):
            yield Proposal(rows, fix, figures, edits, REMOVES_CAUSE)
    if rows := run.worthwhile(of_jax):
        yield Note(figures(rows), run.names(rows))
