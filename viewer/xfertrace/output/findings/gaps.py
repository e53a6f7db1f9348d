from xfertrace.analysis.findings.gaps import Allocations, HostCode
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration, percent
from xfertrace.text import counted

_OVERLAP: Advice = {
    Dialect.CUDA: (
        "Take turns between two pinned buffers: fill one while cudaMemcpyAsync moves the other."
    ),
    Dialect.OPENCL: (
        "Take turns between two mapped buffers: fill one while a non-blocking copy moves the other."
    ),
    Dialect.OPENACC: (
        "Add `async` to the updates, on pinned arrays, and `wait` once after the last."
    ),
    Dialect.TORCH: "Take turns between two pinned tensors, and copy with non_blocking=True.",
    None: (
        "Take turns between two pinned buffers: fill one while the other is copied asynchronously."
    ),
}
_KEEP: Advice = {
    Dialect.CUDA: "Call cudaMalloc once, outside the loop, or use cudaMallocAsync.",
    Dialect.OPENCL: "Create the buffers once, outside the loop.",
    Dialect.OPENACC: (
        "Map the arrays once, in a data region around the loop, and move them with `update`."
    ),
    None: "Allocate the device arrays once, and copy into them.",
}


def describe(finding: Finding[HostCode | Allocations]) -> Wording:
    gaps, arrays = finding.figures, arrays_named(finding.arrays)
    if isinstance(gaps, HostCode):
        why = "refills one staging buffer" if gaps.is_mostly_staging else "runs its own code"
        return Wording(
            f"Between copies of {arrays}, the link is idle {counted(gaps.gaps, 'time')} while the"
            f" host {why}: {duration(gaps.idle_ns)} idle, against {duration(gaps.busy_ns)} busy.",
            _OVERLAP,
            {"idle_ns": gaps.idle_ns, "busy_ns": gaps.busy_ns, "staged": gaps.staged},
        )
    problem = (
        f"The link is busy for only {percent(gaps.busy_ns, gaps.span_ns)} of the bursts that copy"
        f" {arrays}. Between the copies, device memory is allocated anew"
        f" {counted(gaps.allocations, 'time')}, which takes {duration(gaps.allocating_ns)} with its"
        " release"
    )
    if gaps.descriptors:
        problem += (
            f", and {gaps.descriptors:,} descriptors and pointers take"
            f" {duration(gaps.describing_ns)}"
        )
    idle_ns = gaps.span_ns - gaps.busy_ns
    return Wording(
        f"{problem}.",
        _KEEP,
        {"idle_ns": idle_ns, "busy_ns": gaps.busy_ns, "allocating_ns": gaps.allocating_ns},
    )
