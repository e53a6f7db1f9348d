from collections.abc import Mapping

from xfertrace.analysis.findings.pageable import Fix, PinningDoesNotPay, PinningPays, Registering
from xfertrace.model.findings import Dialect, Finding, Note
from xfertrace.output.findings.wording import Advice, Wording, arrays_named, choose
from xfertrace.output.units import duration, rate, size, three_figures
from xfertrace.text import copies_counted, counted

_PIN_ONCE: Mapping[Dialect | None, str] = {
    Dialect.CUDA: "Pin it once, with cudaHostRegister, or allocate it with cudaMallocHost.",
    Dialect.OPENCL: (
        "Keep it in a buffer made with CL_MEM_ALLOC_HOST_PTR and mapped once, and use that"
        " pointer for the copies."
    ),
    Dialect.OPENACC: (
        "Pin it once with cudaHostRegister, or with NVHPC use -gpu=mem:separate:pinnedalloc."
    ),
    Dialect.OPENMP: (
        "Pin it once with cudaHostRegister, or with LLVM allocate it with"
        " llvm_omp_target_alloc_host."
    ),
    Dialect.TORCH: "Make the tensor once with pin_memory=True{use}",
    Dialect.CUPY: "Make the array once with cupyx.empty_pinned{use}",
    Dialect.NUMBA: "Make the array once with cuda.pinned_array{use}",
    None: "Keep it in pinned memory that is allocated once{use}",
}
_REUSE_PINNED: Advice = {
    **_PIN_ONCE,
    Dialect.CUDA: "Allocate one buffer with cudaMallocHost{use}",
}
_FOR_UPLOAD = (
    ", and produce the data in it. Copying the data there first can cost more than it gains."
)
_FOR_DOWNLOAD = ", and download into it."
_USE_THE_BLOCK = "See that the variable is not bound to another array. Keep the pinned block{use}"
_PIN_THE_BUFFER = (
    "The data goes through {buffer}, so pinning the array alone would gain nothing. Use one pinned"
    " buffer in its place, or pin the array and copy that directly."
)
_IN_LOADER = "Give the DataLoader pin_memory=True, so that its own thread pins each batch."


def _blocked(calls: PinningPays) -> str:
    return (
        f"{counted(calls.held_calls, 'asynchronous call')} held the thread for"
        f" {duration(calls.held_ns)}, as pageable memory makes them block."
    )


def if_registered(registering: Registering) -> str:
    return (
        f"Registering it for each copy would cost about {duration(registering.cost_ns)}, and would"
        f" {'also' if registering.pays else 'not'} pay."
    )


def _pinning_pays(pays: PinningPays, arrays: str) -> str:
    pinned = "The pinned rate is not known"
    if pays.link_rate:
        source = (
            "This run's pinned copies reach" if pays.is_rate_measured else "The link allows about"
        )
        pinned = f"{source} {three_figures(pays.link_rate)} GB/s"
    problem = (
        f"{copies_counted(pays.copies)} of {arrays} went through pageable memory at"
        f" {rate(pays.bytes, pays.time_ns)} GB/s. {pinned}, and pinning {size(pays.footprint)}"
        f" would cost about {duration(pays.cost_ns)}."
    )
    if pays.registering:
        problem += f" Its pages are new each time. {if_registered(pays.registering)}"
    if pays.idle_block:
        problem += f" A pinned block that would hold it, from {pays.idle_block}, is never used."
    return f"{problem} {_blocked(pays)}" if pays.held_ns else problem


def describe(finding: Finding[PinningPays]) -> Wording:
    pays = finding.figures
    advice = {Fix.PIN_ONCE: _PIN_ONCE, Fix.REUSE_PINNED: _REUSE_PINNED}.get(
        Fix(finding.fix), _IN_LOADER
    )
    if pays.idle_block:
        advice = _USE_THE_BLOCK
    if finding.fix is Fix.PIN_BUFFER:
        advice = _PIN_THE_BUFFER
    use = _FOR_DOWNLOAD if finding.is_download else _FOR_UPLOAD
    return Wording(
        _pinning_pays(pays, arrays_named(finding.arrays)),
        choose(advice, finding.dialect).format(use=use, buffer=pays.buffer),
        {
            "pinning_ns": pays.cost_ns,
            "link_gb_per_s": pays.link_rate,
            "blocking_async_calls": pays.held_calls,
        },
    )


def describe_note(note: Note[PinningDoesNotPay]) -> str:
    return (
        f"Pinning {arrays_named(note.arrays)} would not pay: it would cost about"
        f" {duration(note.figures.cost_ns)}, and take at most {duration(note.figures.gain_ns)} off"
        f" {copies_counted(note.figures.copies)}."
    )
