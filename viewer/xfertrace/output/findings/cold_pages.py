from xfertrace.analysis.findings.cold_pages import Fix, PageFaults
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.pageable import if_registered
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration
from xfertrace.text import copies_counted, counted

_FOR_DOWNLOAD: Advice = {
    Dialect.TORCH: (
        "Make the host tensor once, with pin_memory=True, and fill it with copy_(). A call of"
        " .cpu() allocates a new one each time."
    ),
    Dialect.CUPY: (
        "Make the host array once with cupyx.empty_pinned, and pass it as `out` to .get()."
    ),
    Dialect.NUMBA: "Make the host array once with cuda.pinned_array, and pass it to copy_to_host.",
    Dialect.JAX: "Download fewer bytes, or less often: JAX allocates a new array for each.",
    None: "Allocate the host buffer once, and reuse it.",
}
_FOR_UPLOAD = "Allocate the host array once, and produce each step's data in it."
_READ_AHEAD = (
    "Read ahead of the copy, with madvise(MADV_POPULATE_READ) on another thread, or read the file"
    " into a pinned buffer."
)


def describe(finding: Finding[PageFaults]) -> Wording:
    cold, is_file = finding.figures, finding.fix is Fix.READ_AHEAD
    memory = "a mapped file or swap" if is_file else "fresh memory"
    if cold.major_faults:
        memory += f", {cold.major_faults:,} of them from disk"
    time = duration(cold.time_ns)
    if cold.warm_ns is not None:
        time += f", against about {duration(cold.warm_ns)} with the pages in place"
    also = f" {if_registered(cold.registering)}" if cold.registering else ""
    return Wording(
        f"{copies_counted(cold.copies)} of {arrays_named(finding.arrays)} met"
        f" {counted(cold.faults, 'page fault')} in {memory}. They took {time}.{also}",
        _READ_AHEAD if is_file else _FOR_DOWNLOAD if finding.is_download else _FOR_UPLOAD,
        {"faults": cold.faults, "major_faults": cold.major_faults},
    )
