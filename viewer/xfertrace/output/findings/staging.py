from xfertrace.analysis.findings.staging import SEND_WHOLE_ARRAY, Fix, Staging
from xfertrace.model.findings import Dialect, Finding, Note
from xfertrace.output.findings import changed_lines
from xfertrace.output.findings.wording import ALSO_OTHER_CODE, Advice, Wording, arrays_named
from xfertrace.output.units import duration, three_figures
from xfertrace.text import copies_counted

_PIN_FOR_UPLOAD: Advice = {
    Dialect.CUDA: "Pin the array itself once, with cudaHostRegister, and copy straight from it.",
    Dialect.TORCH: (
        "Make the tensor once with pin_memory=True, produce its data there, and upload that."
    ),
    Dialect.CUPY: (
        "Make the array once with cupyx.empty_pinned, produce its data there, and upload it with"
        " .set() of a device array."
    ),
    None: "Keep the array itself in pinned memory, produce its data there, and copy from it.",
}
_UPLOADS: dict[object, Advice] = {
    Fix.COPY_DIRECTLY: {
        Dialect.CUPY: "The array is pinned already, so upload it with .set() of a device array.",
        None: "The array is pinned already, so copy straight from it.",
    },
    Fix.PIN_THE_ARRAY: _PIN_FOR_UPLOAD,
    Fix.SLICE_ON_DEVICE: "Upload the array as it is, and slice or permute it on the device.",
    Fix.CONVERT_ON_DEVICE: "Upload the array in its own type, and convert it on the device.",
    Fix.KEEP_CONTIGUOUS: "Keep the part that is sent in a contiguous array of its own{pinned}.",
    Fix.KEEP_CONVERTED: "Keep the array in the type that the device needs{pinned}.",
    Fix.COMPUTE_ON_DEVICE: (
        f"Upload the data as it is, and do that work on the device. {ALSO_OTHER_CODE}"
    ),
    Fix.DRAW_ON_DEVICE: (
        "Draw the random numbers on the device. They will differ from the host's for the same seed."
        f" {ALSO_OTHER_CODE}"
    ),
}
_DOWNLOADS: dict[object, Advice] = {
    Fix.COPY_DIRECTLY: "The array is pinned already, so download straight into it.",
    Fix.PIN_THE_ARRAY: "Pin the array itself once, and download straight into it.",
    **dict.fromkeys(
        (Fix.SLICE_ON_DEVICE, Fix.KEEP_CONTIGUOUS),
        "Download into a contiguous array, and arrange the data on the device first.",
    ),
    **dict.fromkeys(
        (Fix.CONVERT_ON_DEVICE, Fix.KEEP_CONVERTED, Fix.COMPUTE_ON_DEVICE),
        "Give the data its final type and layout on the device, and download that into its array.",
    ),
}
_CHANGES = {
    Fix.SLICE_ON_DEVICE: changed_lines.sliced_on_device,
    Fix.CONVERT_ON_DEVICE: changed_lines.converted_on_device,
    Fix.DRAW_ON_DEVICE: changed_lines.made_on_device,
}


def _work(staging: Staging, is_download: bool) -> str:
    if staging.staging == "bounced":
        return (
            f"copies it {'out of' if is_download else 'into'} {staging.buffer or 'a pinned buffer'}"
        )
    if staging.staging == "packed":
        return f"{'scatters it from' if is_download else 'packs it into'} a contiguous temporary"
    if staging.staging == "converted":
        return "converts it to another type"
    return "copies it out of a temporary" if is_download else "computes it in a new array"


def describe(finding: Finding[Staging]) -> Wording:
    staging, is_download = finding.figures, finding.is_download
    problem = (
        f"{'After' if is_download else 'Before'} each of {copies_counted(staging.copies)} of"
        f" {arrays_named(finding.arrays)}, the host {_work(staging, is_download)}. That takes"
        f" {'up to ' * (staging.staging == 'unknown')}{duration(staging.stake_ns)},"
        f" and the copies themselves {duration(staging.time_ns)}."
    )
    advice = (_DOWNLOADS if is_download else _UPLOADS)[finding.fix]
    if isinstance(advice, str):
        can_pin = staging.is_buffer_pinned and finding.dialect is not Dialect.JAX
        advice = advice.format(pinned=", in pinned memory" if can_pin else "")
        if finding.fix in SEND_WHOLE_ARRAY and not is_download and (staging.growth or 1) > 1.05:
            advice += f" That sends {three_figures(staging.growth or 1)} times the bytes."
    change = None if is_download else _CHANGES.get(Fix(finding.fix))
    return Wording(
        problem,
        advice,
        {"staging": staging.staging, "staging_ns": staging.stake_ns},
        change and change(finding.line),
    )


def describe_note(note: Note[Staging]) -> str:
    return (
        f"JAX copies {arrays_named(note.arrays)} through a pinned buffer of its own, which takes"
        f" {duration(note.figures.stake_ns)}. Only sending fewer bytes shortens that."
    )
