"""A PCIe link that is slower than it could be, and pages on a far NUMA node."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Edit, Trait
from xfertrace.model.findings import Figures
from xfertrace.trace.database import Row

# The link is judged by its best reading under load. It needs two readings, because a single one may
# have caught it waking up from power saving.
_LINKS = """
    SELECT process, array_id, state, reported_rate, best_rate,
        sum(time_ns) AS time,
        sum(least(bytes / reported_rate - bytes / best_rate, time_ns)) AS stake
    FROM transfers_with_bandwidth
    WHERE samples >= 2 AND reported_rate < best_rate AND bytes >= large_copy()
    GROUP BY ALL
"""

_NODES = """
    WITH placed AS (
        SELECT *, host_node_plus_one <> node_plus_one AS is_far
        FROM transfers_with_bandwidth
        WHERE host_node_plus_one > 0 AND node_plus_one > 0 AND time_basis <> 'estimated'
    ),
    compared AS (
        SELECT *, median(bytes / nullif(time_ns, 0)) FILTER (NOT is_far)
            OVER (PARTITION BY process, direction, host_memory) AS near_rate
        FROM placed
    )
    SELECT process, array_id, host_node_plus_one - 1 AS host_node, node_plus_one - 1 AS device_node,
        count(*) AS copies, sum(bytes) AS bytes, sum(time_ns) AS time, min(near_rate) AS near_rate,
        sum(greatest(time_ns - coalesce(bytes / near_rate,
            latency + bytes / reported_rate), 0)) AS stake
    FROM compared WHERE is_far GROUP BY ALL
"""


class Fix(enum.Enum):
    CHECK_LANES = enum.auto()
    CHECK_SPEED = enum.auto()


@dataclass(frozen=True)
class BindToNode:
    """The fix for pages on a far node. Ranks whose devices are on other nodes need other fixes."""

    node: int


@dataclass(frozen=True)
class SlowLink(Figures):
    """The link as it ran, and at its best. Rates are in GB/s."""

    generation: int
    width: int
    best_generation: int
    best_width: int
    rate: float
    best_rate: float


@dataclass(frozen=True)
class FarNode(Figures):
    host_node: int
    device_node: int
    # The GB/s of copies from the device's own node, if there were any.
    near_rate: float | None
    bytes: int
    time_ns: int


def find(run: Run) -> Iterator[Proposal[SlowLink] | Proposal[FarNode]]:
    def edits(row: Row) -> Iterator[Edit]:
        yield Edit(run.groups(row), traits=Trait.LARGE, scale=1 - row["stake"] / row["time"])

    if not run.has_large_copies:
        return
    # Neither is a change to the program, so each can stand beside another fix for the same copies.
    if rows := run.worthwhile(run.rows(_LINKS)):
        link = SlowLink(*(*rows[0]["state"], rows[0]["reported_rate"], rows[0]["best_rate"]))
        fix = Fix.CHECK_LANES if link.width < link.best_width else Fix.CHECK_SPEED
        yield Proposal(rows, fix, lambda _: link, edits, changes_copies=False)
    if rows := run.worthwhile(run.rows(_NODES)):
        nodes = {key: rows[0][key] for key in ("host_node", "device_node", "near_rate")}
        far = FarNode.summed(rows, **nodes)
        yield Proposal(
            rows,
            BindToNode(far.device_node),
            lambda _: far,
            edits,
            is_upper_bound=not far.near_rate,
            changes_copies=False,
        )
