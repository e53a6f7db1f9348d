"""Which API or framework made a call."""

import itertools
import re
from collections.abc import Sequence

from xfertrace.model.findings import Dialect
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users

_PACKAGES = {
    Dialect.TORCH: re.compile(r"/torch(/|\.py)|/libtorch"),
    Dialect.CUPY: re.compile(r"/cupy(_backends)?/"),
    Dialect.NUMBA: re.compile(r"/numba(_cuda)?/"),
    Dialect.JAX: re.compile(r"/jax(lib|_plugins)?/|/xla_cuda_plugin"),
    Dialect.PYOPENCL: re.compile(r"/pyopencl/"),
    Dialect.OPENACC: re.compile(r"/libgomp-plugin|/libacc(host|device|cuda)"),
}


def dialect_of(frames: Sequence[Frame], is_opencl: bool) -> Dialect:
    """Judges by the libraries that lie between the user's code and the driver in the stack."""
    for frame in itertools.takewhile(lambda f: not (f.file and is_users(f)), frames):
        path = frame.module.path.decode(errors="replace") if frame.module else frame.file or ""
        if found := next((d for d, pattern in _PACKAGES.items() if pattern.search(path)), None):
            return found
    if is_opencl:
        return Dialect.OPENCL
    is_direct = frames and frames[0].file and is_users(frames[0])
    return Dialect.CUDA_DRIVER if is_direct else Dialect.CUDA
