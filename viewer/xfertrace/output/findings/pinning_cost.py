from xfertrace.analysis.findings.pinning_cost import ENOUGH_FOR_STAGING, Fix, Pinning
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named, listed
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted, counted

_REUSE: Advice = {
    Dialect.CUDA: "Allocate one buffer with cudaMallocHost, and reuse it.",
    Dialect.TORCH: "Make one tensor with pin_memory=True, and fill it with copy_().",
    None: "Pin one buffer at the start, and reuse it.",
}
_LEAVE_PAGEABLE = "Leave it pageable, or stage it through a small pinned buffer that is reused."
_UNUSED = "Unless kernels read or write it directly, which is not measured, use ordinary memory."


def describe(finding: Finding[Pinning]) -> Wording:
    pinning = finding.figures
    where = listed(pinning.places) if pinning.places else "an unknown place"
    evidence: dict[str, object] = {"blocks": pinning.blocks, "pinning_ns": pinning.pinning_ns}
    if finding.fix is Fix.DO_NOT_PIN_UNUSED:
        problem = (
            f"No copy used {counted(pinning.unused, 'pinned block')} of"
            f" {size(pinning.unused_bytes)} from {where}. Pinning and unpinning that took"
            f" {duration(pinning.unused_cost_ns)}."
        )
        return Wording(problem, _UNUSED, evidence)
    arrays = f", for {arrays_named(finding.arrays)}," if finding.arrays.names else ""
    cost = (
        f"Pinning and unpinning {counted(pinning.blocks, 'block')} in {where}{arrays} took"
        f" {duration(pinning.pinning_ns)}"
    )
    if finding.fix is Fix.REUSE_ONE_BUFFER:
        problem = f"{cost}, though at most {size(pinning.peak)} was pinned at a time."
        return Wording(problem, _REUSE, evidence)
    if finding.fix is Fix.SHRINK_BUFFER:
        return Wording(
            f"{cost}. Its {size(pinning.peak)} serve only as a staging buffer.",
            "Stage the data in smaller pieces, with about"
            f" {size(ENOUGH_FOR_STAGING)} pinned in all.",
            evidence,
        )
    problem = f"{cost}, more than it took off their {copies_counted(pinning.copies)}."
    return Wording(problem, _LEAVE_PAGEABLE, evidence)
