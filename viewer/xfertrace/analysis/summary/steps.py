"""A job's steps, from those of its processes."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from xfertrace.analysis.steps.loops import Loop
from xfertrace.analysis.summary.model import Part
from xfertrace.model.report import ArrayRow, PerStep, Steps, TypicalStep


def _with_loops(parts: Sequence[Part]) -> list[tuple[int, Loop]]:
    """Each loop with the index of its part, the one with the shortest steps first."""
    loops = [(index, part.summary.loop) for index, part in enumerate(parts) if part.summary.loop]
    return sorted(loops, key=lambda pair: pair[1].median_ns)


def merge_steps(parts: Sequence[Part], ids: Sequence[Sequence[int]]) -> Steps | None:
    """The figures are those of the median process. `ids` has, for each part, the job's id of each
    of its arrays."""
    if not (loops := _with_loops(parts)):
        return None
    (index, loop), (slowest_index, slowest) = loops[(len(loops) - 1) // 2], loops[-1]
    part = parts[index]
    times: Counter[int] = Counter()
    by_direction = {"HtoD": 0, "DtoH": 0}
    for number, array, time in zip(
        ids[index], part.summary.arrays, loop.typical_times, strict=True
    ):
        if time:
            times[number] += time
            by_direction[array.direction] += time
    worst, worst_ns = max(times.items(), key=lambda pair: pair[1], default=(None, 0))
    origin = part.file.origin
    return Steps(
        count=loop.count,
        median_ns=loop.median_ns,
        mean_ns=loop.mean_ns,
        p90_ns=loop.p90_ns,
        time_basis="host_only" if loop.marker.is_unpaced else "measured",
        found_by="range" if loop.marker.family else "calls",
        site=loop.site,
        nvtx_range=loop.nvtx_range,
        range_ns=loop.range_ns,
        warmup_count=loop.warmup_count,
        warmup_ns=loop.warmup_ns,
        transfer_ns=times.total(),
        direction_ns=by_direction,
        gpu_busy_ns=loop.gpu_busy_ns,
        is_gpu_busy_estimated=loop.is_sampled,
        worst_array_id=worst,
        worst_array_ns=worst_ns,
        typical=None if origin is None else TypicalStep(*(time - origin for time in loop.typical)),
        process=index,
        process_count=len(loops),
        slowest_process=slowest_index,
        slowest_median_ns=slowest.median_ns,
    )


def with_per_step(
    rows: Sequence[ArrayRow], parts: Sequence[Part], ids: Sequence[Sequence[int]]
) -> list[ArrayRow]:
    """Gives each row its mean over the processes that have steps."""
    if not (loops := _with_loops(parts)):
        return list(rows)
    by_id: dict[int, list[PerStep]] = {row.id: [] for row in rows}
    for index, loop in loops:
        for number, own in zip(ids[index], loop.per_step, strict=True):
            by_id[number].append(own)

    def mean(figures: Sequence[PerStep]) -> PerStep:
        return PerStep(
            sum(own.copies for own in figures) / len(loops),
            sum(own.bytes for own in figures) / len(loops),
            round(sum(own.time_ns for own in figures) / len(loops)),
        )

    return [dataclasses.replace(row, per_step=mean(by_id[row.id])) for row in rows]
