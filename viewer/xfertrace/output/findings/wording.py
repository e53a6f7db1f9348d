"""What the sentences of all kinds of finding have in common."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.model.findings import ArrayNames, Blocker, Dialect, leading

# A fix in words: one sentence for every API, or one for each API that has its own. The sentence
# under None is for all the others.
Advice = str | Mapping[Dialect | None, str]

# For a fix whose saving is not all in the copies.
ALSO_OTHER_CODE = "This also changes kernels or host code, so the real saving can differ."

_IN_DRIVER_API = {
    "cudaFree": "cuMemFree",
    "cudaMemsetAsync": "cuMemsetD8Async",
    "cudaHostRegister": "cuMemHostRegister",
    "cudaMallocHost": "cuMemAllocHost",
    "cudaMalloc": "cuMemAlloc",
    "cudaMallocAsync": "cuMemAllocAsync",
    "cudaStreamNonBlocking": "CU_STREAM_NON_BLOCKING",
}


@dataclass(frozen=True)
class Wording:
    problem: str
    advice: Advice
    # The figures that `report --json` gives. Scripts rely on these keys.
    evidence: dict[str, object]
    changed_line: str | None = None


def choose(advice: Advice, dialect: Dialect) -> str:
    if isinstance(advice, str):
        return advice
    if dialect is Dialect.CUDA_DRIVER and Dialect.CUDA in advice:
        return re.sub(
            r"cuda(\w+)", lambda m: _IN_DRIVER_API.get(m[0], "cu" + m[1]), advice[Dialect.CUDA]
        )
    if dialect is Dialect.PYOPENCL and dialect not in advice:
        dialect = Dialect.OPENCL
    return advice[dialect if dialect in advice else None]


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c", or "a, b, c and 4 more"."""
    shown = list(leading(names))
    if more := len(names) - len(shown):
        shown.append(f"{more} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def arrays_named(arrays: ArrayNames) -> str:
    """Such as "grid (heat.cu:40) and halo"."""
    first, *others = arrays.names
    return listed([f"{first} ({arrays.place})" if arrays.place else first, *others])


def _blocker(blocker: Blocker) -> str:
    if blocker.kernel is not None:
        return f"the kernel {blocker.kernel}"
    if blocker.copy:
        return f"the copy of {arrays_named(blocker.copy)}"
    return "a fill" if blocker.is_fill else "earlier work"


def blockers_named(blockers: Iterable[Blocker]) -> list[str]:
    return list(map(_blocker, blockers))
