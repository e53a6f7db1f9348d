"""Works out how each array changed, with notes on what differs and on how sure its match is."""

import itertools
from collections.abc import Iterator, Sequence

from xfertrace.model.report import ArrayRow
from xfertrace.output.diff.matching import (
    Match,
    base_name,
    calls,
    function_and_file,
    match_rows,
    plain_name,
)
from xfertrace.output.diff.model import ArrayChange, Change
from xfertrace.output.diff.unsearched import summed_where_unsearched


def _scope(row: ArrayRow) -> str:
    function, file = function_and_file(row)
    return f"{function} ({base_name(file)})" if function and file else function or base_name(file)


def _owners_caller(row: ArrayRow) -> str | None:
    """Returns the caller of the function that owns the variable. A helper's local may stand for a
    different array at each of its callers."""
    functions = (site.function for site in row.callers)
    owner = function_and_file(row)[0]
    return next((outer for inner, outer in itertools.pairwise(functions) if inner == owner), None)


def _differences(before: ArrayRow, after: ArrayRow) -> Iterator[str]:
    if _scope(before) != _scope(after) and _scope(before):
        yield f"was in {_scope(before)}"
    if before.device_name and before.device_name != after.device_name:
        yield f"was with {before.device_name}"
    if _scope(before) == _scope(after) and _owners_caller(before) != _owners_caller(after):
        yield f"was called from {_owners_caller(before) or '?'}"
    # If several arrays share this name, their calls may be all that tells them apart, so a change
    # of calls is worth a note.
    elif (before.distinction or after.distinction) and calls(before) != calls(after):
        yield "was copied by other calls"
    if before.host_memory and after.host_memory not in (None, before.host_memory):
        yield f"now {after.host_memory}"
    if {before.contiguous, after.contiguous} == {True, False}:
        yield f"now {after.layout}"
    if before.staging != after.staging and after.staging:
        yield f"now {after.staging}"
    elif before.staging and not after.staging_ns:
        yield f"no longer {before.staging}"


def _status(match: Match) -> str:
    if match.before and match.after:
        return "matched" if match.is_pair else "together"
    return "went" if match.before else "came"


def _notes(match: Match) -> list[str]:
    if match.is_pair:
        notes = [match.weak_evidence, *_differences(match.before[0], match.after[0])]
        return list(dict.fromkeys(filter(None, notes)))
    if match.before and match.after:
        summed = f"rows summed: {len(match.before)} before, {len(match.after)} after"
        reason = "the recorder had no time to name all their copies"
        return [summed, reason] if match.lacks_searches else [summed]
    return []


def _name(match: Match) -> str:
    first, *others = match.after or match.before
    if match.lacks_searches and len(set(map(plain_name, match.before + match.after))) > 1:
        return f"arrays copied in {first.sites[0]}" if first.sites else "arrays"
    if any(other.name != first.name for other in others) and first.named_by == "site":
        return f"unnamed in {scope}" if (scope := _scope(first)) else "unnamed"
    return first.name


def _weight(array: ArrayChange) -> tuple[bool, float]:
    """The sort key. Times differ in every run, so arrays whose bytes or copies changed
    come first."""
    return bool(array.bytes.change or array.copies.change), abs(array.time_ns.change)


def array_changes(
    before: Sequence[ArrayRow],
    after: Sequence[ArrayRow],
    skipped_searches: bool = False,
    by_step: bool = False,
) -> list[ArrayChange]:
    matches = match_rows(before, after)
    if skipped_searches:
        matches = summed_where_unsearched(list(matches))
    changes = [
        ArrayChange(
            **vars(Change.between(match.before, match.after, by_step)),
            name=_name(match),
            direction=(match.after or match.before)[0].direction,
            status=_status(match),
            notes=_notes(match),
            before=match.before,
            after=match.after,
        )
        for match in matches
    ]
    return sorted(changes, key=_weight, reverse=True)
