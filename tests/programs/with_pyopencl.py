import numpy
import pyopencl
import pyopencl.array

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context)
host = numpy.arange(1001, dtype=numpy.float32)
buffer = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=host)
for _ in range(3):
    pyopencl.enqueue_copy(queue, buffer, host[:1000])
pyopencl.enqueue_copy(
    queue,
    host,
    buffer,
    buffer_origin=(0, 0),
    host_origin=(0, 0),
    region=(8, 10),
    buffer_pitches=(40,),
    host_pitches=(8,),
)
device = pyopencl.array.to_device(queue, numpy.ones(1002, numpy.float32))
assert (2 * device.copy()).get()[0] == 2
