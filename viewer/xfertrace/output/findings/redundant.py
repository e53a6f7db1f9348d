from xfertrace.analysis.findings.contents import Pattern
from xfertrace.analysis.findings.redundant import Contents, Repeats
from xfertrace.model.findings import Dialect, Finding, Note
from xfertrace.output.findings import changed_lines
from xfertrace.output.findings.wording import (
    ALSO_OTHER_CODE,
    Advice,
    Wording,
    arrays_named,
    listed,
)
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted

_FILL: Advice = {
    Dialect.CUDA: "Clear the device's buffer with cudaMemsetAsync.",
    Dialect.OPENCL: "Clear the device's buffer with clEnqueueFillBuffer.",
    Dialect.OPENACC: "Map it with `create`, and clear it in a parallel loop.",
    Dialect.OPENMP: "Map it with `map(alloc: ...)`, and clear it in a `target` region.",
    Dialect.TORCH: "Make it on the device, with torch.zeros(..., device=...) or .zero_().",
    Dialect.CUPY: "Make it on the device, with cupy.zeros or .fill(0).",
    Dialect.JAX: "Make it on the device, with jax.numpy.zeros.",
    None: "Make or clear it on the device.",
}
_FOR_NUMBA = (
    "Pass the kernels a device array from cuda.to_device. Numba copies every NumPy argument up and"
    " back at each launch."
)
_KEEP: Advice = {
    Dialect.OPENACC: (
        "Keep it on the device, in a data region around the loop. Use `update` only when the host"
        " reads it or has changed it."
    ),
    Dialect.OPENMP: (
        "Keep it on the device, in a `target data` region around the loop. Use `target update` only"
        " when the host reads it or has changed it."
    ),
    Dialect.NUMBA: _FOR_NUMBA,
    None: (
        "Keep it on the device. Download it only when the host reads it, and upload it only when"
        " the host has changed it."
    ),
}
_ONCE = "Upload it once, or only when it has changed."
_SEND_ONCE: Advice = {
    Dialect.OPENACC: "Update it only when it has changed.",
    Dialect.OPENMP: "Map it once, and use `target update` only when it has changed.",
    None: _ONCE,
}
_IF_WRITTEN = "If a kernel writes the device's copy, keep an original there, and restore from it"
_RESTORE: Advice = {
    Dialect.CUDA: f"{_ONCE} {_IF_WRITTEN} with a device-to-device cudaMemcpy.",
    Dialect.OPENCL: f"{_ONCE} {_IF_WRITTEN} with clEnqueueCopyBuffer.",
    Dialect.OPENACC: (
        "Map it once, in a data region around the loop, and `update` it only when it has changed."
        f" {_IF_WRITTEN} in a parallel loop."
    ),
    Dialect.OPENMP: (
        "Map it once, in a `target data` region around the loop, and use `target update` only when"
        f" it has changed. {_IF_WRITTEN} in a `target` region."
    ),
    Dialect.TORCH: (
        "If the device has room, keep it there, and move it again only when it has changed. Take a"
        " .clone() if the device's tensor is changed in place."
    ),
    Dialect.JAX: "Keep the result of jax.device_put, and call that again only for new data.",
    Dialect.NUMBA: _FOR_NUMBA,
    None: (
        "If the device has room, keep its array, and upload again only when the data has changed."
        " Copy that array on the device if it is changed in place."
    ),
}
_DO_NOT_DOWNLOAD: Advice = {
    Dialect.OPENACC: "Unless a kernel can change it in other runs, map it with `copyin`.",
    Dialect.OPENMP: "Unless a kernel can change it in other runs, map it with `map(to: ...)`.",
    Dialect.NUMBA: _FOR_NUMBA,
    None: "Unless a kernel can change it in other runs, drop the download and keep the original.",
}

# For each pattern, what the copies did, and the advice.
_SENTENCES: dict[object, tuple[str, Advice]] = {
    Pattern.ZEROS: ("sent nothing but zeros.", _FILL),
    Pattern.ROUND_TRIP: ("sent back what had been downloaded, unchanged.", _KEEP),
    Pattern.UNCHANGED: (
        "sent the same data again, and nothing on the device can have written it in between.",
        _SEND_ONCE,
    ),
    Pattern.RESTORED: ("sent the same data again.", _RESTORE),
    Pattern.RETURNED: ("brought back what had been uploaded, unchanged.", _DO_NOT_DOWNLOAD),
}
_SAMPLE = " This rests on samples of the data; --hash reads all of it."


def _copies(found: Finding[Contents] | Note[Repeats]) -> str:
    copies, arrays = found.figures, arrays_named(found.arrays)
    return f"{copies_counted(copies.copies)} of {arrays}, {size(copies.bytes)} in all,"


def _changed_part(contents: Contents) -> tuple[str, Advice]:
    share = contents.changed_share
    amount = "less than 1%" if share < 0.01 else f"about {share:.0%}"
    if contents.follows_download:
        return (
            f"sent back all that had been downloaded, though the host had changed {amount} of it.",
            "Keep it on the device, and move only the part that the host reads and writes. If that"
            f" is scattered, gather it in a small array on the device. {ALSO_OTHER_CODE}",
        )
    return (
        f"sent the whole array, though {amount} of it had changed.",
        "Keep it on the device, and upload only the part that changed.",
    )


def describe(finding: Finding[Contents]) -> Wording:
    contents = finding.figures
    what, advice = _SENTENCES.get(finding.fix) or _changed_part(contents)
    problem = f"{_copies(finding)} {what}"
    # A part that is only numbered cannot be found in the source.
    if any(part.startswith("#") for part in contents.parts):
        problem += f" That was seen in {len(contents.parts):,} of its buffers."
    elif contents.parts:
        problem += f" That holds only for {listed(contents.parts)}."
    if contents.has_changed and finding.fix is not Pattern.PARTLY_CHANGED:
        problem += " Other copies had new data, and are needed."
    if contents.staging_ns:
        problem += f" Their staging took {duration(contents.staging_ns)}."
    is_constant = finding.fix in (Pattern.ZEROS, Pattern.RESTORED) and not contents.has_changed
    return Wording(
        problem if contents.is_proven else problem + _SAMPLE,
        advice,
        {
            "pattern": Pattern(finding.fix).value,
            "copies": contents.copies,
            "is_sample": not contents.is_proven,
        },
        changed_lines.made_on_device(finding.line) if is_constant else None,
    )


def describe_note(note: Note[Repeats]) -> str:
    return (
        f"{_copies(note)} went from and to the same range as the one before. Run with --hash"
        " (XFERTRACE_HASH=1) to learn whether their data changes."
    )
