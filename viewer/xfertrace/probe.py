"""Makes one small copy through a GPU API, for `doctor` to trace. Run as: probe.py CUDA|OpenCL

It prints why it could not, and then exits with 1.
"""

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

SIZE = 4096


class UnavailableError(Exception):
    pass


def _load(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise UnavailableError(f"{name} is not installed") from None


def _check(status: int, problem: str) -> None:
    if status != 0:
        raise UnavailableError(f"{problem} (error {status})")


def copy_with_cuda() -> None:
    cuda = _load("libcuda.so.1")
    context, memory = c_void_p(), c_uint64()
    _check(cuda.cuInit(0), "the driver finds no usable GPU")
    _check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0), "the GPU gives no context")
    cuda.cuCtxSetCurrent(context)
    _check(cuda.cuMemAlloc_v2(byref(memory), c_size_t(SIZE)), "the GPU has no free memory")
    _check(cuda.cuMemcpyHtoD_v2(memory, bytes(SIZE), c_size_t(SIZE)), "a copy failed")
    cuda.cuCtxSynchronize()


def copy_with_opencl() -> None:
    cl = _load("libOpenCL.so.1")
    for function in (cl.clCreateContext, cl.clCreateCommandQueue, cl.clCreateBuffer):
        function.restype = c_void_p
    platforms, count, copied = (c_void_p * 16)(), c_int(), False
    _check(cl.clGetPlatformIDs(len(platforms), platforms, byref(count)), "no platform is installed")
    for platform in platforms[: count.value]:
        device, every_type, no_flags = c_void_p(), c_uint64(0xFFFFFFFF), c_uint64()
        if cl.clGetDeviceIDs(c_void_p(platform), every_type, 1, byref(device), None) != 0:
            continue
        context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
        queue = c_void_p(cl.clCreateCommandQueue(context, device, no_flags, None))
        buffer = c_void_p(cl.clCreateBuffer(context, no_flags, c_size_t(SIZE), None, None))
        arguments = (c_size_t(0), c_size_t(SIZE), bytes(SIZE), 0, None, None)
        copied |= cl.clEnqueueWriteBuffer(queue, buffer, True, *arguments) == 0
        cl.clFinish(queue)
    if not copied:
        raise UnavailableError("no platform has a device that works")


if __name__ == "__main__":
    try:
        {"CUDA": copy_with_cuda, "OpenCL": copy_with_opencl}[sys.argv[1]]()
    except UnavailableError as error:
        print(error)
        sys.exit(1)
