"""Makes as many copies as each line of its input says, and then answers with a line."""

import ctypes
import sys

driver = ctypes.PyDLL("libcuda.so.1")
host, device = ctypes.create_string_buffer(100), ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuMemAlloc_v2(ctypes.byref(device), len(host)) == 0
for line in sys.stdin:
    for _ in range(int(line)):
        assert driver.cuMemcpyHtoD_v2(device, host, len(host)) == 0
    print("done", flush=True)
