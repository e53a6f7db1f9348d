"""Which rows the report for people shows, and under which headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.model.report import ArrayRow, Report

# Less than this share of all transfers' time, or of a step, is worth no table of its own.
_SLIGHT = 0.05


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


def is_in_a_library(row: ArrayRow) -> bool:
    """Whether it is known only by the function of a Python package that copies it."""
    return row.named_by == "site" and bool(re.match(r"in \w+\.", row.distinction or ""))


def _by_direction(
    report: Report, rows: Sequence[ArrayRow], title: str, top: int, is_brief: bool = False
) -> Iterator[Section]:
    """The first `top` rows of HtoD, which matter most, and half as many of each other direction."""
    for direction in report.totals:
        if own := [row for row in rows if row.direction == direction]:
            shown = own[: (top if direction == "HtoD" else (top + 1) // 2) or None]
            time = sum(row.time_ns for row in own)
            yield Section(direction + title, shown, time, own[0].is_in_steps, is_brief)


def _is_worth_a_table(report: Report, section: Section) -> bool:
    """Uploads and the steps' downloads always are, and so is any row that a finding is about."""
    direction = section.shown[0].direction
    concerned = {number for finding in report.findings for number in finding.array_ids}
    if direction == "HtoD" or any(row.id in concerned for row in section.shown):
        return True
    if not section.is_in_steps:
        return section.time_ns >= _SLIGHT * sum(total.time_ns for total in report.totals.values())
    if direction == "DtoD" and report.steps and all(map(is_in_a_library, section.shown)):
        return sum(map(_step_time, section.shown)) >= _SLIGHT * report.steps.median_ns
    return True


def sections_of(report: Report, top: int) -> list[Section]:
    """What the steps copy comes first. The other arrays get a third as many rows."""
    title = f" {report.by}s"
    if not (looped := [row for row in report.rows if row.is_in_steps]):
        outside = " outside the steps" if report.steps and report.groups is None else ""
        return list(_by_direction(report, report.rows, title + outside, top))
    others = [row for row in report.rows if not row.is_in_steps]
    sections = [
        *_by_direction(report, sorted(looped, key=_step_time, reverse=True), title, top),
        *_by_direction(report, others, " outside the steps", (top + 2) // 3, is_brief=top > 0),
    ]
    return [own for own in sections if not top or _is_worth_a_table(report, own)]
