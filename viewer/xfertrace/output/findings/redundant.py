from xfertrace.analysis.findings.redundant import Fix, Repeats
from xfertrace.model.findings import Dialect, Finding, Note
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import size
from xfertrace.text import counted

_SEND_ONCE: Advice = {
    Dialect.OPENACC: "Update it only when it has changed.",
    None: "Upload it once, or only when it has changed.",
}
_RESTORE: Advice = {
    Dialect.CUDA: (
        "Keep an original on the device, and restore from it with a device-to-device cudaMemcpy."
    ),
    Dialect.OPENCL: (
        "Keep an original on the device, and restore from it with clEnqueueCopyBuffer. "
        "A buffer made with CL_MEM_READ_ONLY would show that no kernel writes it."
    ),
    Dialect.TORCH: "Keep an original on the device, and take a .clone() of it.",
    None: "Keep an original on the device, and restore from it there.",
}

# For each fix, how the data was sent, and the advice.
_SENTENCES: dict[object, tuple[str, Advice]] = {
    Fix.SEND_ONCE: (
        "again unchanged, and nothing on the device can have written it in between.",
        _SEND_ONCE,
    ),
    Fix.RESTORE_ON_DEVICE: (
        "again unchanged. A kernel or another copy may have written the device's copy in between.",
        _RESTORE,
    ),
    Fix.DROP_UPLOAD: (
        "back just as it was downloaded, while the device still had it.",
        "Drop the upload, and the download too if the host does not read it.",
    ),
    Fix.SEND_WHEN_NEEDED: (
        "to the same range again before anything on the device could have used the last.",
        "Send it once, just before the kernel that needs it.",
    ),
    Fix.RUN_WITH_HASHES: (
        "again from and to the same range.",
        "Run with --hash (XFERTRACE_HASH=1) to learn whether its content changes.",
    ),
}


def _sent(found: Finding[Repeats] | Note[Repeats], how: str) -> str:
    verb = "were" if len(found.arrays.names) > 1 else "was"
    return (
        f"{counted(found.figures.copies, 'time')} ({size(found.figures.bytes)}),"
        f" {arrays_named(found.arrays)} {verb} sent {how}"
    )


def describe(finding: Finding[Repeats]) -> Wording:
    how, advice = _SENTENCES[finding.fix]
    pattern, copies = Fix(finding.fix).value, finding.figures.copies
    return Wording(_sent(finding, how), advice, {"pattern": pattern, "copies": copies})


def describe_note(note: Note[Repeats]) -> str:
    how, advice = _SENTENCES[Fix.RUN_WITH_HASHES]
    return f"{_sent(note, how)} {advice}"
