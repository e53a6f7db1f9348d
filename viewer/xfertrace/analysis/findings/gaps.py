"""Bursts of copies with the link idle between them."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding

TIE_ORDER = 6

# Gaps in which the host runs its own code. A copy is staged if it sends the same host buffer as the
# last one to another place on the device. Any other gap counts only if it is short beside the
# copies, because a loop may be paced by a clock. A gap shorter than two calls is the runtime's own
# work. A second buffer would hide the gap or the time that the last copy held the thread, whichever
# is shorter.
_HOST_CODE = """
    WITH idle AS (
        SELECT *, host_step = 0 AS is_staged, least(app_time_before_ns, idle_before) AS gap
        FROM transfers_with_bandwidth
        WHERE continues AND bytes_before >= large_copy() AND NOT shares_host_memory AND NOT in_graph
            AND device_step IS DISTINCT FROM 0 AND idle_before IS NOT NULL
            AND gap > greatest(time_before / 5, 2 * latency)
            AND (host_step = 0 OR gap < 10 * time_before)
    ),
    spaced AS (FROM idle QUALIFY count(*) OVER (PARTITION BY process, burst) >= 3)
    SELECT process, array_id, count(*) AS gaps, sum(gap) AS idle, sum(time_before) AS busy,
        count(*) FILTER (is_staged) AS staged,
        sum(exposure * least(gap, host_ns_before + synchronising_before, time_before)) AS saving
    FROM spaced GROUP BY ALL
"""

# Device memory that one place allocates again and again, each time for a copy. All allocations but
# the first could go, and with them the descriptors that OpenACC sends for each new mapping. A free
# can wait for the device, so its time is capped at twice that of the allocation.
_ALLOCATIONS = """
    WITH made AS (
        SELECT process, id, making + least(freeing, 2 * making) AS cost,
            min(released) OVER (PARTITION BY process, stack, bytes) < start AS is_again
        FROM blocks WHERE made_kind = 'ALLOCATE'
    ),
    relevant AS (
        FROM transfers WHERE role <> 'ARGUMENTS' AND NOT shares_host_memory AND (
            allocating_before <> 0
            OR (process, device_memory) IN (SELECT (process, id) FROM made WHERE is_again)
        )
    ),
    in_bursts AS (
        FROM relevant
        QUALIFY sum(allocating_before) FILTER (continues) OVER (PARTITION BY process, burst) > 0
    ),
    used AS (
        SELECT process, device_memory AS id, min(array_id) AS array_id, sum(device_ns) AS busy,
            sum(time_ns) AS time, sum(time_ns) FILTER (role = 'DESCRIPTOR') AS describing,
            count(*) FILTER (role = 'DESCRIPTOR') AS descriptors
        FROM in_bursts GROUP BY ALL
    )
    SELECT process, array_id, count(*) AS allocations, sum(cost) AS allocating,
        sum(descriptors) AS descriptors,
        sum(describing) AS describing, sum(coalesce(busy, time)) AS busy, sum(time + cost) AS span,
        sum(cost + coalesce(describing, 0)) AS saving
    FROM made JOIN used USING (process, id) WHERE is_again
    GROUP BY ALL
"""


class Fix(enum.Enum):
    DOUBLE_BUFFER = enum.auto()
    ALLOCATE_ONCE = enum.auto()


@dataclass(frozen=True)
class HostCode(Figures):
    gaps: int
    # How many of the gaps were spent refilling a staging buffer.
    staged: int
    idle_ns: int
    busy_ns: int

    @property
    def is_mostly_staging(self) -> bool:
        return 2 * self.staged > self.gaps


@dataclass(frozen=True)
class Allocations(Figures):
    allocations: int
    allocating_ns: int
    descriptors: int
    describing_ns: int
    # The link is busy for this much of the bursts, whose whole length is `span_ns`.
    busy_ns: int
    span_ns: int


def find(run: Run) -> Iterator[Finding[HostCode] | Finding[Allocations]]:
    if rows := run.worthwhile(run.rows(_HOST_CODE)):
        yield run.finding(rows, HostCode.summed(rows), Fix.DOUBLE_BUFFER)
    if not run.process.has("FROM raw.releases"):
        return
    if rows := run.worthwhile(run.rows(_ALLOCATIONS)):
        yield run.finding(rows, Allocations.summed(rows), Fix.ALLOCATE_ONCE)
