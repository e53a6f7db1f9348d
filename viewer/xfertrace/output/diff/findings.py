"""Which findings went, came or stayed."""

from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.model.report import ArrayRow, Finding, Report
from xfertrace.output.diff.model import ArrayChange, FindingChange

_STATUSES = ("came", "went", "stayed")
# The others rest on what was called, whatever it took.
_UNTIMED_KINDS = ("redundant", "small_copies")
# A fix of one of these shows in the rows of its arrays.
_VISIBLE_KINDS = ("pageable", "small_copies", "strided")


@dataclass
class _Subject:
    """Findings of one kind that share arrays. Those are given by their place in the diff."""

    kind: str
    arrays: list[int]
    before: list[Finding]
    after: list[Finding]

    def is_shared_with(self, other: "_Subject") -> bool:
        has_none = not self.arrays and not other.arrays
        return self.kind == other.kind and (has_none or bool(set(self.arrays) & set(other.arrays)))


class _Places:
    """Where in the diff each row of one side is."""

    def __init__(self, arrays: Sequence[ArrayChange], side: str) -> None:
        self._by_id = {
            row.id: place for place, array in enumerate(arrays) for row in getattr(array, side)
        }

    def of(self, findings: Sequence[Finding]) -> list[int]:
        return [self._by_id[number] for finding in findings for number in finding.array_ids]


def _names(places: Sequence[int], arrays: Sequence[ArrayChange]) -> list[str]:
    return list(dict.fromkeys(arrays[place].name for place in places))


def _subjects(
    before: Report, after: Report, in_before: _Places, in_after: _Places
) -> list[_Subject]:
    subjects = [_Subject(f.kind, in_before.of([f]), [f], []) for f in before.findings]
    for finding in after.findings:
        own = _Subject(finding.kind, in_after.of([finding]), [], [finding])
        for other in [s for s in subjects if s.before and s.is_shared_with(own)]:
            subjects.remove(other)
            own.before += other.before
            own.after += other.after
            own.arrays += other.arrays
        subjects.append(own)
    return subjects


def _lacks_device_times(report: Report) -> bool:
    return all(row.device_ns is None for row in report.arrays) and not any(
        row.time_basis == "measured" for row in report.arrays
    )


def _blindness(kind: str, finder: Report, other: Report, label: str) -> str | None:
    """Why `other` could lack a finding that `finder` has."""
    if not other.complete:
        return f"{label} is incomplete"
    hashes = [any(process.hashes for process in r.processes) for r in (finder, other)]
    if kind == "redundant" and hashes[0] != hashes[1]:
        return f"{label} ran {'with' if hashes[1] else 'without'} --hash"
    is_untimed = other.arrays and _lacks_device_times(other) and not _lacks_device_times(finder)
    return f"{label} has no device times" if is_untimed and kind not in _UNTIMED_KINDS else None


def _manner(rows: Sequence[ArrayRow]) -> list[tuple[int, int, int, str]]:
    return sorted((row.copies, row.bytes, row.segments, row.host_memory or "") for row in rows)


def _sameness(subject: _Subject, arrays: Sequence[ArrayChange]) -> str | None:
    """A finding needs a share of the run, so the fix of another one can bring it out."""
    own = [arrays[place] for place in set(subject.arrays)]
    is_same = own and all(_manner(array.before) == _manner(array.after) for array in own)
    if is_same and subject.kind in _VISIBLE_KINDS:
        return "Its arrays are copied as before, and only their share of the time differs"
    return None


def finding_changes(
    before: Report, after: Report, arrays: Sequence[ArrayChange]
) -> list[FindingChange]:
    changes = []
    in_before, in_after = _Places(arrays, "before"), _Places(arrays, "after")
    for subject in _subjects(before, after, in_before, in_after):
        if subject.before and subject.after:
            status, doubt = "stayed", None
        elif subject.before:
            status, doubt = "went", _blindness(subject.kind, before, after, "AFTER")
        else:
            status, doubt = "came", _blindness(subject.kind, after, before, "BEFORE")
        earlier, later = in_before.of(subject.before), in_after.of(subject.after)
        shared = set(earlier) & set(later)
        is_kept = status == "stayed"
        changes.append(
            FindingChange(
                kind=subject.kind,
                status=status,
                arrays=_names(later or earlier, arrays),
                left=_names([p for p in earlier if is_kept and p not in shared], arrays),
                joined=_names([p for p in later if is_kept and p not in shared], arrays),
                doubt=None if is_kept else doubt or _sameness(subject, arrays),
                before=subject.before,
                after=subject.after,
            )
        )
    return sorted(changes, key=lambda change: _STATUSES.index(change.status))
