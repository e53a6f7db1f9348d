"""The report's findings, remarks, failures, post-mortems and overhead, with their sentences."""

import importlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from xfertrace.analysis.overhead import Estimate, Remedy
from xfertrace.analysis.summary.merging import Merged
from xfertrace.model import report
from xfertrace.model.failures import Failure, FullDevice, KernelFault, Need, PostMortem
from xfertrace.model.findings import Figures, Finding, Note
from xfertrace.output.findings.wording import Wording, choose
from xfertrace.output.units import duration, percent, size
from xfertrace.trace.jobs import TraceFile

_MOST_SUSPECTS = 5
_PACED = (
    "The thread also sleeps for much of this time, as it would for a data loader or a timer, so a"
    " faster copy may only make it sleep longer."
)
_MISUSES = {
    Need.REGISTERED: "a block of {} that was registered in {}, and must be unregistered first",
    Need.PINNED: "a block of {} that was pinned in {}, and must be freed by the GPU API alone",
    Need.IN_FLIGHT: "memory that the copy of {} in {} was still using",
    Need.MAYBE_IN_FLIGHT: "memory that the copy of {} in {} may still have been using",
}
_REMEDIES = {
    Remedy.SAMPLED_TIMING: "--timing sampled",
    Remedy.HOST_TIMING: "--timing host",
    Remedy.NO_HASHES: "dropping --hash",
    Remedy.NO_NOTIFY: "dropping --notify",
    Remedy.NO_FINGERPRINTS: "--no-fingerprint",
}


def _ranks(files: Collection[TraceFile]) -> list[int]:
    return sorted({file.rank for file in files if file.rank is not None})


class ProcessNames:
    """Calls a job's processes by their ranks, unless that would not tell them apart."""

    def __init__(self, files: Sequence[TraceFile]) -> None:
        self.count = len(files)
        self._ranks = Counter(file.rank for file in files if file.rank is not None)

    def first(self, files: Collection[TraceFile]) -> str:
        file = next(iter(files))
        if file.rank is not None and self._ranks[file.rank] == 1:
            return f"rank {file.rank}"
        return f"process {file.pid or '?'}"

    def all(self, files: Collection[TraceFile]) -> str:
        if len(files) == 1:
            return self.first(files)
        count, total, noun = len(files), self.count, "processes"
        if len(_ranks(files)) == count:
            total, noun = len(self._ranks), "ranks"
        return f"all {total:,} {noun}" if count == total else f"{count:,} of {total:,} {noun}"

    def attributed(self, sentence: str, files: Collection[TraceFile], why: str = "") -> str:
        """Says where a sentence holds, and that its figures are those of the first file."""
        if self.count == 1:
            return sentence
        whose = f". For {self.first(files)}{why}" if len(files) > 1 else ""
        return f"On {self.all(files)}{whose}: {sentence}"


def _module_for(figures: Figures) -> Any:
    return importlib.import_module(f"xfertrace.output.findings.{figures.kind}")


def finding(merged: Merged[Finding[Any]], processes: ProcessNames) -> report.Finding:
    found, (worst_file, worst) = merged.value, next(iter(merged.by_file.items()))
    wording: Wording = _module_for(worst.figures).describe(worst)
    why = f", which would save most ({duration(worst.saving_ns)})" if worst.saving_ns else ""
    problem = processes.attributed(wording.problem, merged.by_file, why)
    fix = choose(wording.advice, found.dialect)
    if worst.library and worst.saving_ns:
        fix = (
            f"These copies are made {worst.library}. Call that less often, or look for an option"
            f" that avoids them. For its authors: {fix}"
        )
    if other := worst.alternative:
        advice = choose(_module_for(other.figures).describe(other).advice, other.dialect)
        fix += (
            f" If the copies must stay, do this instead, which saves about"
            f" {duration(other.saving_ns)}: {advice}"
        )
    if worst.is_paced:
        fix += f" {_PACED}"
    return report.Finding(
        kind=found.figures.kind,
        array_ids=found.array_ids,
        saving_ns=found.saving_ns,
        saving_basis="at_most" if found.is_upper_bound else "estimated",
        message=f"{problem} {fix}",
        problem=problem,
        fix=fix,
        sites=found.sites,
        evidence=wording.evidence,
        ranks=_ranks(merged.by_file),
        worst_rank=worst_file.rank,
        is_rough=found.is_rough,
        changed_line=None if worst.library else wording.changed_line,
    )


def remark(merged: Merged[Note[Any]], processes: ProcessNames) -> str:
    sentence = _module_for(merged.value.figures).describe_note(merged.value)
    return processes.attributed(sentence, merged.by_file)


def _at(text: str, place: str | None) -> str:
    return f"{text} in {place}" if place else text


def failure(merged: Merged[Failure], processes: ProcessNames) -> report.Failure:
    found = merged.value
    if misuse := found.misuse:
        what = _MISUSES[misuse.need].format(size(misuse.bytes), misuse.place or "an unknown place")
        text = f"{_at(found.call, found.place)} was given {what}"
    else:
        text = _at(f"{found.call} failed with {found.error}", found.place)
    if found.count > 1:
        text += f", {found.count:,} times"
    if processes.count > 1:
        text += f", on {processes.all(merged.by_file)}"
    ranks = _ranks(merged.by_file)
    return report.Failure(
        found.call, found.error, found.count, found.sites, f"{text}.", found.suspects, ranks
    )


def suspects_listed(suspects: Sequence[str]) -> str:
    return ", ".join(suspects[:_MOST_SUSPECTS]) + (", ..." if suspects[_MOST_SUSPECTS:] else "")


def _cause(cause: FullDevice | KernelFault, suspects: Sequence[str]) -> str:
    if isinstance(cause, FullDevice):
        leak = f", and what {cause.leak} allocates is never released" if cause.leak else ""
        return (
            f"The device is full: {size(cause.device.live_bytes)} of its"
            f" {size(cause.device.memory_bytes or 0)} is allocated{leak}."
        )
    which = "The kernel" if len(suspects) == 1 else "One of the kernels"
    also = " The device is also nearly full." if cause.is_device_nearly_full else ""
    return (
        f"{which} {suspects_listed(suspects)} probably faulted: no wait had succeeded since its"
        f" launch, and such an error shows only at a later call.{also}"
    )


def post_mortem(found: PostMortem, ending: str | None) -> report.PostMortem:
    """`ending` says how the process died, if that is known."""
    return report.PostMortem(
        pid=found.pid,
        ending=None if found.has_exited else ending or "is still running, or ended without exit()",
        first_error=found.first_error,
        cause=_cause(found.cause, found.suspects) if found.cause else None,
        suspects=found.suspects,
        unfinished_calls=[_at(*call) for call in found.unfinished_calls],
        live=found.live,
        devices=found.devices,
        rank=found.rank,
    )


def _advice(estimate: Estimate) -> str:
    cost = (
        f"The tracer itself took about {duration(estimate.time_ns)},"
        f" {percent(estimate.time_ns, estimate.run_ns)} of the run. Savings leave that out."
    )
    remedies = "; ".join(
        f"{_REMEDIES[remedy]} would take off about {share:.0%}"
        for remedy, share in estimate.remedies.items()
    )
    return f"{cost} Of that, {remedies}." if remedies else cost


def overhead(estimate: Estimate) -> report.Overhead:
    return report.Overhead(
        time_ns=estimate.time_ns,
        time_basis="estimated",
        share=estimate.time_ns / estimate.run_ns if estimate.run_ns else None,
        calls=estimate.calls,
        advice=_advice(estimate) if estimate.is_large else None,
    )
