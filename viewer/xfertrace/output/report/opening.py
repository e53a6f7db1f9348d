"""The sentences that open a report: what a step costs, or without a loop the whole run."""

from collections.abc import Iterator, Sequence

from xfertrace.model.report import ArrayRow, Report, Steps
from xfertrace.output.report.sections import is_in_a_library
from xfertrace.output.units import duration, percent
from xfertrace.text import counted

# Less than this share of a step is not worth a clause.
_NOTABLE = 0.05
_TIMES = {"estimated": "about {}", "host_only": "at most {}"}
_LONGEST_NAME = 60


def _transfers(report: Report) -> list[ArrayRow]:
    return [row for row in report.arrays if row.direction in ("HtoD", "DtoH")]


def _named(row: ArrayRow) -> str:
    name = row.name if len(row.name) <= _LONGEST_NAME else f"{row.name[: _LONGEST_NAME - 3]}..."
    if row.named_by != "site":
        return f"{name} ({row.direction})"
    # One line of the user's can have many rows, each of another function of a library.
    inside = (row.distinction or "").partition(",")[0]
    where = f"{inside}, under {name}" if is_in_a_library(row) else f"in {name}"
    return f"the {row.direction} copy {where}"


def _cost(time: int, whole: int, rows: Sequence[ArrayRow]) -> str:
    """`rows` are those whose times make up `time`."""
    if not time:
        return "most steps transfer nothing" if rows else "nothing is transferred"
    all_time = sum(row.time_ns for row in rows)
    unsure = (
        form
        for basis, form in _TIMES.items()
        if sum(row.time_ns for row in rows if row.time_basis == basis) > _NOTABLE * all_time
    )
    share = percent(time, whole) if time <= whole else "all of it, some side by side"
    return f"transfers take {next(unsure, '{}').format(duration(time))} ({share})"


def _worst(row: ArrayRow, time: int, all_time: int) -> str:
    if time == all_time:
        return f"All of that transfer time is for {_named(row)}."
    share = "over 99%" if time > 0.99 * all_time else percent(time, all_time)
    what = "worst" if row.named_by == "site" else "worst array"
    return f"The {what} is {_named(row)}, with {share} of the transfer time."


def _sentence(
    lead: str, transfers: str, busy: int | None, whole: int, is_estimate: bool = False
) -> str:
    if busy is None:
        return f"{lead}: {transfers}. Kernels were not all timed."
    share = percent(busy, whole)
    if is_estimate and not share.startswith("<"):
        share = f"about {share}"
    return f"{lead}: {transfers}, and " + (
        f"kernels keep the GPU busy for {share}." if busy else "no kernel runs."
    )


def _member(report: Report) -> str:
    return "rank" if len(report.ranks) > 1 else "process"


def _lead(report: Report, steps: Steps) -> str:
    median = duration(steps.median_ns)
    if steps.process_count > 1:
        median += f" on the median {_member(report)}"
    if steps.time_basis == "host_only":
        return f"The host queues a step every {median}, without waiting for the device"
    return f"A step takes {median}"


def _occasional(report: Report, steps: Steps) -> Iterator[str]:
    """Transfers that a typical step does not make, such as those of a checkpoint."""
    times = {row.id: row.per_step.time_ns for row in _transfers(report) if row.per_step}
    mean = sum(times.values())
    if mean > 1.5 * steps.transfer_ns and mean - steps.transfer_ns > _NOTABLE * steps.median_ns:
        worst = report.arrays[max(times, key=times.__getitem__) - 1]
        led = "" if worst.id == steps.worst_array_id else f", led by {_named(worst)}"
        yield f"Some steps spend longer on transfers: the mean is {duration(mean)} a step{led}."


def _of_steps(report: Report, steps: Steps) -> Iterator[str]:
    rows = [row for row in _transfers(report) if row.is_in_steps]
    cost = _cost(steps.transfer_ns, steps.median_ns, rows)
    busy, is_estimate = steps.gpu_busy_ns, steps.is_gpu_busy_estimated
    yield _sentence(_lead(report, steps), cost, busy, steps.median_ns, is_estimate)
    if steps.worst_array_id:
        worst = report.arrays[steps.worst_array_id - 1]
        yield _worst(worst, steps.worst_array_ns, steps.transfer_ns)
    yield from _occasional(report, steps)


def _of_the_run(report: Report) -> Iterator[str]:
    rows, active = _transfers(report), report.active_ns
    time = sum(row.time_ns for row in rows)
    in_all = " in all" if report.processes[1:] else ""
    lead = f"No main loop was found. The work takes {duration(active)}{in_all}"
    yield _sentence(lead, _cost(time, active, rows if time else ()), report.gpu_busy_ns, active)
    if time:
        yield _worst(rows[0], rows[0].time_ns, time)


def opening(report: Report) -> str:
    """It is empty if the program did no work on a device."""
    if report.steps:
        return " ".join(_of_steps(report, report.steps))
    return " ".join(_of_the_run(report)) if report.active_ns else ""


def _marked_by(steps: Steps) -> str:
    """By this, a reader can tell that an inner or an outer loop was taken for the main one."""
    if steps.nvtx_range is not None:
        return f", counted at range '{steps.nvtx_range}'"
    return f", counted at {steps.site}" if steps.site and steps.site.line else ""


def about_the_steps(report: Report, steps: Steps) -> str:
    """How many there were, and how they vary."""
    where = f" on that {_member(report)}" if steps.process_count > 1 else ""
    facts = [counted(steps.count, "step") + where + _marked_by(steps)]
    if steps.range_ns is not None and 2 * steps.range_ns < steps.median_ns:
        facts.append(f"that range itself takes {duration(steps.range_ns)} (see --range)")
    if steps.warmup_count:
        first = "the first" if steps.warmup_count == 1 else f"the first {steps.warmup_count:,}"
        facts.append(f"{first} warmed up for {duration(steps.warmup_ns)}")
    if steps.p90_ns > 1.5 * steps.median_ns:
        facts.append(f"one in ten takes {duration(steps.p90_ns)} or more")
    elif steps.mean_ns > 1.25 * steps.median_ns:
        facts.append(f"a few long ones raise the mean to {duration(steps.mean_ns)}")
    if steps.slowest_median_ns > (1 + _NOTABLE) * steps.median_ns:
        slowest = report.processes[steps.slowest_process]
        whose = f"rank {slowest.rank}" if len(report.ranks) > 1 else f"process {slowest.pid or '?'}"
        facts.append(f"{whose} is slowest, at {duration(steps.slowest_median_ns)} a step")
    if others := len(report.processes) - steps.process_count:
        facts.append(f"no loop was found in {counted(others, 'other process', 'other processes')}")
    return f"{'; '.join(facts)}."
