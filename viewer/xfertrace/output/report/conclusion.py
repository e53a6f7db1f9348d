"""The sentence that ends a report: what the run would take with all fixes, or where its time went."""

from xfertrace.model.report import Report
from xfertrace.output.units import duration, percent


def _with_fixes(report: Report) -> str:
    estimates = [finding for finding in report.findings if finding.saving_basis == "estimated"]
    fixes = "all these fixes" if len(estimates) > 1 else "this fix"
    if len(estimates) < sum(finding.saving_ns > 0 for finding in report.findings):
        fixes = "the fixes that have an estimate" if len(estimates) > 1 else "the first fix"
    saving = duration(report.combined_saving_ns)
    if report.run_ns is None or report.overhead is None:
        return f"With {fixes}, the run would take about {saving} less."
    untraced = report.run_ns - report.overhead.time_ns
    run = "the processes" if len(report.processes) > 1 else "the run"
    return (
        f"With {fixes}, {run} would take about {duration(max(untraced - report.combined_saving_ns, 0))}"
        f"{' in all' if len(report.processes) > 1 else ''}, which is {saving} less than its"
        f" {duration(untraced)} without the tracer."
    )


def _where_time_went(report: Report) -> str:
    active, busy = report.active_ns, report.gpu_busy_ns
    moved = sum(own.time_ns for key, own in report.totals.items() if key in ("HtoD", "DtoH"))
    took = f"Of the {duration(active)} from the first copy or launch to the last,"
    transfers = f"transfers took {percent(min(moved, active), active)}"
    if busy is None:
        return f"{took} {transfers}. Kernels were not timed."
    rest = active - busy - moved
    idle = f", and for at least {percent(rest, active)} the GPU waited for the host" * (
        rest > active / 20
    )
    return f"{took} kernels ran for {percent(busy, active)}{',' if idle else ' and'} {transfers}{idle}."


def conclusion(report: Report) -> str:
    """It is empty if the findings give only bounds."""
    if report.combined_saving_ns:
        return _with_fixes(report)
    if any(finding.saving_ns for finding in report.findings):
        return ""
    none = "No change" if report.findings else "No findings: no change"
    where = f" {_where_time_went(report)}" if report.active_ns else ""
    return f"{none} to the transfers that xfertrace knows of would save much.{where}"
