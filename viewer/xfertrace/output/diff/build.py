"""From two reports to their diff."""

import dataclasses

from xfertrace.errors import XfertraceError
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


def _require_steps(before: Report, after: Report) -> None:
    if lacking := [name for name, own in (("BEFORE", before), ("AFTER", after)) if not own.steps]:
        raise XfertraceError(
            f"--by-step needs a main loop in both runs; none was found in {' or '.join(lacking)}"
        )


def build_diff(
    before: Report, after: Report, limit: Limit | None = None, by_step: bool = False
) -> Diff:
    if by_step:
        _require_steps(before, after)

    def has_copies(change: Change) -> bool:
        return not by_step or bool(change.copies.before or change.copies.after)

    def change_in(direction: str) -> Change:
        old, new = ([r for r in own.arrays if r.direction == direction] for own in (before, after))
        return Change.between(old, new, by_step)

    total = Change.between(before.arrays, after.arrays, by_step)
    directions = (own for own in DIRECTIONS if own in before.totals or own in after.totals)
    totals = {own: change for own in directions if has_copies(change := change_in(own))}
    every_array = array_changes(
        before.arrays, after.arrays, before.skipped_searches or after.skipped_searches, by_step
    )
    arrays = list(filter(has_copies, every_array))
    obstacles = list(about_the_same_run(before, after))
    if limit and not limit.allows_incomplete:
        obstacles += about_missing_copies(before, after, by_step)
    return Diff(
        complete=before.complete and after.complete,
        before=_side(before),
        after=_side(after),
        total=total,
        totals=totals,
        arrays=arrays,
        findings=finding_changes(before, after, every_array),
        doubts=comparison_notes(before, after, by_step),
        warnings=_warnings(before, after),
        gate=evaluate_gate(limit, total, totals, arrays, obstacles) if limit else None,
        by_step=by_step,
    )
