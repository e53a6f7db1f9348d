from xfertrace.analysis.findings.gaps import HostCode
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration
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
    Dialect.OPENMP: (
        "Add `nowait` to each `target update`, on pinned arrays, and put one `taskwait` after the"
        " last. GCC's runtime does not overlap them even then."
    ),
    Dialect.TORCH: "Take turns between two pinned tensors, and copy with non_blocking=True.",
    None: (
        "Take turns between two pinned buffers: fill one while the other is copied asynchronously."
    ),
}


def describe(finding: Finding[HostCode]) -> Wording:
    gaps, arrays = finding.figures, arrays_named(finding.arrays)
    why = "refills one staging buffer" if gaps.is_mostly_staging else "runs its own code"
    return Wording(
        f"Between copies of {arrays}, the link is idle {counted(gaps.gaps, 'time')} while the"
        f" host {why}: {duration(gaps.idle_ns)} idle, against {duration(gaps.busy_ns)} busy.",
        _OVERLAP,
        {"idle_ns": gaps.idle_ns, "busy_ns": gaps.busy_ns, "staged": gaps.staged},
    )
