"""What a notebook or the interpreter shows of a report."""

from collections.abc import Iterable, Sequence
from html import escape

from xfertrace.model.report import ArrayRow, Report
from xfertrace.output import units
from xfertrace.text import copies_counted, counted

_MOST_ARRAYS = 10
_HEADERS = ("array", "place", "direction", "time", "copies", "bytes", "GB/s", "memory", "layout")
_MARKS = {"estimated": "~{}", "host_only": "{} (host only)", "measured": "{}"}


def headline(report: Report) -> str:
    first, *others = report.processes
    command = (first.command or "unknown command") + (f" and {len(others)} more" if others else "")
    counts = (
        copies_counted(sum(row.copies for row in report.arrays)),
        units.size(sum(row.bytes for row in report.arrays)),
        counted(len(report.arrays), "array"),
        counted(len(report.findings), "finding"),
    )
    return f"{command}: {', '.join(counts)}{'' if report.complete else ', incomplete'}"


def _each(tag: str, texts: Iterable[str]) -> str:
    # Jupyter would set what lies between two dollar signs as mathematics.
    return "".join(f"<{tag}>{escape(t).replace('$', '<span>$</span>')}</{tag}>" for t in texts)


def _cells(row: ArrayRow) -> Sequence[str]:
    return (
        row.name,
        str(row.sites[0]) if row.sites else "?",
        row.direction,
        _MARKS[row.time_basis].format(units.duration(row.time_ns)),
        f"{row.copies:,}",
        units.size(row.bytes),
        units.rate(row.bytes, row.time_ns),
        row.host_memory or ("device" if row.direction in ("DtoD", "PtoP") else "?"),
        row.layout,
    )


def as_html(report: Report) -> str:
    parts = [_each("strong", [headline(report)])]
    if shown := report.arrays[:_MOST_ARRAYS]:
        body = "".join(f"<tr>{_each('td', _cells(row))}</tr>" for row in shown)
        head = f"<thead><tr>{_each('th', _HEADERS)}</tr></thead>"
        parts.append(f"<table>{head}<tbody>{body}</tbody></table>")
    if hidden := len(report.arrays) - len(shown):
        parts.append(_each("p", [f"{counted(hidden, 'more row')} in .arrays"]))
    notes = [
        *(failure.message for failure in report.failures),
        *(finding.message for finding in report.findings),
        *report.warnings,
    ]
    if notes:
        parts.append(f"<ul>{_each('li', notes)}</ul>")
    return f"<div>{''.join(parts)}</div>"
