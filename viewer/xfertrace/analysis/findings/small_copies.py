"""Many small copies, whose time goes on the calls and not on the bytes."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding, total

TIE_ORDER = 4

# A copy that is joined to the one before it would cost only the time of its bytes. Strided loops
# are left to strided.py, and the descriptors that an OpenACC runtime sends to gaps.py.
_ARRAYS = """
    WITH small AS (
        SELECT transfer_totals.*,
            exposure * greatest(time_ns - coalesce(bytes / plain_rate, 0), 0) AS overhead
        FROM transfer_totals LEFT JOIN group_arrays earlier ON earlier."group" = stride_group
        WHERE bytes < large_copy() AND earlier.array_id IS DISTINCT FROM transfer_totals.array_id
            AND is_single AND role NOT IN ('DESCRIPTOR', 'ARGUMENTS')
    )
    SELECT process, array_id, sum(copies) AS copies, sum(all_bytes) AS bytes, sum(all_time) AS time,
        sum(copies) FILTER (is_adjacent) AS adjacent,
        sum(copies) FILTER (can_join AND NOT is_adjacent) AS scattered,
        sum(overhead) FILTER (can_join) AS saving,
        sum(overhead) FILTER (NOT can_join) AS alone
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


def find(run: Run) -> Iterator[Finding[SmallCopies]]:
    arrays = run.rows(_ARRAYS)
    rows = run.worthwhile(arrays)
    small = SmallCopies.summed(rows)
    if small.adjacent + small.scattered >= _MANY:
        fix = Fix.MERGE_ADJACENT if small.adjacent >= small.scattered else Fix.BATCH
        yield run.finding(rows, small, fix)
        return
    # A solver needs some values at each step, so copies with other work between them are reported
    # only if they take much of the run.
    alone = [row | {"saving": row["alone"]} for row in arrays if row["copies"] >= 2 * _MANY]
    if (rows := run.worthwhile(alone)) and run.matters(total(rows, "saving") / 10):
        small = SmallCopies.summed(rows, adjacent=0, scattered=0)
        yield run.finding(rows, small, Fix.KEEP_ON_DEVICE, is_upper_bound=True)
