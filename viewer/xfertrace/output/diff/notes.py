"""Notes on why two traces may differ even though the program does not."""

import math
from collections.abc import Iterator

from xfertrace.model.report import Report
from xfertrace.output.diff.model import main_basis
from xfertrace.text import copies_counted, counted, ranks_named

_BASES = {"measured": "measured", "estimated": "estimates", "host_only": "the host's alone"}


def _lacking_ranks(before: Report, after: Report) -> set[int]:
    """Returns the ranks that only BEFORE has, except those that AFTER is known not to
    have started."""
    counts = (p.rank_count or math.inf for p in after.processes if p.rank is not None)
    started = max(counts, default=0)
    return {rank for rank in before.ranks - after.ranks if rank < started}


def _unrecorded(report: Report) -> int:
    return sum(bool(p.windows and not p.windows.count) for p in report.processes)


def _window_settings(report: Report) -> set[str | None]:
    return {p.windows.settings for p in report.processes if p.windows}


def _is_cut_by_the_clock(settings: str | None) -> bool:
    """Such windows hold fewer steps of a slower program. Those that it opens itself do not."""
    return not settings or any(word in settings for word in ("=manual", "_DELAY=", "_DURATION="))


def _about_windows(side: str, own: Report, other: Report, by_step: bool) -> Iterator[str]:
    """Why the windows of `own` may hold less of the program's work than `other` does."""
    settings = _window_settings(own)
    differs = bool(settings - _window_settings(other))
    if (lacking := _unrecorded(own) - _unrecorded(other)) > 0:
        yield f"{side} recorded nothing of {counted(lacking, 'process', 'processes')}."
    elif not by_step:
        if differs or any(map(_is_cut_by_the_clock, settings)):
            yield (
                f"{side} was recorded only in windows, so its totals may be of less work. To"
                " compare one step of each run, give --by-step."
            )
    elif differs and own.steps:
        windows = own.processes[own.steps.process].windows
        if windows and 2 * windows.count > own.steps.count:
            yield f"{side} has a window for each step, which may leave out a part of the step."


def about_missing_copies(before: Report, after: Report, by_step: bool) -> Iterator[str]:
    """What would make AFTER look better than it is."""
    yield from _about_windows("AFTER", after, before, by_step)
    if not after.complete:
        yield "AFTER is incomplete, so a fall may only be copies that were not recorded."
    if lacking := _lacking_ranks(before, after):
        yield f"AFTER has no trace of {ranks_named(lacking)}, which BEFORE has."
    if (unseen := after.unmatched_device_copies - before.unmatched_device_copies) > 0:
        yield f"AFTER has {copies_counted(unseen)} more that no call explains, and no total holds."


def about_the_same_run(before: Report, after: Report) -> Iterator[str]:
    runs = [{(p.job, p.host, p.pid, p.run_ns) for p in r.processes} for r in (before, after)]
    if runs[0] == runs[1] and before.arrays == after.arrays:
        yield "BEFORE and AFTER are the same run."


def _about_lengths(before: Report, after: Report) -> Iterator[str]:
    counts = [report.steps.count for report in (before, after) if report.steps]
    if len(set(counts)) > 1:
        yield (
            f"BEFORE made {counted(counts[0], 'step')} and AFTER {counts[1]:,}. To compare one step"
            " of each, give --by-step."
        )
    if before.kernel_launches != after.kernel_launches:
        yield (
            f"BEFORE launched {counted(before.kernel_launches, 'kernel')} and AFTER "
            f"{after.kernel_launches:,}, so they may have done different work."
        )


def _about_the_work(before: Report, after: Report, by_step: bool) -> Iterator[str]:
    if not before.complete:
        yield "BEFORE is incomplete, so a rise may only be copies that were not recorded."
    if _window_settings(before) != _window_settings(after):
        yield from _about_windows("BEFORE", before, after, by_step)
    if before.narrowed_to != after.narrowed_to:
        yield "BEFORE and AFTER are narrowed to different ranks, devices, times or ranges."
    if len(before.processes) != len(after.processes):
        yield (
            f"BEFORE has {counted(len(before.processes), 'process', 'processes')} and AFTER "
            f"{len(after.processes):,}, and each figure is their {'mean' if by_step else 'sum'}."
        )
    if not by_step:
        yield from _about_lengths(before, after)
    failed = [sum(failure.count for failure in r.failures) for r in (before, after)]
    if failed[1] > failed[0]:
        yield f"AFTER has {counted(failed[1] - failed[0], 'more failed call')}: see its report."


def _about_times(before: Report, after: Report) -> Iterator[str]:
    devices = [sorted({n for p in r.processes for n in p.devices}) for r in (before, after)]
    if all(devices) and devices[0] != devices[1]:
        yield f"BEFORE ran on {', '.join(devices[0])}, and AFTER on {', '.join(devices[1])}."
    for direction in (shared for shared in before.totals if shared in after.totals):
        earlier, later = (
            main_basis([row for row in r.arrays if row.direction == direction])
            for r in (before, after)
        )
        if earlier != later:
            yield (
                f"{direction} has times that are {_BASES[earlier]} in BEFORE and "
                f"{_BASES[later]} in AFTER, which do not compare."
            )
    if any(t.time_basis == "estimated" for r in (before, after) for t in r.totals.values()):
        yield "Times with ~ are estimates, and so are their changes."


def comparison_notes(before: Report, after: Report, by_step: bool = False) -> list[str]:
    return [
        *about_missing_copies(before, after, by_step),
        *about_the_same_run(before, after),
        *_about_the_work(before, after, by_step),
        *_about_times(before, after),
    ]
