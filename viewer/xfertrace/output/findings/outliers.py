from xfertrace.analysis.findings.outliers import Cause, Outliers
from xfertrace.model.findings import Finding, Note
from xfertrace.output.findings.wording import Wording, arrays_named, blockers_named, listed
from xfertrace.output.units import duration

# For each cause, what happened to the copies, and the advice.
_CAUSES = {
    Cause.WAITING: (
        "waited behind",
        "move that work to another stream or queue, unless the copy needs its result",
    ),
    Cause.DESCHEDULED: (
        "lost the processor to another thread",
        "give the thread a core of its own, or a higher priority",
    ),
    Cause.FAULTS: ("met page faults", "reuse a host buffer whose pages are in place, or pin it"),
    Cause.COMPETING: (
        "shared the link with another copy",
        "move the other copies to a quiet moment",
    ),
    Cause.LINK: ("met a slowed link", "turn off the link's power saving"),
    Cause.UNKNOWN: ("had an unknown cause", ""),
}


def _problem(found: Finding[Outliers] | Note[Outliers]) -> str:
    spread, causes = found.figures, []
    for cause, (count, worst_ns) in spread.causes.items():
        behind = f" {listed(blockers_named(spread.blockers))}" if cause is Cause.WAITING else ""
        causes.append(f"{count:,} {_CAUSES[cause][0]}{behind} (up to {duration(worst_ns)})")
    return (
        f"Equal copies of {arrays_named(found.arrays)} vary: median {duration(spread.median_ns)},"
        f" p99 {duration(spread.p99_ns)}, worst {duration(spread.worst_ns)}. {spread.slow:,} of"
        f" {spread.copies:,} are slow: {'; '.join(causes)}."
    )


def describe_note(note: Note[Outliers]) -> str:
    if note.figures.is_explained:
        return _problem(note)
    return f"{_problem(note)} Other users of the device or the machine can cause that."


def describe(finding: Finding[Outliers]) -> Wording:
    spread = finding.figures
    advice = "; ".join(filter(None, (_CAUSES[cause][1] for cause in spread.causes)))
    return Wording(
        _problem(finding),
        f"{advice[0].upper()}{advice[1:]}.",
        {
            "median_ns": round(spread.median_ns),
            "p99_ns": spread.p99_ns,
            "worst_ns": spread.worst_ns,
            "causes": {cause.value: count for cause, (count, _) in spread.causes.items()},
            "slow_copies": [
                {"start_ns": start, "time_ns": time, "cause": cause.value}
                for start, time, cause in spread.slowest
            ],
        },
    )
