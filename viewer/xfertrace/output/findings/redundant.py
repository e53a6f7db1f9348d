from xfertrace.analysis.findings.redundant import Contents, Fix, Repeats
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
from xfertrace.text import copies_counted, counted

_FILL: Advice = {
    Dialect.CUDA: "Clear the device's buffer with cudaMemsetAsync.",
    Dialect.OPENCL: "Clear the device's buffer with clEnqueueFillBuffer.",
    Dialect.OPENACC: "Map it with `create`, and clear it in a parallel loop.",
    Dialect.TORCH: "Make it on the device, with torch.zeros(..., device=...) or .zero_().",
    Dialect.CUPY: "Make it on the device, with cupy.zeros or .fill(0).",
    Dialect.JAX: "Make it on the device, with jax.numpy.zeros.",
    None: "Make or clear it on the device.",
}
_KEEP: Advice = {
    Dialect.OPENACC: (
        "Keep it on the device, in a data region around the loop, and `update host` only when the"
        " host reads it."
    ),
    None: "Keep it on the device, and download it only when the host reads it.",
}
_SEND_ONCE: Advice = {
    Dialect.OPENACC: "Update it only when it has changed.",
    None: "Upload it once, or only when it has changed.",
}
_RESTORE: Advice = {
    Dialect.CUDA: (
        "Upload it once. If a kernel writes the device's copy, keep an original there, and restore"
        " from it with a device-to-device cudaMemcpy."
    ),
    Dialect.OPENCL: (
        "Upload it once. If a kernel writes the device's copy, keep an original there, and restore"
        " from it with clEnqueueCopyBuffer."
    ),
    Dialect.OPENACC: (
        "Map it once, with `copyin` in a data region around the loop. If a kernel writes the"
        " device's copy, keep an original there, and restore from it in a parallel loop."
    ),
    Dialect.TORCH: (
        "Move it to the device once, before the loop, and keep it there. Take a .clone() if it is"
        " changed in place."
    ),
    Dialect.JAX: "Call jax.device_put on it once, before the loop, and pass that array.",
    None: (
        "Upload it once, before the loop, and keep the device's array. Copy that on the device if"
        " it is changed in place."
    ),
}
_DO_NOT_DOWNLOAD: Advice = {
    Dialect.OPENACC: "Map it with `copyin`, and not with `copy` or with no clause.",
    Dialect.NUMBA: (
        "Pass the kernel a device array from cuda.to_device. Numba copies every NumPy argument back."
    ),
    None: "Drop the download, unless a kernel can change the array in other runs.",
}

# For each fix, what happened to the data, and the advice.
_SENTENCES: dict[object, tuple[str, Advice]] = {
    Fix.FILL_ON_DEVICE: ("sent with nothing but zeros.", _FILL),
    Fix.KEEP_ON_DEVICE: ("sent back up, unchanged since a download.", _KEEP),
    Fix.SEND_ONCE: (
        "sent again unchanged, and nothing on the device can have written it in between.",
        _SEND_ONCE,
    ),
    Fix.RESTORE_ON_DEVICE: ("sent again unchanged.", _RESTORE),
    Fix.DO_NOT_DOWNLOAD: ("copied back, unchanged since an upload.", _DO_NOT_DOWNLOAD),
}


def _happened(found: Finding[Contents] | Note[Repeats], how: str, parts: list[str]) -> str:
    verb = "were" if len(found.arrays.names) > 1 else "was"
    arrays = arrays_named(found.arrays) + (f", in its part {listed(parts)}," if parts else "")
    figures = found.figures
    return f"{counted(figures.copies, 'time')} ({size(figures.bytes)}), {arrays} {verb} {how}"


def _changed_part(contents: Contents) -> tuple[str, Advice]:
    share = "under 1%" if contents.changed_share < 0.01 else f"about {contents.changed_share:.0%}"
    if contents.follows_download:
        return (
            f"downloaded and sent back whole, though the host changed only {share} of it.",
            "Keep it on the device, and move only the part that the host reads and writes. Gather"
            f" that in a small array on the device if it is scattered. {ALSO_OTHER_CODE}",
        )
    return (
        f"sent whole, though only {share} of it had changed.",
        "Keep it on the device, and upload only the part that changed.",
    )


def _evidence(contents: Contents) -> str:
    if contents.is_proven:
        return ""
    in_full = f", and {contents.confirmed:,} read in full" if contents.confirmed else ""
    return (
        f" That is by a sample of the data of {copies_counted(contents.compared)}{in_full}; --hash"
        " reads all."
    )


def describe(finding: Finding[Contents]) -> Wording:
    contents = finding.figures
    how, advice = _SENTENCES.get(finding.fix) or _changed_part(contents)
    staging = f" Its staging took {duration(contents.staging_ns)}." * bool(contents.staging_ns)
    is_constant = finding.fix in (Fix.FILL_ON_DEVICE, Fix.RESTORE_ON_DEVICE)
    return Wording(
        f"{_happened(finding, how, contents.parts)}{staging}{_evidence(contents)}",
        advice,
        {
            "pattern": Fix(finding.fix).value,
            "copies": contents.copies,
            "is_sample": not contents.is_proven,
        },
        changed_lines.made_on_device(finding.line) if is_constant else None,
    )


def describe_note(note: Note[Repeats]) -> str:
    return (
        f"{_happened(note, 'sent again from and to the same range.', [])} Run with --hash"
        " (XFERTRACE_HASH=1) to learn whether its content changes."
    )
