"""Which findings went, came or stayed."""

from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.model.report import ArrayRow, Finding, Report
from xfertrace.output.diff.model import ArrayChange, FindingChange

_STATUSES = ("came", "went", "stayed")
# These depend only on which calls were made, so a run without device times can show them too.
_UNTIMED_KINDS = ("allocation", "redundant", "small_copies", "staging")
# Fixing one of these changes the copies, bytes, segments or host memory of its arrays.
_VISIBLE_KINDS = ("pageable", "small_copies", "strided")


@dataclass
class _FindingGroup:
    """Findings of one kind that share arrays. `arrays` holds indices into the diff's arrays."""

    kind: str
    arrays: list[int]
    before: list[Finding]
    after: list[Finding]

    def is_shared_with(self, other: "_FindingGroup") -> bool:
        has_none = not self.arrays and not other.arrays
        return self.kind == other.kind and (has_none or bool(set(self.arrays) & set(other.arrays)))


class _RowIndices:
    """Maps the rows of one report to their indices among the diff's arrays."""

    def __init__(self, arrays: Sequence[ArrayChange], side: str) -> None:
        self._by_id = {
            row.id: index for index, array in enumerate(arrays) for row in getattr(array, side)
        }

    def of(self, findings: Sequence[Finding]) -> list[int]:
        return [self._by_id[number] for finding in findings for number in finding.array_ids]


def _names(indices: Sequence[int], arrays: Sequence[ArrayChange]) -> list[str]:
    return list(dict.fromkeys(arrays[index].name for index in indices))


def _groups(
    before: Report, after: Report, in_before: _RowIndices, in_after: _RowIndices
) -> list[_FindingGroup]:
    groups = [_FindingGroup(f.kind, in_before.of([f]), [f], []) for f in before.findings]
    for finding in after.findings:
        own = _FindingGroup(finding.kind, in_after.of([finding]), [], [finding])
        for other in [s for s in groups if s.before and s.is_shared_with(own)]:
            groups.remove(other)
            own.before += other.before
            own.after += other.after
            own.arrays += other.arrays
        groups.append(own)
    return groups


def _lacks_device_times(report: Report) -> bool:
    return all(row.device_ns is None for row in report.arrays) and not any(
        row.time_basis == "measured" for row in report.arrays
    )


def _why_undetectable(kind: str, finder: Report, other: Report, label: str) -> str | None:
    """Returns a reason why the run `other` might not show a finding that `finder` has, even if the
    program had not changed."""
    if not other.complete:
        return f"{label} is incomplete"
    hashes = [any(process.hashes for process in r.processes) for r in (finder, other)]
    if kind == "redundant" and hashes[0] != hashes[1]:
        return f"{label} ran {'with' if hashes[1] else 'without'} --hash"
    sampled = [any(process.fingerprints for process in r.processes) for r in (finder, other)]
    if kind == "redundant" and sampled[0] and not (sampled[1] or hashes[1]):
        return f"{label} has no fingerprints"
    is_untimed = other.arrays and _lacks_device_times(other) and not _lacks_device_times(finder)
    return f"{label} has no device times" if is_untimed and kind not in _UNTIMED_KINDS else None


def _copy_pattern(rows: Sequence[ArrayRow]) -> list[tuple[int, int, int, str]]:
    return sorted((row.copies, row.bytes, row.segments or 0, row.host_memory or "") for row in rows)


def _why_only_share_changed(group: _FindingGroup, arrays: Sequence[ArrayChange]) -> str | None:
    """Returns a note if the finding came or went although its arrays are copied as before. A
    finding is shown only above some share of the run's time, so fixing another problem can make it
    appear."""
    own = [arrays[index] for index in set(group.arrays)]
    is_same = own and all(
        _copy_pattern(array.before) == _copy_pattern(array.after) for array in own
    )
    if is_same and group.kind in _VISIBLE_KINDS:
        return "Its arrays are copied as before, and only their share of the time differs"
    return None


def finding_changes(
    before: Report, after: Report, arrays: Sequence[ArrayChange]
) -> list[FindingChange]:
    changes = []
    in_before, in_after = _RowIndices(arrays, "before"), _RowIndices(arrays, "after")
    for group in _groups(before, after, in_before, in_after):
        if group.before and group.after:
            status, doubt = "stayed", None
        elif group.before:
            status, doubt = "went", _why_undetectable(group.kind, before, after, "AFTER")
        else:
            status, doubt = "came", _why_undetectable(group.kind, after, before, "BEFORE")
        earlier, later = in_before.of(group.before), in_after.of(group.after)
        shared = set(earlier) & set(later)
        is_kept = status == "stayed"
        changes.append(
            FindingChange(
                kind=group.kind,
                status=status,
                arrays=_names(later or earlier, arrays),
                left=_names([p for p in earlier if is_kept and p not in shared], arrays),
                joined=_names([p for p in later if is_kept and p not in shared], arrays),
                doubt=None if is_kept else doubt or _why_only_share_changed(group, arrays),
                before=group.before,
                after=group.after,
            )
        )
    return sorted(changes, key=lambda change: _STATUSES.index(change.status))
