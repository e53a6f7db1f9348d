"""Small copies that queue behind a large one, as a link carries one copy at a time each way."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import ArrayNames, Figures
from xfertrace.trace.database import Row

# Smaller pieces would cost more in calls than they free the link.
LEAST_PIECE = 8 << 20

_QUEUED = f"""
    WITH large AS (
        SELECT "group" AS queued_behind, array_id AS large_id, bytes // copies AS large_bytes
        FROM group_totals JOIN group_arrays USING ("group")
        WHERE bytes // copies >= 4 * {LEAST_PIECE}
    )
    SELECT process, array_id, large_id, count(*) AS copies, sum(bytes) AS bytes,
        max(large_bytes) AS large_bytes, sum(queued_ns) AS queued, queued AS stake
    FROM (FROM copies WHERE queued_ns > 4 * device_ns)
    JOIN group_arrays USING ("group") JOIN large USING (queued_behind)
    WHERE 8 * bytes <= large_bytes AND array_id <> large_id
    GROUP BY process, array_id, large_id HAVING count(*) >= 4
"""


class Fix(enum.Enum):
    SEND_IN_PIECES = enum.auto()


@dataclass(frozen=True)
class Queueing(Figures):
    copies: int
    bytes: int
    queued_ns: int
    small: ArrayNames
    large: ArrayNames
    # Of one copy.
    large_bytes: int


def find(run: Run) -> Iterator[Proposal[Queueing]]:
    if not run.has_large_copies or not (small := run.worthwhile(run.rows(_QUEUED))):
        return
    large = [row | {"array_id": row["large_id"]} for row in small if run.is_users(row["large_id"])]

    def figures(_rows: Sequence[Row]) -> Queueing:
        names = {"small": run.names(small), "large": run.names(large)}
        return Queueing.summed(small, **names, large_bytes=large[0]["large_bytes"])

    def edits(row: Row) -> Iterator[Edit]:
        if row["array_id"] == row["large_id"]:
            yield Edit(run.groups(row), actions=Action.YIELD)

    if large:
        yield Proposal(
            large + small, Fix.SEND_IN_PIECES, figures, edits, REMOVES_CAUSE, least_share=0.1
        )
