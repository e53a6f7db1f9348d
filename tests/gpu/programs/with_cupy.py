import cupy
import cupyx
import numpy

device = cupy.empty(1001, numpy.float32)
for _ in range(3):
    device.set(numpy.ones(1001, numpy.float32))
staged = cupy.asarray(numpy.ones(1002, numpy.float32))
twin = staged.copy()
assert (device * 2).get()[0] == 2
assert twin.get(out=cupyx.empty_pinned(1002, numpy.float32))[0] == 1
