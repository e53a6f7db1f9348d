"""From two reports to their diff."""

import dataclasses

from xfertrace.model.report import DIRECTIONS, Report
from xfertrace.output.diff.arrays import array_changes
from xfertrace.output.diff.findings import finding_changes
from xfertrace.output.diff.gate import Limit, evaluate_gate
from xfertrace.output.diff.model import Change, Diff, Side
from xfertrace.output.diff.notes import about_missing_copies, about_the_same_run, comparison_notes


def _side(report: Report) -> Side:
    return Side(**{field.name: getattr(report, field.name) for field in dataclasses.fields(Side)})


def _warnings(before: Report, after: Report) -> list[str]:
    shared = set(before.warnings) & set(after.warnings)
    return [
        *(f"BEFORE: {warning}" for warning in before.warnings if warning not in shared),
        *(f"{'Both' if warning in shared else 'AFTER'}: {warning}" for warning in after.warnings),
    ]


def build_diff(before: Report, after: Report, limit: Limit | None = None) -> Diff:
    total = Change.between(before.arrays, after.arrays)
    totals = {
        direction: Change.between(
            *([row for row in r.arrays if row.direction == direction] for r in (before, after))
        )
        for direction in DIRECTIONS
        if direction in before.totals or direction in after.totals
    }
    arrays = array_changes(
        before.arrays, after.arrays, before.skipped_searches or after.skipped_searches
    )
    obstacles = list(about_the_same_run(before, after))
    if limit and not limit.allows_incomplete:
        obstacles += about_missing_copies(before, after)
    return Diff(
        complete=before.complete and after.complete,
        before=_side(before),
        after=_side(after),
        total=total,
        totals=totals,
        arrays=arrays,
        findings=finding_changes(before, after, arrays),
        doubts=comparison_notes(before, after),
        warnings=_warnings(before, after),
        gate=evaluate_gate(limit, total, totals, arrays, obstacles) if limit else None,
    )
