from xfertrace.analysis.findings.waiting import Fix, Waits
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings.wording import Advice, Wording, arrays_named, blockers_named, listed
from xfertrace.output.units import duration

_ASYNCHRONOUSLY: Advice = {
    Dialect.CUDA: (
        "To work meanwhile, use cudaMemcpyAsync with pinned memory, and synchronise just before the"
        " data is needed. A copy that does not depend on that work belongs on another stream."
    ),
    Dialect.OPENCL: (
        "To work meanwhile, pass CL_FALSE for blocking, and wait for the copy's event just before"
        " the data is needed. A copy that does not depend on that work belongs on another queue."
    ),
    Dialect.OPENACC: (
        "To work meanwhile, add `async` to the directive, and `wait` just before the data is"
        " needed."
    ),
    Dialect.TORCH: (
        "Each .item() or .cpu() waits for all queued work: keep values on the device and "
        "read them less often, or use non_blocking=True with pinned memory."
    ),
    None: "To work meanwhile, copy asynchronously on a stream, or read results back less often.",
}
_SPEED_UP = "Speed up that work, not the copies. The thread has little else to do meanwhile."


def describe(finding: Finding[Waits]) -> Wording:
    waits = finding.figures
    blockers = blockers_named(waits.blockers)
    return Wording(
        f"Copies of {arrays_named(finding.arrays)} waited {duration(waits.wait_ns)} behind"
        f" {listed(blockers)}, and took only {duration(waits.time_ns)} themselves.",
        _ASYNCHRONOUSLY if finding.fix is Fix.COPY_ASYNCHRONOUSLY else _SPEED_UP,
        {"wait_ns": waits.wait_ns, "time_ns": waits.time_ns, "behind": blockers},
    )
