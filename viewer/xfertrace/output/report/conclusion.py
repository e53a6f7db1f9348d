"""The sentence that ends a report: what all fixes would save."""

from xfertrace.model.report import Report
from xfertrace.output.units import duration, percent


def _saves_in_steps(report: Report, steps: int) -> bool:
    """Whether all fixes are of arrays that take nearly all their time in the steps."""
    fixes = [own for own in report.findings if own.saving_ns and own.saving_basis == "estimated"]
    rows = [report.arrays[number - 1] for fix in fixes for number in fix.array_ids]
    in_steps = steps * sum(row.per_step.time_ns for row in rows if row.per_step)
    return all(fix.array_ids for fix in fixes) and in_steps >= 0.8 * sum(r.time_ns for r in rows)


def _share(report: Report, untraced: int) -> str:
    saving = report.combined_saving_ns
    if steps := report.steps:
        count = steps.count * steps.process_count
        if _saves_in_steps(report, count) and saving < count * steps.median_ns:
            share = percent(saving, count * steps.median_ns)
            return f"{duration(saving / count)} of each step ({share})"
    # A fix can also save time before the first copy, such as that of pinning.
    if saving <= report.active_ns:
        return f"{percent(saving, report.active_ns)} of the active time"
    return percent(saving, untraced)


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
    return (
        f"With {fixes}, and without the tracer, the {run} would take about {left}{in_all}. That is"
        f" {duration(saving)} less, or {_share(report, untraced)}."
    )


def conclusion(report: Report) -> str:
    """It is empty if the findings give only bounds."""
    if report.combined_saving_ns:
        return _with_fixes(report)
    if any(finding.saving_ns for finding in report.findings):
        return ""
    none = "No change" if report.findings else "No findings: no change"
    return f"{none} to the transfers that xfertrace knows of would save much."
