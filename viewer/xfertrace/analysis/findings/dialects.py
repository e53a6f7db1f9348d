"""Which API or framework made a call."""

import itertools
import re
from collections.abc import Sequence

from xfertrace.model.findings import Dialect
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users, package_of

# The name of the installed package that a frame lies in, or else that of its library's file.
_NAMES = {
    Dialect.TORCH: re.compile(r"torch|lib(torch|c10)\w*\.so"),
    Dialect.CUPY: re.compile(r"cupyx?|cupy_backends"),
    Dialect.NUMBA: re.compile(r"numba(_cuda)?"),
    Dialect.JAX: re.compile(r"jax(lib|_plugins)?|xla_cuda_plugin\.so"),
    Dialect.PYOPENCL: re.compile(r"pyopencl"),
    Dialect.OPENACC: re.compile(r"(libgomp-plugin|libacc(host|device|cuda)).*"),
    Dialect.OPENMP: re.compile(r"libomptarget.*"),
}
# libgomp has one plugin for OpenACC and OpenMP, but these functions are only OpenMP's.
_OPENMP_IN_LIBGOMP = ("GOMP_target", "omp_target")
# These keep device and pinned memory in pools of their own, and give it back only when told to.
POOLING = (Dialect.TORCH, Dialect.CUPY, Dialect.JAX)


def dialect_of(frames: Sequence[Frame], is_opencl: bool) -> Dialect:
    """Judges by the libraries that lie between the user's code and the driver in the stack. The
    outermost counts, as one framework may use a runtime that came with another."""
    libraries = list(itertools.takewhile(lambda f: not (f.file and is_users(f)), frames))
    for frame in reversed(libraries):
        if (frame.function or "").startswith(_OPENMP_IN_LIBGOMP):
            return Dialect.OPENMP
        name = package_of(frame) or (frame.module.name if frame.module else "")
        if found := next((d for d, pattern in _NAMES.items() if pattern.fullmatch(name)), None):
            return found
    if is_opencl:
        return Dialect.OPENCL
    is_direct = frames and frames[0].file and is_users(frames[0])
    return Dialect.CUDA_DRIVER if is_direct else Dialect.CUDA
