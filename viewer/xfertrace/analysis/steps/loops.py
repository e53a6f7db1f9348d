"""Measures each process's main loop: its warm-up, its typical step, and what each step copies."""

import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xfertrace.analysis.activity import activity_of
from xfertrace.analysis.rows import sites_of
from xfertrace.analysis.steps.markers import LEAST_STEPS, Marker, find_marker
from xfertrace.analysis.steps.tables import set_markers, set_table
from xfertrace.model.report import PerStep, Site
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Database, Process, Row

# A step at the loop's start is warm-up if it takes this many times the upper quartile.
_WARMING = 1.5
# Warm-up is over after this many usual steps. A graph is often captured only in the third step.
_SETTLED = 3
# The typical steps are sought among this many, in the middle of the loop.
_NEIGHBOURS = 64
# They are fewer where they would have more copies than this, as those must be sorted.
_MOST_COPIES = 200_000

_STEPS = (
    "CREATE OR REPLACE TABLE some_steps AS FROM steps_to_measure(); FROM some_steps ORDER BY marked"
)
_COPIES = "SELECT process, sum(copies) AS copies FROM group_totals GROUP BY ALL"
_STEADY = """
    SELECT process, array_id, count(*) AS copies, sum(bytes) AS bytes,
        sum(time_ns + coalesce(staging_ns, 0)) AS time_ns
    FROM copies JOIN steady_spans s USING (process) JOIN group_arrays USING ("group")
    WHERE copies.start >= s.since AND copies.start < s.until GROUP BY ALL
"""
# For the arrays with few copies: the steps in which they are copied, where all steps are at hand.
_OCCASIONS = """
    WITH few AS (
        SELECT array_id FROM group_totals JOIN group_arrays USING ("group")
        GROUP BY ALL HAVING sum(copies) <= 20000
    ),
    numbered AS (
        SELECT *, row_number() OVER (PARTITION BY process ORDER BY marked) AS number
        FROM some_steps WHERE has_all
    )
    SELECT k.process, array_id, count(*) AS copies, sum(bytes) AS bytes,
        sum(time_ns + coalesce(staging_ns, 0)) AS time_ns, count(DISTINCT number) AS occasions,
        min(number) AS first, max(number) AS last
    FROM (FROM copies JOIN (FROM group_arrays SEMI JOIN few USING (array_id)) USING ("group")) k
    ASOF JOIN numbered s ON s.process = k.process AND k.start >= s.called
    WHERE k.start < s.next_called GROUP BY ALL
"""
_TYPICAL = """
    WITH near AS MATERIALIZED (
        SELECT process, "group", start, time_ns + coalesce(staging_ns, 0) AS time_ns FROM copies
        JOIN (
            SELECT process, min(called) AS since, max(next_called) AS until
            FROM typical_steps GROUP BY ALL
        ) USING (process)
        WHERE start >= since AND start < until AND direction IN ('HtoD', 'DtoH')
    )
    SELECT k.process, array_id, sum(time_ns) AS time_ns
    FROM near k ASOF JOIN typical_steps s ON s.process = k.process AND k.start >= s.called
    JOIN group_arrays USING ("group") WHERE k.start < s.next_called GROUP BY ALL
"""
_BUSY = """
    WITH spans AS (SELECT process, 'step' AS purpose, start, finish FROM typical_steps)
    FROM busy_within('spans')
"""
_RANGES = """
    SELECT process, min(text) AS first, max(text) AS last, median(duration)::BIGINT AS time
    FROM outer_ranges JOIN step_markers USING (process, family) GROUP BY ALL
"""
_SPAN = ("start", "finish", "called", "next_called")


@dataclass(frozen=True)
class Loop:
    """One process's main loop. Times are on its own clock. The view `steps` has each step."""

    marker: Marker
    # The marker's call site, or else the name of its ranges and their median length.
    site: Site | None
    nvtx_range: str | None
    range_ns: int | None
    count: int
    # How many of the first steps were slow, and their time in all.
    warmup_count: int
    warmup_ns: int
    # Of the steps after warm-up.
    median_ns: int
    mean_ns: int
    p90_ns: int
    # The start and the finish of a step of about the median length.
    typical: tuple[int, int]
    # In such a step: how long a kernel ran, and each array's time between host and device.
    gpu_busy_ns: int | None
    typical_times: list[int]
    # Kernels were timed only in samples, so `gpu_busy_ns` is an estimate.
    is_sampled: bool
    # The mean of each array over the steps after warm-up. Both lists are in the arrays' order.
    per_step: list[PerStep]


@dataclass(frozen=True)
class _Lengths:
    """What the lengths of a process's steps say."""

    count: int
    warmup: list[Row]
    # The whole steps after warm-up.
    steady: list[Row]
    # The nearest to the median comes first.
    typical: list[Row]
    # The calls in this span are those of `turns` steps. It leaves out the first step, which may do
    # more without being slow, and the last, whose end is unknown.
    since: int
    until: int
    turns: int


def _quantile(steps: Sequence[Row], share: float) -> int:
    return int(sorted(step["duration_ns"] for step in steps)[int(share * (len(steps) - 1))])


def _median(steps: Sequence[Row]) -> int:
    return round(statistics.median(int(step["duration_ns"]) for step in steps))


