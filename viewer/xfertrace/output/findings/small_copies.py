from xfertrace.analysis.findings.small_copies import Fix, SmallCopies
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import ALSO_OTHER_CODE, Advice, Wording, arrays_named, choose
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted

_MERGE = "Copy each adjacent run with one call."
_BATCH: Advice = {
    Dialect.CUDA: "Gather them in one buffer on the host, and copy that once.",
    Dialect.OPENCL: "Pack them into one buffer, with sub-buffers or offsets for the kernels.",
    Dialect.OPENACC: "Keep them in one array or derived type, and update that at once.",
    Dialect.OPENMP: "Keep them in one array or struct, and move that with one `target update`.",
    Dialect.TORCH: "Join them with torch.stack or torch.cat, and copy once.",
    None: "Pack them into one array, and copy once.",
}
_BATCH_DOWNLOADS: Advice = {
    Dialect.TORCH: (
        "Download them together, and take the values apart on the host: call .cpu() or .tolist()"
        " once, after torch.stack if they are separate tensors."
    ),
    None: "Keep them in one array on the device, download that once, and split it on the host.",
}
_BATCH_BOTH = "Pack the uploads into one array and the downloads into another, and copy each once."
_DEFER: Advice = {
    Dialect.CUDA: "Pass the values as kernel arguments, or send those of many steps at once.",
    None: "Make the values on the device, or send those of many steps at once.",
}


def describe(finding: Finding[SmallCopies]) -> Wording:
    small = finding.figures
    average = (
        f"{copies_counted(small.copies)} of {arrays_named(finding.arrays)} average"
        f" {size(small.bytes // small.copies)}, and {duration(small.time_ns / small.copies)} each."
    )
    evidence: dict[str, object] = {"adjacent": small.adjacent, "batchable": small.scattered}
    if finding.fix is Fix.KEEP_ON_DEVICE:
        defer = choose(_DEFER, finding.dialect)
        return Wording(
            f"{average} Other work lies between them.", f"{defer} {ALSO_OTHER_CODE}", evidence
        )
    counts = {
        "begin where the one before ended, on both sides": small.adjacent,
        "follow another with no kernel between, and could be batched": small.scattered,
    }
    joinable = "; ".join(f"{count:,} {text}" for text, count in counts.items() if count)
    batch: Advice = _BATCH_DOWNLOADS if finding.is_download else _BATCH
    batch = _BATCH_BOTH if small.goes_both_ways else batch
    advice = _MERGE if finding.fix is Fix.MERGE_ADJACENT else batch
    return Wording(f"{average} {joinable}.", advice, evidence)
