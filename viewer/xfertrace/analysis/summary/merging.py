"""A job's findings, remarks, failures and post-mortems, from those of its processes.

A sentence's figures are one process's, so a merged one is quoted whole, and says whose it is.
"""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.analysis.summary.model import Part
from xfertrace.model.report import Failure, Finding, PostMortem
from xfertrace.output.units import duration
from xfertrace.trace.jobs import TraceFile

_MOST_POST_MORTEMS = 8
# A figure with its unit or noun, but no digit of a name or a line number.
_FIGURE = re.compile(r"(?<![\w:.])\d[\d,.]*( \w+)?")


def _ranks(files: Sequence[TraceFile]) -> list[int]:
    return sorted({file.rank for file in files if file.rank is not None})


class _Voices:
    """Speaks of ranks, unless that would not tell the processes apart."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._total = len(parts)
        self._ranks = Counter(part.file.rank for part in parts if part.file.rank is not None)

    def one(self, file: TraceFile) -> str:
        if file.rank is not None and self._ranks[file.rank] == 1:
            return f"rank {file.rank}"
        return f"process {file.pid or '?'}"

    def several(self, files: Sequence[TraceFile]) -> str:
        if len(files) == 1:
            return self.one(files[0])
        count, total, noun = len(files), self._total, "processes"
        if len(_ranks(files)) == count:
            total, noun = len(self._ranks), "ranks"
        return f"all {total:,} {noun}" if count == total else f"{count:,} of {total:,} {noun}"


@dataclass
class _Alike:
    """One finding of each of several processes, the largest first."""

    findings: dict[TraceFile, Finding]
    subjects: set[object]


def _with_ids(finding: Finding, ids: Sequence[int]) -> Finding:
    own = dict.fromkeys(ids[number - 1] for number in finding.array_ids)
    return dataclasses.replace(finding, array_ids=list(own))


def _alike(found: Sequence[tuple[TraceFile, Finding]]) -> list[_Alike]:
    """They have one fix, and an array or a place in common."""
    by_fix: dict[object, list[_Alike]] = defaultdict(list)
    for file, finding in sorted(found, key=lambda pair: -pair[1].saving_ns):
        subjects: set[object] = {*(finding.array_ids or finding.sites or [None])}
        # The causes of an array's slow copies, and so the fix, vary by chance.
        fix = None if finding.kind == "outliers" else finding.fix
        known = by_fix[finding.kind, fix, finding.evidence.get("pattern")]
        same = next((a for a in known if a.subjects & subjects and file not in a.findings), None)
        if same:
            same.findings[file] = finding
            same.subjects |= subjects
        else:
            known.append(_Alike({file: finding}, subjects))
    return [alike for known in by_fix.values() for alike in known]


def _merged(alike: _Alike, voices: _Voices) -> Finding:
    files, findings = list(alike.findings), list(alike.findings.values())
    worst, where = findings[0], voices.several(files)
    if len(files) == 1:
        problem = f"On {where}: {worst.problem}"
    else:
        most = f", which would save most ({duration(worst.saving_ns)})" * bool(worst.saving_ns)
        problem = f"On {where}. For {voices.one(files[0])}{most}: {worst.problem}"
    is_bound = any(finding.saving_basis == "at_most" for finding in findings)
    return dataclasses.replace(
        worst,
        array_ids=list(dict.fromkeys(i for finding in findings for i in finding.array_ids)),
        saving_ns=sum(finding.saving_ns for finding in findings),
        saving_basis="at_most" if is_bound else "estimated",
        message=f"{problem} {worst.fix}",
        problem=problem,
        sites=list(dict.fromkeys(site for finding in findings for site in finding.sites)),
        ranks=_ranks(files),
        worst_rank=files[0].rank,
    )


def merge_findings(parts: Sequence[Part], ids: Sequence[Sequence[int]]) -> list[Finding]:
    """`ids` are those of `JobArrays`."""
    if len(parts) == 1:
        file, ranks = parts[0].file, _ranks([parts[0].file])
        own = parts[0].summary.findings
        return [dataclasses.replace(f, ranks=ranks, worst_rank=file.rank) for f in own]
    found = [
        (part.file, _with_ids(finding, own_ids))
        for part, own_ids in zip(parts, ids, strict=True)
        for finding in part.summary.findings
    ]
    voices = _Voices(parts)
    merged = (_merged(alike, voices) for alike in _alike(found))
    return sorted(merged, key=lambda finding: -finding.saving_ns)


def merge_remarks(parts: Sequence[Part]) -> list[str]:
    if len(parts) == 1:
        return parts[0].summary.remarks
    alike: dict[str, dict[TraceFile, str]] = defaultdict(dict)
    for part in parts:
        for remark in part.summary.remarks:
            alike[_FIGURE.sub("", remark)].setdefault(part.file, remark)
    voices, merged = _Voices(parts), []
    for remarks in alike.values():
        file, remark = next(iter(remarks.items()))
        whose = f". For {voices.one(file)}" * (len(remarks) > 1)
        merged.append(f"On {voices.several(list(remarks))}{whose}: {remark}")
    return merged


def _by_first_failure(parts: Sequence[Part]) -> list[Part]:
    """The rank that failed first is usually why the others did."""

    def order(part: Part) -> tuple[bool, int]:
        time = part.summary.first_failure
        return time is None, (time or part.summary.end or 0) - (part.file.origin or 0)

    return sorted(parts, key=order)


def _times(count: int) -> str:
    return f", {count:,} times" if count > 1 else ""


def merge_failures(parts: Sequence[Part]) -> list[Failure]:
    alike: dict[str, dict[TraceFile, Failure]] = defaultdict(dict)
    for part in _by_first_failure(parts):
        for failure in part.summary.failures:
            alike[failure.message.removesuffix(f"{_times(failure.count)}.")][part.file] = failure
    voices, merged = _Voices(parts), []
    for text, own in alike.items():
        files, failures = list(own), list(own.values())
        count = sum(failure.count for failure in failures)
        where = f", on {voices.several(files)}" * (len(parts) > 1)
        merged.append(
            dataclasses.replace(
                failures[0],
                count=count,
                message=f"{text}{_times(count)}{where}.",
                suspects=list(dict.fromkeys(name for f in failures for name in f.suspects)),
                ranks=_ranks(files),
            )
        )
    return merged


def merge_post_mortems(parts: Sequence[Part], ending: str | None) -> list[PostMortem]:
    """`ending` is that of the program that `run` started, so it is used only for a job of one."""
    ending = ending if len(parts) == 1 else None
    return [
        dataclasses.replace(
            found, rank=part.file.rank, ending=found.ending and (ending or found.ending)
        )
        for part in _by_first_failure(parts)
        for found in part.summary.post_mortems
    ][:_MOST_POST_MORTEMS]
