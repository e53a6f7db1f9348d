from xfertrace.analysis.findings.small_copies import Fix, SmallCopies
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted

_MERGE = "Copy each adjacent run with one call."
_BATCH: Advice = {
    Dialect.CUDA: "Pack them into one buffer, or send them with one cudaMemcpyBatchAsync.",
    Dialect.OPENCL: "Pack them into one buffer, with sub-buffers or offsets for the kernels.",
    Dialect.OPENACC: "Keep them in one array or derived type, and update that at once.",
    Dialect.TORCH: "Join them with torch.stack or torch.cat, and copy once.",
    None: "Pack them into one array, and copy once.",
}
_DEFER: Advice = {
    Dialect.CUDA: (
        "Pass small inputs as kernel arguments, and collect small results on the device to read"
        " once."
    ),
    Dialect.TORCH: (
        "Keep the values in a tensor on the device, and read or send them once for many steps."
    ),
    None: "Keep the values on the device, and read or send them once for many steps.",
}


def describe(finding: Finding[SmallCopies]) -> Wording:
    small = finding.figures
    average = (
        f"{copies_counted(small.copies)} of {arrays_named(finding.arrays)} average"
        f" {size(small.bytes // small.copies)}, and {duration(small.time_ns / small.copies)} each."
    )
    evidence: dict[str, object] = {"adjacent": small.adjacent, "batchable": small.scattered}
    if finding.fix is Fix.KEEP_ON_DEVICE:
        return Wording(f"{average} Other work lies between them.", _DEFER, evidence)
    counts = {
        "begin where the one before ended, on both sides": small.adjacent,
        "follow another with no kernel between, and could be batched": small.scattered,
    }
    joinable = "; ".join(f"{count:,} {text}" for text, count in counts.items() if count)
    advice = _MERGE if finding.fix is Fix.MERGE_ADJACENT else _BATCH
    return Wording(f"{average} {joinable}.", advice, evidence)
