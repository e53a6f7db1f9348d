"""The sentence that ends a report: what all fixes would save, or where the time went."""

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
    return (
        f"With {fixes}, and without the tracer, the {run} would take about {left}{in_all}. That is"
        f" {duration(saving)}, or {percent(saving, untraced)}, less."
    )


def _where_time_went(report: Report) -> str:
    active, busy = report.active_ns, report.gpu_busy_ns
    moved = sum(own.time_ns for key, own in report.totals.items() if key in ("HtoD", "DtoH"))
    span = f"Of the {duration(active)} from the first copy or launch to the last"
    transfers = f"transfers took {percent(min(moved, active), active)}"
    if busy is None:
        return f"{span}, {transfers}. Kernels were not timed."
    kernels, idle = f"kernels ran for {percent(busy, active)}", active - busy - moved
    if idle <= active / 20:
        return f"{span}, {kernels} and {transfers}."
    return (
        f"{span}, {kernels}, {transfers}, and for at least {percent(idle, active)} the device"
        " waited for the host."
    )


def conclusion(report: Report) -> str:
    """It is empty if the findings give only bounds."""
    if report.combined_saving_ns:
        return _with_fixes(report)
    if any(finding.saving_ns for finding in report.findings):
        return ""
    none = "No change" if report.findings else "No findings: no change"
    where = f" {_where_time_went(report)}" if report.active_ns else ""
    return f"{none} to the transfers that xfertrace knows of would save much.{where}"
