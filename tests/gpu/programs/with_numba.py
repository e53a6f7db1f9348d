import numpy

# numba-cuda still imports this alias, which NumPy 2.5 removed.
numpy.row_stack = numpy.vstack

from numba import cuda  # noqa: E402


@cuda.jit
def double(values):
    index = cuda.grid(1)
    if index < values.size:
        values[index] *= 2


for _ in range(3):
    device = cuda.to_device(numpy.ones(1001, numpy.float32))
double[8, 128](device)
assert device.copy_to_host()[0] == 2
cuda.to_device(cuda.pinned_array(1002, numpy.float32))
