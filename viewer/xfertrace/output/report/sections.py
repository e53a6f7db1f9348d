"""Which rows the report for people shows, and under which headings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.model.report import ArrayRow, Report


@dataclass(frozen=True)
class Section:
    title: str
    shown: Sequence[ArrayRow]
    # Of all its rows, shown or not.
    time_ns: int
    is_in_steps: bool
    # Its rows get no lines for their parts.
    is_brief: bool


def _step_time(row: ArrayRow) -> int:
    return row.per_step.time_ns if row.per_step else 0


def _by_direction(
    report: Report, rows: Sequence[ArrayRow], title: str, top: int, is_brief: bool = False
) -> Iterator[Section]:
    """The first `top` rows of HtoD, which matter most, and half as many of each other direction."""
    for direction in report.totals:
        if own := [row for row in rows if row.direction == direction]:
            shown = own[: (top if direction == "HtoD" else (top + 1) // 2) or None]
            time = sum(row.time_ns for row in own)
            yield Section(direction + title, shown, time, own[0].is_in_steps, is_brief)


def sections_of(report: Report, top: int) -> list[Section]:
    """What the steps copy comes first. The other arrays get a third as many rows."""
    title = f" {report.by}s"
    if not (looped := [row for row in report.rows if row.is_in_steps]):
        outside = " outside the steps" if report.steps and report.groups is None else ""
        return list(_by_direction(report, report.rows, title + outside, top))
    others = [row for row in report.rows if not row.is_in_steps]
    return [
        *_by_direction(report, sorted(looped, key=_step_time, reverse=True), title, top),
        *_by_direction(report, others, " outside the steps", (top + 2) // 3, is_brief=top > 0),
    ]
