"""The API in whose terms a fix is given."""

import enum
import itertools
import re
from collections.abc import Mapping, Sequence

from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users


class Dialect(enum.Enum):
    CUDA = enum.auto()
    CUDA_DRIVER = enum.auto()
    OPENCL = enum.auto()
    OPENACC = enum.auto()
    TORCH = enum.auto()
    CUPY = enum.auto()
    NUMBA = enum.auto()
    JAX = enum.auto()
    PYOPENCL = enum.auto()


# A fix for each dialect that has its own. Under None is the one for all others.
Fixes = Mapping[Dialect | None, str]

_PACKAGES = {
    Dialect.TORCH: re.compile(r"/torch(/|\.py)|/libtorch"),
    Dialect.CUPY: re.compile(r"/cupy(_backends)?/"),
    Dialect.NUMBA: re.compile(r"/numba(_cuda)?/"),
    Dialect.JAX: re.compile(r"/jax(lib|_plugins)?/|/xla_cuda_plugin"),
    Dialect.PYOPENCL: re.compile(r"/pyopencl/"),
    Dialect.OPENACC: re.compile(r"/libgomp-plugin|/libacc(host|device|cuda)"),
}
_IN_DRIVER_API = {
    "cudaHostRegister": "cuMemHostRegister",
    "cudaMallocHost": "cuMemAllocHost",
    "cudaMalloc": "cuMemAlloc",
    "cudaMallocAsync": "cuMemAllocAsync",
    "cudaStreamNonBlocking": "CU_STREAM_NON_BLOCKING",
}


def dialect_of(frames: Sequence[Frame], is_opencl: bool) -> Dialect:
    """By the libraries between the user's code and the call."""
    for frame in itertools.takewhile(lambda f: not (f.file and is_users(f)), frames):
        path = frame.module.path.decode(errors="replace") if frame.module else frame.file or ""
        if found := next((d for d, pattern in _PACKAGES.items() if pattern.search(path)), None):
            return found
    if is_opencl:
        return Dialect.OPENCL
    is_direct = frames and frames[0].file and is_users(frames[0])
    return Dialect.CUDA_DRIVER if is_direct else Dialect.CUDA


def choose(fixes: Fixes, dialect: Dialect) -> str:
    if dialect is Dialect.CUDA_DRIVER and Dialect.CUDA in fixes:
        return re.sub(
            r"cuda(\w+)", lambda m: _IN_DRIVER_API.get(m[0], "cu" + m[1]), fixes[Dialect.CUDA]
        )
    if dialect is Dialect.PYOPENCL and dialect not in fixes:
        dialect = Dialect.OPENCL
    return fixes[dialect if dialect in fixes else None]
