"""A PCIe link that is slower than it could be, and pages on a far NUMA node."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import rate, three_figures
from xfertrace.trace.database import Row

# The link's best reading under load stands for it, and one reading may have caught it waking up.
_LINKS = """
    SELECT array_id, state, reported_rate, best_rate,
        sum(exposure * least(bytes / reported_rate - bytes / best_rate, time_ns)) AS saving
    FROM rated WHERE samples >= 2 AND reported_rate < best_rate AND bytes >= large_copy()
    GROUP BY ALL
"""

_NODES = """
    WITH placed AS (
        SELECT *, host_node_plus_one <> node_plus_one AS is_far
        FROM rated WHERE host_node_plus_one > 0 AND node_plus_one > 0 AND time_basis <> 'estimated'
    ),
    compared AS (
        SELECT *, median(bytes / nullif(time_ns, 0)) FILTER (NOT is_far)
            OVER (PARTITION BY direction, host_memory) AS near_rate
        FROM placed
    )
    SELECT array_id, host_node_plus_one - 1 AS host_node, node_plus_one - 1 AS device_node,
        count(*) AS copies, sum(bytes) AS bytes, sum(time_ns) AS time, min(near_rate) AS near_rate,
        sum(exposure * greatest(time_ns - coalesce(bytes / near_rate,
            latency + bytes / reported_rate), 0)) AS saving
    FROM compared WHERE is_far GROUP BY ALL
"""


def _slow_link(run: Run, rows: list[Row]) -> Finding:
    first = rows[0]
    generation, width, best_generation, best_width = first["state"]
    problem = (
        f"While {run.names(rows)} moved, the link ran at PCIe {generation} x{width}, about"
        f" {three_figures(first['reported_rate'])} GB/s. It can do PCIe {best_generation}"
        f" x{best_width}, about {three_figures(first['best_rate'])} GB/s."
    )
    fix = (
        "Check that the card is fully seated in a slot with all its lanes, and not behind a narrow"
        " riser."
        if width < best_width
        else "Check the slot's speed and power saving in the firmware, and any riser."
    )
    return run.finding(
        "slow_link",
        rows,
        problem,
        {None: fix},
        generation=generation,
        width=width,
        best_generation=best_generation,
        best_width=best_width,
    )


def _far_node(run: Run, rows: list[Row]) -> Finding:
    host, device, near = (rows[0][key] for key in ("host_node", "device_node", "near_rate"))
    problem = (
        f"The pages of {run.names(rows)} are on NUMA node {host}, and the device is on node"
        f" {device}. Their copies reach {rate(total(rows, 'bytes'), total(rows, 'time'))}"
        f" GB/s{f', and those from its own node {three_figures(near)}' if near else ''}."
    )
    fixes: Fixes = {None: f"Run under `numactl --cpunodebind={device} --membind={device}`."}
    return run.finding(
        "slow_link", rows, problem, fixes, is_bound=not near, host_node=host, device_node=device
    )


def find(run: Run) -> Iterator[Finding]:
    if rows := run.worthwhile(run.rows(_LINKS)):
        yield _slow_link(run, rows)
    if rows := run.worthwhile(run.rows(_NODES)):
        yield _far_node(run, rows)
