"""Names of your own for arrays in a traced Python program."""

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_Array = TypeVar("_Array")
_Recorder = Callable[[int, int, bytes | None], None]


@functools.cache
def _recorder() -> _Recorder | None:
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p)
    try:
        return prototype(("xfertrace_label_v1", ctypes.CDLL(None)))
    except AttributeError:
        return None


def _span(start: int, shape: Sequence[int], strides: Sequence[int], item: int) -> tuple[int, int]:
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    size = 0 if 0 in shape else sum(map(abs, reaches)) + item
    return start + sum(min(reach, 0) for reach in reaches), size


def _memory_of(array: Any) -> tuple[int, int]:
    """Returns the address and size of an array's memory. For an OpenCL buffer it returns the handle
    and 1."""
    if hasattr(array, "data_ptr"):
        item = array.element_size()
        return _span(array.data_ptr(), array.shape, [item * s for s in array.stride()], item)
    if handle := getattr(getattr(array, "base_data", array), "int_ptr", None):
        return handle, 1
    for protocol in ("__cuda_array_interface__", "__array_interface__"):
        if interface := getattr(array, protocol, None):
            start, item = interface["data"][0], array.dtype.itemsize
            if strides := interface.get("strides"):
                return _span(start, interface["shape"], strides, item)
            return start, item * array.size
    raise TypeError(f"cannot find the memory of a {type(array).__name__}")


def label(array: _Array, name: str) -> _Array:
    """Name a NumPy, PyTorch, CuPy, Numba or pyopencl array in the report, while it lives.

    Returns the array. Without the recorder, it does nothing else.
    """
    if recorder := _recorder():
        address, size = _memory_of(array)
        recorder(address, size, name.encode(errors="surrogateescape"))
        # A pyopencl buffer cannot be weakly referenced. The recorder ends its label when the buffer
        # is released.
        with contextlib.suppress(TypeError):
            weakref.finalize(array, recorder, address, size, None)
    return array
