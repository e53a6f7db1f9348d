"""A job's findings, notes, failures and post-mortems, from those of its processes."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xfertrace.analysis.summary.model import Part
from xfertrace.model.failures import Failure, PostMortem
from xfertrace.model.findings import Finding, Note, leading, rank_of
from xfertrace.trace.jobs import TraceFile

_MOST_POST_MORTEMS = 8

_T = TypeVar("_T")


@dataclass(frozen=True)
class Merged(Generic[_T]):
    """The same finding, note or failure, in one or more processes."""

    # It has the figures of the first process, and the saving or the count of them all.
    value: _T
    by_file: dict[TraceFile, _T]


@dataclass
class _Cluster:
    """Findings of different processes, the largest first, and the arrays or sites of them all."""

    findings: dict[TraceFile, Finding[Any]]
    subjects: set[object]


def _with_ids(finding: Finding[Any], ids: Sequence[int]) -> Finding[Any]:
    own = dict.fromkeys(ids[number - 1] for number in finding.array_ids)
    return dataclasses.replace(finding, array_ids=list(own))


def _clusters(found: Sequence[tuple[TraceFile, Finding[Any]]]) -> list[_Cluster]:
    """Findings belong together if they have the same fix, and an array or a site in common."""
    by_fix: dict[Hashable, list[_Cluster]] = defaultdict(list)
    for file, finding in sorted(found, key=lambda pair: -pair[1].saving_ns):
        subjects: set[object] = {*(finding.array_ids or finding.sites or [None])}
        known = by_fix[finding.figures.kind, finding.fix, finding.dialect]
        same = next((c for c in known if c.subjects & subjects and file not in c.findings), None)
        if same:
            same.findings[file] = finding
            same.subjects |= subjects
        else:
            known.append(_Cluster({file: finding}, subjects))
    return [cluster for known in by_fix.values() for cluster in known]


def _sum_of_findings(findings: Sequence[Finding[Any]]) -> Finding[Any]:
    return dataclasses.replace(
        findings[0],
        array_ids=list(dict.fromkeys(i for finding in findings for i in finding.array_ids)),
        sites=list(dict.fromkeys(site for finding in findings for site in finding.sites)),
        saving_ns=sum(finding.saving_ns for finding in findings),
        is_upper_bound=any(finding.is_upper_bound for finding in findings),
        is_rough=any(finding.is_rough for finding in findings),
    )


def merge_findings(
    parts: Sequence[Part], ids: Sequence[Sequence[int]]
) -> list[Merged[Finding[Any]]]:
    """`ids` has, for each part, the job's id of each of its arrays."""
    if len(parts) == 1:
        return [Merged(own, {parts[0].file: own}) for own in parts[0].summary.findings]
    found = [
        (part.file, _with_ids(finding, own_ids))
        for part, own_ids in zip(parts, ids, strict=True)
        for finding in part.summary.findings
    ]
    merged = (
        Merged(_sum_of_findings([*c.findings.values()]), c.findings) for c in _clusters(found)
    )
    return sorted(merged, key=lambda finding: rank_of(finding.value))


def merge_notes(parts: Sequence[Part]) -> list[Merged[Note[Any]]]:
    """Notes are the same if they are of one kind, and about the same leading arrays."""
    by_key: dict[Hashable, dict[TraceFile, Note[Any]]] = defaultdict(dict)
    for part in parts:
        for note in part.summary.notes:
            key = type(note.figures), note.arrays.place, leading(note.arrays.names)
            by_key[key].setdefault(part.file, note)
    return [Merged(next(iter(notes.values())), notes) for notes in by_key.values()]


def _by_first_failure(parts: Sequence[Part]) -> list[Part]:
    """The rank that failed first is usually why the others did."""

    def order(part: Part) -> tuple[bool, int]:
        time = part.summary.first_failure
        return time is None, (time or part.summary.end or 0) - (part.file.origin or 0)

    return sorted(parts, key=order)


def _sum_of_failures(failures: Sequence[Failure]) -> Failure:
    return dataclasses.replace(
        failures[0],
        count=sum(failure.count for failure in failures),
        suspects=list(dict.fromkeys(name for failure in failures for name in failure.suspects)),
    )


def _key_of(failure: Failure) -> Hashable:
    """An uneven decomposition gives each rank a block of a slightly different size, so the sizes
    of a misuse need to agree only to three significant figures."""
    misuse = failure.misuse
    block = misuse and (misuse.need, misuse.place, float(f"{misuse.bytes:.3g}"))
    return failure.call, failure.error, failure.place, block


def merge_failures(parts: Sequence[Part]) -> list[Merged[Failure]]:
    by_key: dict[Hashable, dict[TraceFile, Failure]] = defaultdict(dict)
    for part in _by_first_failure(parts):
        for failure in part.summary.failures:
            by_key[_key_of(failure)][part.file] = failure
    return [Merged(_sum_of_failures([*own.values()]), own) for own in by_key.values()]


def merge_post_mortems(parts: Sequence[Part]) -> list[PostMortem]:
    found = [own for part in _by_first_failure(parts) for own in part.summary.post_mortems]
    return found[:_MOST_POST_MORTEMS]
