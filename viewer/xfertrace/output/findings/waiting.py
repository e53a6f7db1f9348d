from xfertrace.analysis.findings.waiting import Waits
from xfertrace.model.findings import Finding
from xfertrace.output.findings.wording import Wording, arrays_named, blockers_named, listed
from xfertrace.output.units import duration

_SPEED_UP = (
    "Speed up that work. These copies only look slow, and waiting elsewhere would gain nothing."
)


def describe(finding: Finding[Waits]) -> Wording:
    waits = finding.figures
    blockers = blockers_named(waits.blockers)
    return Wording(
        f"Copies of {arrays_named(finding.arrays)} waited {duration(waits.wait_ns)} behind"
        f" {listed(blockers)}, and took only {duration(waits.time_ns)} themselves.",
        _SPEED_UP,
        {"wait_ns": waits.wait_ns, "time_ns": waits.time_ns, "behind": blockers},
    )
