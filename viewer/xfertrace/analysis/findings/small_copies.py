"""Many small copies, whose time goes on the calls and not on the bytes."""

import enum
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REARRANGES, REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit, Trait
from xfertrace.model.findings import LARGEST_VALUE, Figures
from xfertrace.trace.database import Row

# A copy that is joined to the one before it would cost only the time of its bytes. Strided loops
# are left to strided.py, and the descriptors that an OpenACC runtime sends to allocation.py.
_ARRAYS = """
    WITH small AS (
        SELECT transfer_totals.*,
            copies * greatest(time_ns - coalesce(bytes / plain_rate, 0), 0) AS overhead
        FROM transfer_totals LEFT JOIN group_arrays earlier ON earlier."group" = stride_group
        WHERE bytes < large_copy() AND earlier.array_id IS DISTINCT FROM transfer_totals.array_id
            AND is_single AND role NOT IN ('DESCRIPTOR', 'ARGUMENTS')
    )
    SELECT process, array_id, list(DISTINCT merged_group) AS groups, sum(copies) AS copies,
        sum(all_bytes) AS bytes, sum(all_time) AS time,
        sum(copies) FILTER (is_adjacent) AS adjacent,
        sum(copies) FILTER (can_join AND NOT is_adjacent) AS scattered,
        sum(overhead) FILTER (can_join) AS stake, min(plain_rate) AS rate,
        sum(overhead) FILTER (NOT can_join) AS alone,
        coalesce(sum(copies) FILTER (NOT can_join), 0) AS alone_copies,
        bool_and(direction = 'HtoD') AS is_upload
    FROM small GROUP BY ALL
"""

_MANY = 50


class Fix(enum.Enum):
    MERGE_ADJACENT = enum.auto()
    BATCH = enum.auto()
    KEEP_ON_DEVICE = enum.auto()


@dataclass(frozen=True)
class SmallCopies(Figures):
    copies: int
    bytes: int
    time_ns: int
    # Of the copies that could join the one before, those that begin where it ended, and the others.
    adjacent: int
    scattered: int
    goes_both_ways: bool


def _are_values(row: Row) -> bool:
    is_often = row["alone_copies"] >= max(2 * _MANY, row["copies"] / 2)
    return bool(row["is_upload"] and is_often and row["bytes"] <= LARGEST_VALUE * row["copies"])


def joined(run: Run, row: Row, traits: Trait) -> Edit:
    """For copies that would travel with the one before, at the `rate` of a plain copy."""
    return Edit(
        run.groups(row),
        traits=traits,
        actions=Action.DROP_CALL,
        rate=row["rate"] or 0,
        scale=1 if row["rate"] else 0,
        gap_before=run.call_ns,
    )


def _figures(run: Run, rows: Sequence[Row]) -> SmallCopies:
    directions = {run.arrays[row["array_id"]].direction for row in rows}
    return SmallCopies.summed(rows, goes_both_ways={"HtoD", "DtoH"} <= directions)


def find(run: Run) -> Iterator[Proposal[SmallCopies]]:
    def merged(row: Row) -> Iterator[Edit]:
        yield joined(run, row, Trait.CAN_JOIN)

    def kept(row: Row) -> Iterator[Edit]:
        yield Edit(run.groups(row), actions=Action.DROP_CALL, scale=0, gap_before=run.call_ns)

    arrays = [row for row in run.rows(_ARRAYS) if not run.is_loaded_once(row["array_id"])]
    rows = run.worthwhile(arrays)
    small = _figures(run, rows)
    if small.adjacent + small.scattered >= _MANY:
        fix = Fix.MERGE_ADJACENT if small.adjacent >= small.scattered else Fix.BATCH
        yield Proposal(rows, fix, functools.partial(_figures, run), merged, REMOVES_CAUSE)
    # A solver needs some values at each step, so uploads with other work between them are reported
    # only if they take much of the loop. Such downloads are for stall.py.
    if rows := run.worthwhile(row | {"stake": row["alone"]} for row in arrays if _are_values(row)):
        figures = functools.partial(
            SmallCopies.summed, adjacent=0, scattered=0, goes_both_ways=False
        )
        yield Proposal(rows, Fix.KEEP_ON_DEVICE, figures, kept, REARRANGES, least_share=0.2)
