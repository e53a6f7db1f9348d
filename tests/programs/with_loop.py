"""Copies three arrays in a loop, for as many seconds as its argument says."""

import sys
import time

import numpy
import pyopencl

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context)
batch = {"image": numpy.ones(1 << 18, numpy.float32), "label": numpy.ones(64, numpy.int64)}
loss = numpy.zeros(1, numpy.float32)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    for value in batch.values():
        buffer = pyopencl.Buffer(context, 0, value.nbytes)
        pyopencl.enqueue_copy(queue, buffer, value)
    pyopencl.enqueue_copy(queue, loss, buffer)
    time.sleep(0.01)
