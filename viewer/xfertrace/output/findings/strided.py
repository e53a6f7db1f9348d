from xfertrace.analysis.findings.strided import Fix, NarrowRows, StridedLoop
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named, choose
from xfertrace.output.units import rate, size, three_figures
from xfertrace.text import counted

_FLATTEN = "The rows touch, so use a plain 1D copy."
_PACK = (
    "Keep that data in a contiguous buffer of its own on the host, copy it whole, and let a kernel"
    " scatter or gather it."
)
_ONE_CALL: Advice = {
    Dialect.CUDA: "Replace the loop by one cudaMemcpy2D with those pitches.",
    Dialect.OPENCL: (
        "Replace the loop by one clEnqueueWriteBufferRect or clEnqueueReadBufferRect with those"
        " pitches."
    ),
    Dialect.OPENACC: (
        "Pack the section into a contiguous array, update that once, and unpack it in a parallel"
        " loop."
    ),
    Dialect.OPENMP: (
        "Pack the section into a contiguous array, move that with one `target update`, and unpack"
        " it in a `target` region."
    ),
    None: "Copy the whole slice at once.",
}
_GATHER = "If the pieces are separate allocations, keep them in one buffer, and copy that once."


def describe(finding: Finding[NarrowRows | StridedLoop]) -> Wording:
    shape, arrays = finding.figures, arrays_named(finding.arrays)
    if isinstance(shape, StridedLoop):
        advice = choose(_ONE_CALL, finding.dialect)
        if not shape.is_one_block and finding.dialect not in (Dialect.OPENACC, Dialect.OPENMP):
            advice = f"{_GATHER} If they are rows of one, {advice[0].lower()}{advice[1:]}"
        return Wording(
            f"A loop copies {arrays} in pieces of {shape.width:,} B, {shape.host_step:,} B apart on"
            f" the host and {shape.device_step:,} B on the device. That adds"
            f" {counted(shape.copies, 'call')}.",
            advice,
            {"row_bytes": shape.width, "pitch": shape.host_step},
        )
    reached = f"{rate(shape.bytes, shape.time_ns)} GB/s"
    if shape.plain_rate:
        reached += f", against {three_figures(shape.plain_rate)} GB/s for contiguous data"
    return Wording(
        f"Copies of {arrays} have narrow rows: {shape.rows:,} of {size(shape.width)},"
        f" {size(shape.pitch)} apart. They reach {reached}.",
        _FLATTEN if finding.fix is Fix.COPY_AS_1D else _PACK,
        {"row_bytes": shape.width, "pitch": shape.pitch},
    )
