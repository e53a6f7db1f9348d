from xfertrace.analysis.findings.no_overlap import Turns
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration
from xfertrace.text import counted

_TWO_STREAMS: Advice = {
    Dialect.CUDA: (
        "If the steps are independent, alternate them between two streams with two sets of buffers,"
        " so that one's cudaMemcpyAsync runs beside the other's kernels. Use pinned memory."
    ),
    Dialect.OPENCL: (
        "If the steps are independent, alternate them between two queues, with non-blocking copies,"
        " mapped host buffers and two sets of buffers."
    ),
    Dialect.OPENACC: (
        "If the steps are independent, alternate them between async(1) and async(2), with pinned"
        " arrays."
    ),
    Dialect.OPENMP: (
        "If the steps are independent, add `nowait` to their directives, order each step's own with"
        " `depend`, and pin the arrays. GCC's runtime does not overlap them even then."
    ),
    Dialect.TORCH: (
        "Send the next batch on a second torch.cuda.Stream, from pinned memory with"
        " non_blocking=True, while this one is computed."
    ),
    None: (
        "If the steps are independent, copy the next one's data from pinned memory on a second"
        " stream while this one is computed."
    ),
}
_FOR_DOWNLOAD = (
    "Copy each result into a pinned tensor on a second torch.cuda.Stream, with non_blocking=True,"
    " while the next one is computed."
)


def describe(finding: Finding[Turns]) -> Wording:
    turns = finding.figures
    copying, kernels, overlap = turns.copying_ns, turns.computing_ns, turns.overlapped_ns
    overlapping = f"which overlap for {duration(overlap)}" if overlap else "with no overlap"
    return Wording(
        f"Copies of {arrays_named(finding.arrays)} take turns with kernels"
        f" {counted(turns.turns, 'time')}: {duration(copying)} of copying and {duration(kernels)}"
        f" of kernels, {overlapping}.",
        _FOR_DOWNLOAD if finding.is_download and finding.dialect is Dialect.TORCH else _TWO_STREAMS,
        {"copying_ns": copying, "kernel_ns": kernels, "overlap_ns": overlap},
    )