def _warmup_count(steps: Sequence[Row]) -> int:
    whole = [step for step in steps if step["is_whole"]]
    limit = _WARMING * _quantile(whole[len(whole) // 4 :], 0.75)
    count = 0
    for number, step in enumerate(whole[: len(whole) // 2], 1):
        if step["duration_ns"] > limit:
            count = number
        elif number >= count + _SETTLED:
            break
    return count


def _typical(steady: Sequence[Row], copies_a_step: float) -> list[Row]:
    """Some steps of a usual length that lie close together."""
    median = _median(steady)

    def oddness(step: Row) -> int:
        return int(abs(step["duration_ns"] - median))

    usual = statistics.median_high(map(oddness, steady))
    alike = [step for step in steady if oddness(step) <= usual]
    middle = alike[len(alike) // 2]
    reach = min(_NEIGHBOURS, _MOST_COPIES / max(copies_a_step, 1)) / 2
    place = steady.index(middle)
    near = steady[max(place - int(reach), 0) : place + int(reach) + 1]
    own = (s for s in near if oddness(s) <= usual and s["stretch"] == middle["stretch"])
    return sorted(own, key=oddness)


def _lengths_of(process: Process, steps: Sequence[Row]) -> _Lengths | None:
    if len(steps) < LEAST_STEPS or not any(step["is_whole"] for step in steps):
        return None
    count, warm = steps[0]["count"], _warmup_count(steps)
    steady = [step for step in steps[warm:] if step["is_whole"]]
    if _median(steady) <= 0:
        return None
    copies = sum(row["copies"] for row in process.rows(_COPIES))
    skipped = max(warm, 1)
    span = steps[skipped]["marked"], steps[0]["last_mark"], count - skipped - 1
    return _Lengths(count, list(steps[:warm]), steady, _typical(steady, copies / count), *span)


def _mean(sums: Row, steps: float) -> PerStep:
    return PerStep(sums["copies"] / steps, sums["bytes"] / steps, round(sums["time_ns"] / steps))


def _per_step(process: Process, lengths: _Lengths) -> dict[int, PerStep]:
    means = {row["array_id"]: _mean(row, lengths.turns) for row in process.rows(_STEADY)}
    if not lengths.steady[0]["has_all"]:
        return means
    uneven = {number for number, mean in means.items() if not mean.copies.is_integer()}
    # The mean of what is copied every so many steps would depend on where the run happens to end.
    for row in process.rows(_OCCASIONS) if uneven else ():
        if row["array_id"] in uneven and row["occasions"] > 1:
            period = (row["last"] - row["first"]) / (row["occasions"] - 1)
            if period >= 2 and max(row["first"], lengths.count - row["last"]) <= period + 1:
                means[row["array_id"]] = _mean(row, row["occasions"] * period)
    return means


def _name_of_ranges(row: Row) -> str:
    name = printable(row["first"])
    return name if row["first"] == row["last"] else re.sub(r"[0-9]+", "N", name)


def _loop(
    process: Process, stacks: Stacks, marker: Marker, lengths: _Lengths, array_ids: Sequence[int]
) -> Loop:
    median = _median(lengths.steady)
    # The typical steps are only near the median, and their figures are scaled to it.
    scale = median / (sum(step["duration_ns"] for step in lengths.typical) or 1)
    typical = {row["array_id"]: round(scale * row["time_ns"]) for row in process.rows(_TYPICAL)}
    per_step = _per_step(process, lengths)
    ranges = process.row(_RANGES) if marker.family else None
    activity = activity_of(process)
    share = activity.sampled_busy_share
    measured = (scale * row["busy"] for row in process.rows(_BUSY))
    busy = sum(measured) if share is None else share * median
    return Loop(
        marker=marker,
        site=next(iter(sites_of(stacks.user_path(marker.stack))), None),
        nvtx_range=_name_of_ranges(ranges) if ranges else None,
        range_ns=ranges["time"] if ranges else None,
        count=lengths.count,
        warmup_count=len(lengths.warmup),
        warmup_ns=sum(step["duration_ns"] for step in lengths.warmup),
        median_ns=median,
        mean_ns=round(statistics.fmean(step["duration_ns"] for step in lengths.steady)),
        p90_ns=max(_quantile(lengths.steady, 0.9), median),
        typical=(lengths.typical[0]["start"], lengths.typical[0]["finish"]),
        gpu_busy_ns=round(busy) if activity.has_kernel_times else None,
        is_sampled=share is not None,
        typical_times=[typical.get(number, 0) for number in array_ids],
        per_step=[per_step.get(number, PerStep(0.0, 0.0, 0)) for number in array_ids],
    )


def find_loops(
    database: Database, all_stacks: Sequence[Stacks], array_ids: Sequence[Sequence[int]]
) -> Mapping[int, Loop]:
    """The loop of each process that has one, by its number. The last two arguments have an item for
    each process."""
    processes = database.processes
    found = (find_marker(*pair) for pair in zip(processes, all_stacks, strict=True))
    markers = {p.number: own for p, own in zip(processes, found, strict=True) if own}
    set_markers(database, markers)
    if not markers:
        return {}
    steps = defaultdict(list)
    for row in database.rows(_STEPS):
        steps[row["process"]].append(row)
    all_lengths = {p.number: own for p in processes if (own := _lengths_of(p, steps[p.number]))}
    spans = [(number, own.since, own.until) for number, own in all_lengths.items()]
    set_table(database, "steady_spans", dict.fromkeys(("process", "since", "until"), int), spans)
    typical = [(n, *map(s.get, _SPAN)) for n, own in all_lengths.items() for s in own.typical]
    set_table(database, "typical_steps", dict.fromkeys(("process", *_SPAN), int), typical)
    return {
        own.number: _loop(own, stacks, markers[own.number], all_lengths[own.number], ids)
        for own, stacks, ids in zip(processes, all_stacks, array_ids, strict=True)
        if own.number in all_lengths
    }
