"""The verdicts of the savings benchmark, as the Markdown tables of the manual."""

from support import savings

COLUMNS = (
    "Program",
    "Cause",
    "First finding",
    "Predicted",
    "Gained",
    "Error",
    "False findings once fixed",
)


def milliseconds(nanoseconds):
    return f"{round(nanoseconds / 1e6):,} ms"


def cells_of(verdict):
    case, finding = verdict.case, verdict.finding
    found, predicted, error = "None", "", ""
    if finding:
        pattern = finding["kind"] == "redundant" and finding["evidence"].get("pattern")
        found = f"`{finding['kind']}`" + (f" (`{pattern}`)" if pattern else "")
        predicted = ("at most " if verdict.is_bound else "") + milliseconds(finding["saving_ns"])
    checks = {"cause": verdict.has_right_cause, "array": verdict.has_right_arrays}
    if wrong := [what for what, is_right in checks.items() if not is_right]:
        found += f", **wrong {' and '.join(wrong)}**" if finding else ", **missed**"
    if verdict.error is not None:
        error = f"{round(100 * verdict.error):+}%"
        error = error if case.changes_copies_alone else f"({error})"
    return (
        f"`{verdict.name}`: {case.description}",
        " or ".join(f"`{kind}`" for kind in case.kinds) or "None",
        found,
        predicted,
        f"{round(verdict.gain_ns / 1e6):,} of {milliseconds(verdict.slow_ns)}",
        error,
        ", ".join(f"`{kind}`" for kind in verdict.false_findings),
    )


def figures_of(verdicts):
    summary = savings.summarise(verdicts)

    def share(count, total):
        return f"{count} of {total} ({count / total:.0%})" if total else ""

    def listed(names):
        return ", ".join(f"`{name}`" for name in names) or "None"

    return {
        "Right cause and array": share(summary.right, summary.cases),
        f"Saving within {savings.TOLERANCE:.0%}": share(summary.close, len(summary.errors)),
        "Median error": f"{summary.median_error:.1%}" if summary.errors else "",
        "Bounds that were exceeded": listed(summary.exceeded_bounds),
        "Fixes that were slower": listed(summary.slower_fixes),
        "Fixed programs with false findings": listed(summary.with_false_findings),
    }


def _markdown(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def table_of_cases(verdicts):
    return _markdown(COLUMNS, map(cells_of, verdicts))


def table_of_sources(verdicts):
    groups = {"All": verdicts}
    for verdict in verdicts:
        groups.setdefault(verdict.case.source.capitalize(), []).append(verdict)
    figures = [figures_of(group) for group in groups.values()]
    return _markdown(("", *groups), ((key, *(each[key] for each in figures)) for key in figures[0]))
