"""The sentence that ends a report: what all fixes would save."""

from xfertrace.model.report import Report
from xfertrace.output.units import duration, percent


def _with_fixes(report: Report) -> str:
    estimates = sum(finding.saving_basis == "estimated" for finding in report.findings)
    fixes = "all these fixes" if estimates > 1 else "this fix"
    if estimates < sum(finding.saving_ns > 0 for finding in report.findings):
        fixes = "the fixes that have an estimate" if estimates > 1 else "the first fix"
    saving = report.combined_saving_ns
    if report.run_ns is None or report.overhead is None:
        return f"With {fixes}, the run would take about {duration(saving)} less."
    untraced = report.run_ns - report.overhead.time_ns
    left = duration(max(untraced - saving, 0))
    run, in_all = ("processes", " in all") if report.processes[1:] else ("run", "")
    if report.narrowed_to or any(process.windows for process in report.processes):
        run = "part shown"
    # A fix can also save time before the first copy, such as that of pinning.
    is_active = saving <= report.active_ns
    share = (
        f"{percent(saving, report.active_ns)} of the active time"
        if is_active
        else percent(saving, untraced)
    )
    return (
        f"With {fixes}, and without the tracer, the {run} would take about {left}{in_all}. That is"
        f" {duration(saving)} less, or {share}."
    )


def conclusion(report: Report) -> str:
    """It is empty if the findings give only bounds."""
    if report.combined_saving_ns:
        return _with_fixes(report)
    if any(finding.saving_ns for finding in report.findings):
        return ""
    none = "No change" if report.findings else "No findings: no change"
    return f"{none} to the transfers that xfertrace knows of would save much."
