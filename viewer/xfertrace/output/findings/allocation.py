from xfertrace.analysis.findings.allocation import Allocations, Fix
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named, listed
from xfertrace.output.units import duration, size
from xfertrace.text import counted

_ONCE: Advice = {
    Dialect.CUDA: (
        "Allocate the buffers once, outside the loop, and keep them. Each cudaFree also waits for"
        " the whole device."
    ),
    Dialect.OPENCL: "Create the buffers once, outside the loop, and keep them.",
    Dialect.OPENACC: (
        "Map the arrays once, in a data region around the loop, and move them with `update`."
    ),
    Dialect.OPENMP: (
        "Map the arrays once, in a `target data` region around the loop, and move them with"
        " `target update`."
    ),
    None: "Allocate the device arrays once, outside the loop, and copy into them.",
}
_KEEP_THE_POOL: Advice = {
    Dialect.TORCH: "Do not call empty_cache() in the loop, as the next step needs the memory.",
    Dialect.CUPY: "Do not call free_all_blocks() in the loop, as the next step needs the memory.",
    None: (
        "Keep the buffers, or raise the memory pool's release threshold, so that it keeps what is"
        " freed."
    ),
}


def describe(finding: Finding[Allocations]) -> Wording:
    made = finding.figures
    arrays = f" for {arrays_named(finding.arrays)}" if finding.arrays.names else ""
    where = f", in {listed(made.places)}" if made.places else ""
    problem = (
        f"Device memory{arrays} is freed and allocated again {counted(made.again, 'time')}{where}."
        f" That is {size(made.bytes)} in all, and those calls take {duration(made.stake_ns)}."
    )
    if made.descriptors:
        problem += f" The new mappings also need {counted(made.descriptors, 'descriptor')} sent."
    return Wording(
        problem,
        _ONCE if finding.fix is Fix.ALLOCATE_ONCE else _KEEP_THE_POOL,
        {"allocations": made.again, "allocating_ns": made.stake_ns},
    )
