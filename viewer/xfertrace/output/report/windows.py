"""The sentences about a job that was recorded only in windows."""

from collections.abc import Iterator, Sequence

from xfertrace.model.report import ProcessRow, Report
from xfertrace.output.units import duration
from xfertrace.text import counted

_CAUSES = {
    "XFERTRACE_CAPTURE=profiler-api": "it never called cudaProfilerStart",
    "XFERTRACE_CAPTURE=range:": "it never opened an NVTX range of that name",
    "XFERTRACE_CAPTURE=manual": "`xfertrace start` was not run on it",
    "XFERTRACE_DELAY=": "it made no call after that delay",
    "XFERTRACE_DURATION=": "it made no call before that time was up",
}


def verb_of_run(processes: Sequence[ProcessRow]) -> str:
    """What comes between a command and its `run_ns`."""
    return "was recorded for" if any(p.windows for p in processes) else "ran"


def _why_never_opened(settings: str | None) -> str:
    if not (causes := [cause for start, cause in _CAUSES.items() if start in (settings or "")]):
        return "Check XFERTRACE_CAPTURE and XFERTRACE_DELAY, or run `xfertrace start` on the job."
    return f"It ran with {settings}, and {', or '.join(causes)}."


def about_unopened(report: Report) -> Iterator[str]:
    """A sentence or two for the processes that were armed, but never recorded."""
    idle = [p for p in report.processes if p.windows and not p.windows.count]
    for settings in dict.fromkeys(p.windows.settings for p in idle if p.windows):
        own = [p for p in idle if p.windows and p.windows.settings == settings]
        whose = (
            "the program"
            if len(own) == len(report.processes)
            else f"{len(own):,} of {len(report.processes):,} processes"
        )
        yield f"Nothing was recorded of {whose}, as no window opened. {_why_never_opened(settings)}"


def about_windows(report: Report) -> str:
    """What was recorded. It is empty if no process had a window."""
    if not (own := [p.windows for p in report.processes if p.windows and p.windows.count]):
        return ""
    fewest, most = min(w.count for w in own), max(w.count for w in own)
    count = counted(most, "window") if fewest == most else f"{fewest:,} to {most:,} windows"
    each = f" in each of {len(own):,} processes" if own[1:] else ""
    starts = [w.start_ns for w in own if w.start_ns is not None]
    ends = [w.end_ns for w in own if w.end_ns is not None]
    when = f", from {duration(min(starts))} to {duration(max(ends))} into the job" if starts else ""
    return f"Recorded in {count}{each}{when}. All figures are of that part."
