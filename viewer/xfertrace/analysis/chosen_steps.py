"""The steps of a job that are shown one by one: a typical step, and those around it."""

import bisect
from dataclasses import dataclass

from xfertrace.analysis.job import Job
from xfertrace.trace.database import Database

# How many steps on each side of the typical one.
_NEIGHBOURS = 10_000

# In a sampled trace, a step has all its launches only if no time between two samples touches it.
_STEPS = """
    WITH own AS MATERIALIZED (
        SELECT s.*, t.time IS NULL
            OR (mode::VARCHAR <> 'BETWEEN_SAMPLES' AND t.time <= s.called) AS has_launches
        FROM (FROM steps WHERE process = $process) s
        ASOF LEFT JOIN raw.timing_spans t ON t.process = s.process AND s.next_called > t.time
    ),
    typical AS (
        SELECT number AS typical FROM own WHERE number > $warmup_count
        ORDER BY has_launches DESC, is_whole DESC, start = $typical DESC,
            abs(duration_ns - $median), number
        LIMIT 1
    ),
    steady AS (
        SELECT min(start) AS steady_start, min(called) AS since, max(next_called) AS until
        FROM own WHERE number > $warmup_count
    )
    SELECT number, start, finish, called, next_called, has_launches, typical.*, steady.*
    FROM own, typical, steady WHERE abs(number - typical) <= $neighbours ORDER BY number
"""


@dataclass(frozen=True)
class Step:
    """A row of the view `steps`."""

    number: int
    start: int
    finish: int
    called: int
    next_called: int
    has_launches: bool


@dataclass(frozen=True)
class ChosenSteps:
    """They are of the process whose steps the report gives, and on its clock."""

    process: int
    # In order, and with no step left out between them.
    steps: list[Step]
    typical: Step
    # Of all the steps after warm-up: when the first starts, and the span of their calls.
    steady_start: int
    since: int
    until: int

    def step_of_call(self, called: int) -> Step | None:
        index = bisect.bisect(self.steps, called, key=lambda step: step.called) - 1
        return self.steps[index] if index >= 0 and called < self.steps[index].next_called else None


def choose_steps(database: Database, job: Job) -> ChosenSteps | None:
    """The typical step is the report's, unless sampling left out launches of that one."""
    if not job.figures.steps:
        return None
    process = job.figures.steps.process
    loop = job.loops[process]
    rows = database.rows(
        _STEPS,
        process=process,
        warmup_count=loop.warmup_count,
        typical=loop.typical[0],
        median=loop.median_ns,
        neighbours=_NEIGHBOURS,
    )
    if not rows:
        return None
    steps = [Step(*(row[name] for name in Step.__annotations__)) for row in rows]
    typical = steps[rows[0]["typical"] - steps[0].number]
    steady = (rows[0][name] for name in ("steady_start", "since", "until"))
    return ChosenSteps(process, steps, typical, *steady)
