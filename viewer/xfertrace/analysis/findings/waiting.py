"""A call that looks like a slow copy, but was waiting for earlier work. It only explains."""

import enum
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Blocker, Figures, total
from xfertrace.trace.database import Row

_WAITS = """
    SELECT process, array_id, sum(wait_ns) AS stake, stake AS wait, sum(time_ns) AS time
    FROM long_waits GROUP BY ALL
"""

# How much of each array's waits each kernel took. A kernel belongs to the next wait to end on its
# stream. The legacy stream and the blocking ones wait for each other, so they count as one.
# Whatever those kernels leave of a wait goes to the work that ended last in it.
_WAITED_FOR = """
    WITH lanes AS (
        SELECT process, id AS stream,
            CASE WHEN "order" IN ('LEGACY', 'BLOCKING') THEN -device ELSE id END AS lane
        FROM raw.streams
    ),
    waits AS MATERIALIZED (FROM long_waits LEFT JOIN lanes USING (process, stream)),
    kernels AS (
        SELECT w.process, lane, w.start, w.finish,
            CASE WHEN w.kernel <> 0 THEN w.kernel ELSE c.kernel END AS kernel
        FROM device_work w JOIN all_calls c ON c.process = w.process AND c.id = w.call
        JOIN lanes l ON l.process = c.process AND l.stream = c.stream
        WHERE w.kind = 'KERNEL' AND w.start IS NOT NULL
    ),
    within AS MATERIALIZED (
        SELECT w.process, w.id, array_id, kernel, sum(k.finish - greatest(k.start, w.start)) AS time
        FROM kernels k ASOF JOIN waits w
            ON w.process = k.process AND w.lane = k.lane AND k.finish <= w.waited_until
        WHERE k.finish > w.start GROUP BY ALL
    ),
    shares AS (
        SELECT process, array_id, 'KERNEL' AS blocker_kind, kernel AS blocker_kernel,
            NULL AS blocker_group, time
        FROM within
        UNION ALL
        SELECT process, array_id, blocker_kind, blocker_kernel, blocker_group,
            wait_ns - coalesce(time, 0)
        FROM waits LEFT JOIN (SELECT process, id, sum(time) AS time FROM within GROUP BY ALL)
            USING (process, id)
        WHERE time IS NULL OR blocker_kind <> 'KERNEL'
    ),
    summed AS (SELECT * EXCLUDE (time), sum(time) AS time FROM shares GROUP BY ALL)
    FROM with_blockers('summed')
"""
# Work that took less of the wait than this share of the first one's is not worth naming.
_LEAST_NAMED = 0.25


class Fix(enum.Enum):
    SPEED_UP_BLOCKERS = enum.auto()


@dataclass(frozen=True)
class Waits(Figures):
    wait_ns: int
    # The copies' own time, without the wait.
    time_ns: int
    blockers: list[Blocker]


def waited_for(run: Run, rows: Sequence[Row]) -> list[Blocker]:
    """The work that took most of the long waits of the rows' arrays, the longest first."""
    ids = {row["array_id"] for row in rows}
    times: Counter[Blocker] = Counter()
    for row in run.rows(_WAITED_FOR):
        if row["array_id"] in ids:
            times[run.blockers([row])[0]] += row["time"]
    ranked = times.most_common()
    return [blocker for blocker, time in ranked if time >= _LEAST_NAMED * ranked[0][1]]


def find(run: Run) -> Iterator[Proposal[Waits]]:
    def figures(rows: Sequence[Row]) -> Waits:
        return Waits.summed(rows, blockers=waited_for(run, rows))

    rows = run.worthwhile(run.rows(_WAITS))
    if run.matters(total(rows, "wait"), share=0.04):
        yield Proposal(
            rows,
            Fix.SPEED_UP_BLOCKERS,
            figures,
            lambda _: (),
            is_upper_bound=True,
            least_share=None,
        )
