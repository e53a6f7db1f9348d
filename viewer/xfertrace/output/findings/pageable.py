from xfertrace.analysis.findings.pageable import BlockedCalls, PinningDoesNotPay, PinningPays
from xfertrace.model.findings import Dialect, Finding, Note
from xfertrace.output.findings.wording import Advice, Wording, arrays_named
from xfertrace.output.units import duration, rate, size, three_figures
from xfertrace.text import copies_counted, counted

_PIN_ONCE: Advice = {
    Dialect.CUDA: "Pin it once, with cudaHostRegister, or allocate it with cudaMallocHost.",
    Dialect.OPENCL: (
        "Keep it in a buffer made with CL_MEM_ALLOC_HOST_PTR and mapped once, and copy from that"
        " pointer."
    ),
    Dialect.OPENACC: (
        "Pin it once with cudaHostRegister, or build with NVHPC's -gpu=mem:separate:pinnedalloc."
    ),
    Dialect.TORCH: "Make it once with pin_memory=True, or give the DataLoader pin_memory=True.",
    Dialect.CUPY: "Make it once with cupyx.empty_pinned, and reuse it.",
    Dialect.NUMBA: "Make it once with cuda.pinned_array, and reuse it.",
    None: "Keep it in pinned memory that is allocated once.",
}
_STAGE = "If the thread has other work, stage the data through a pinned buffer that is reused."


def _blocked(calls: BlockedCalls) -> str:
    return (
        f"{counted(calls.held_calls, 'asynchronous call')} held the thread for"
        f" {duration(calls.held_ns)}, as pageable memory makes them block."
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
    if pays.repeated_cost_ns is not None:
        problem += (
            " Its pages are new each time. Registering it for each copy would cost about"
            f" {duration(pays.repeated_cost_ns)}, and would"
            f" {'also' if pays.pays_if_repeated else 'not'} pay."
        )
    return f"{problem} {_blocked(pays)}" if pays.held_ns else problem


def describe(finding: Finding[BlockedCalls]) -> Wording:
    figures, arrays = finding.figures, arrays_named(finding.arrays)
    calls: dict[str, object] = {"blocking_async_calls": figures.held_calls}
    if isinstance(figures, PinningPays):
        evidence = {"pinning_ns": figures.cost_ns, "link_gb_per_s": figures.link_rate, **calls}
        return Wording(_pinning_pays(figures, arrays), _PIN_ONCE, evidence)
    problem = (
        f"For {arrays}, {_blocked(figures)} Pinning would cost more than it gives the copy itself."
    )
    return Wording(problem, _STAGE, calls)


def describe_note(note: Note[PinningDoesNotPay]) -> str:
    return (
        f"Pinning {arrays_named(note.arrays)} would not pay: it would cost about"
        f" {duration(note.figures.cost_ns)}, and take at most {duration(note.figures.gain_ns)} off"
        f" {copies_counted(note.figures.copies)}."
    )
