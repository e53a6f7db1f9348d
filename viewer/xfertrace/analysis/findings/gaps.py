"""Bursts of copies with the link idle between them."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REARRANGES, SPEEDS_UP, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Figures
from xfertrace.trace.database import Row

# Gaps in which the host runs its own code. A copy is staged if it sends the same host buffer as the
# last one to another place on the device. Any other gap counts only if it is short beside the
# copies, because a loop may be paced by a clock. A gap shorter than two calls is the runtime's own
# work.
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
        min(link_rate) AS link_rate, min(latency) AS latency,
        bool_or(host_memory = 'pageable') AS is_pageable, sum(least(gap, time_before)) AS stake
    FROM spaced GROUP BY ALL
"""


class Fix(enum.Enum):
    DOUBLE_BUFFER = enum.auto()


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


def find(run: Run) -> Iterator[Proposal[HostCode]]:
    def edits(row: Row) -> Iterator[Edit]:
        rate = row["link_rate"] if row["is_pageable"] else 0
        actions = Action.PIN | Action.UNBLOCK
        yield Edit(run.groups(row), actions=actions, latency=row["latency"], rate=rate or 0)

    arrays = run.rows(_HOST_CODE) if run.has_large_copies else []
    if rows := run.worthwhile(row for row in arrays if not run.is_loaded_once(row["array_id"])):
        preference = REARRANGES if rows[0]["is_pageable"] else SPEEDS_UP
        yield Proposal(rows, Fix.DOUBLE_BUFFER, HostCode.summed, edits, preference)
