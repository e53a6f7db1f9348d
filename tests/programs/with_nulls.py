"""with_nulls.py cuda|opencl FUNCTION...: prints what each answers to null and zero arguments.

An OpenCL function is called again with a queue or a context, and then with a buffer too, so that
it gets past its first checks.
"""

import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p

NULLS = [None] * 16


def cuda():
    driver, context = CDLL("libcuda.so.1"), c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return driver, lambda _name: [()]


def opencl():
    loader = CDLL("libOpenCL.so.1")
    platform, device = c_void_p(), c_void_p()
    assert loader.clGetPlatformIDs(1, byref(platform), None) == 0
    assert loader.clGetDeviceIDs(platform, c_size_t(0xFFFFFFFF), 1, byref(device), None) == 0

    def create(kind, *arguments):
        function = loader[f"clCreate{kind}"]
        function.restype = c_void_p
        return c_void_p(function(*arguments, None))

    context = create("Context", None, 1, byref(device), None, None)
    queue = create("CommandQueue", context, device, None)
    buffer = create("Buffer", context, None, 64, None)

    def beginnings(name):
        if name.startswith("clEnqueue"):
            return [(), (queue,), *[(queue, buffer)] * any(k in name for k in ("Buffer", "Image"))]
        if name == "clCreateSubBuffer":
            return [(), (buffer,)]
        takes_context = name.startswith("clCreate") and "Context" not in name
        return [(), *[(context,)] * (takes_context and "Event" not in name)]

    return loader, beginnings


library, beginnings = {"cuda": cuda, "opencl": opencl}[sys.argv[1]]()
for name in sys.argv[2:]:
    if not hasattr(library, name):  # this driver is older than the function
        print(name, "missing", flush=True)
        continue
    function = library[name]
    gives_pointer = name.startswith(
        ("clCreate", "clLink", "clEnqueueMap", "clSVMAlloc", "clGetExt")
    )
    function.restype = None if name == "clSVMFree" else c_void_p if gives_pointer else c_int
    for beginning in beginnings(name):
        print(name, len(beginning), end=" ", flush=True)
        answer = function(*beginning, *NULLS)
        print(bool(answer) if gives_pointer else answer, flush=True)
