from xfertrace.analysis.findings.stall import Fix, Stalls
from xfertrace.model.findings import Dialect, Finding
from xfertrace.output.findings import changed_lines
from xfertrace.output.findings.wording import (
    Advice,
    Wording,
    arrays_named,
    blockers_named,
    choose,
    listed,
)
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted

_CONSTANT = "If it does not change, make it on the device once, before the loop."
_SMALL_UPLOAD: Advice = {
    Dialect.CUDA: "Pass it as a kernel's argument, or send it with cudaMemcpyAsync.",
    Dialect.OPENCL: "Pass it as a kernel's argument, or write it without blocking.",
    Dialect.OPENACC: "Pass it as a scalar, or put the directive on the kernels' `async` queue.",
    Dialect.OPENMP: "Pass it as `firstprivate`, or give the directive `nowait` and `depend`.",
    Dialect.TORCH: f"{_CONSTANT} Otherwise send it with .to(device, non_blocking=True).",
    None: f"{_CONSTANT} Otherwise send it asynchronously, on the kernels' stream.",
}
_LARGE_UPLOAD: Advice = {
    Dialect.CUDA: "Send it with cudaMemcpyAsync{pinned}.",
    Dialect.OPENCL: "Write it without blocking.",
    Dialect.TORCH: "Send it with non_blocking=True{pinned}.",
    None: "Send it asynchronously{pinned}.",
}
_DROP_THE_WAIT = "The copy is asynchronous already, so drop the wait that follows it."
_UNTIL_DONE = "Its memory must then stay unchanged until the copy is done, which an event can show."
_SMALL_DOWNLOAD: Advice = {
    Dialect.TORCH: (
        "Keep the value in a tensor on the device, and read it once for many steps. Besides .item()"
        " and .cpu(), a tensor is read by `if`, by print, and by an operation whose result's shape"
        " depends on its data, such as a boolean mask. torch.where can replace those."
    ),
    Dialect.CUPY: (
        "Keep the value on the device, and read it once for many steps. Python's own max, sum and"
        " `if` read an array's elements one by one, so use the array's methods."
    ),
    Dialect.JAX: "Keep the value as a JAX array, and read it once for many steps, or a step later.",
    None: "Keep the value on the device for the kernels to use, and read it once for many steps.",
}
_LARGE_DOWNLOAD: Advice = {
    Dialect.CUDA: "download with cudaMemcpyAsync{pinned}, and synchronise",
    Dialect.OPENCL: "read without blocking, and wait for the read's event",
    Dialect.TORCH: "copy with non_blocking=True{pinned}, and wait for an event",
    None: "download asynchronously{pinned}, and wait for the copy",
}
_PIN: Advice = {
    Dialect.CUDA: "Allocate it with cudaMallocHost, so that the calls return at once.",
    Dialect.TORCH: "Use a tensor that was made once with pin_memory=True.",
    None: "Keep it in pinned memory, so that the calls return at once.",
}
_OWN_STREAM: Advice = {
    Dialect.CUDA: (
        "Copy it with cudaMemcpyAsync, on the stream of the kernels that use it, or create the"
        " other streams with cudaStreamNonBlocking."
    ),
    None: "Copy it asynchronously on the stream of the kernels that use it.",
}
_REDUCE = (
    "If the host only reduces the data, as to a sum or the index of a maximum, do that on the"
    " device and download the result. If it only copies the data elsewhere, download it straight"
    " there. Otherwise work on each result while the device makes the next."
)


def _for_download(stalls: Stalls, dialect: Dialect) -> str:
    if stalls.are_values:
        return choose(_SMALL_DOWNLOAD, dialect)
    how = choose(_LARGE_DOWNLOAD, dialect).format(pinned=" into pinned memory" * stalls.is_pageable)
    if stalls.is_asynchronous and not stalls.is_pageable:
        how = "wait for the copy"
    return (
        "If the next step does not need the result, work on each while the device makes the next:"
        f" {how} only just before the data is read."
    )


def _for_upload(stalls: Stalls, dialect: Dialect) -> str:
    if stalls.is_asynchronous and not (stalls.is_large and stalls.is_pageable):
        advice = _DROP_THE_WAIT
    elif stalls.are_values or (dialect is Dialect.TORCH and not stalls.is_large):
        advice = choose(_SMALL_UPLOAD, dialect)
    else:
        advice = choose(_LARGE_UPLOAD, dialect)
    advice = advice.format(pinned=" from pinned memory" * (stalls.is_large and stalls.is_pageable))
    # CUDA is done with pageable memory when the call returns.
    is_opencl = dialect in (Dialect.OPENCL, Dialect.PYOPENCL)
    is_safe = stalls.is_pageable and not stalls.is_large and not is_opencl
    return advice if is_safe else f"{advice} {_UNTIL_DONE}"


def _advice(finding: Finding[Stalls]) -> Advice:
    stalls = finding.figures
    if finding.fix is Fix.PIN:
        then = "Synchronise before it is read." if finding.is_download else _UNTIL_DONE
        return f"{choose(_PIN, finding.dialect)} {then}"
    if finding.fix is not Fix.DO_NOT_BLOCK:
        return _OWN_STREAM if finding.fix is Fix.LEAVE_LEGACY_STREAM else _REDUCE
    advice = (_for_download if finding.is_download else _for_upload)(stalls, finding.dialect)
    if stalls.others.names:
        advice += (
            f" The {'upload' if finding.is_download else 'download'} of"
            f" {arrays_named(stalls.others)} must stop blocking too, or it takes over the wait."
        )
    return advice


def _changed_line(finding: Finding[Stalls]) -> str | None:
    stalls = finding.figures
    if finding.fix is not Fix.DO_NOT_BLOCK or finding.is_download:
        return None
    if finding.dialect is Dialect.TORCH and stalls.is_pageable and not stalls.is_large:
        return changed_lines.non_blocking(finding.line)
    return None


def describe(finding: Finding[Stalls]) -> Wording:
    stalls, blockers = finding.figures, blockers_named(finding.figures.blockers)
    copies = (
        f"{copies_counted(stalls.copies)} of {arrays_named(finding.arrays)}, averaging"
        f" {size(stalls.bytes // stalls.copies)},"
    )
    waited = (
        f" They waited {duration(stalls.wait_ns)} behind {listed(blockers)}." if blockers else ""
    )
    problems = {
        Fix.DO_NOT_BLOCK: (
            f"{copies} hold the thread until the queued work is done, so the host and the device"
            f" take turns.{waited}"
        ),
        Fix.PIN: (
            f"{copies} are asked not to block, but do, as the memory is pageable. The thread cannot"
            f" queue other work meanwhile.{waited}"
        ),
        Fix.LEAVE_LEGACY_STREAM: (
            f"{copies} are on the legacy default stream. Each waits for the other streams' earlier"
            f" work and holds back their later work, so the streams take turns.{waited}"
        ),
        Fix.REDUCE_ON_DEVICE: (
            f"{copies} are followed by {duration(stalls.after_ns)} of work on the host, in which"
            " the device has nothing to do."
        ),
    }
    return Wording(
        problems[Fix(finding.fix)],
        _advice(finding),
        {"wait_ns": stalls.wait_ns, "copies": stalls.copies, "behind": blockers},
        _changed_line(finding),
    )
