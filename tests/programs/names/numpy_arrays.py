"""NumPy's arrays in a dictionary, and through a pinned buffer."""

import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
for _ in range(3):
    batch = {"image": np.ones((4, 3, 32, 32), np.float32), "label": np.arange(4)}
    batch = {k: cl.array.to_device(queue, v) for k, v in batch.items()}

size = 1 << 17
block = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, size)
access = cl.map_flags.READ | cl.map_flags.WRITE
pinned, _ = cl.enqueue_map_buffer(queue, block, access, 0, (size,), np.uint8)
device = cl.Buffer(context, 0, size)
volume, result = np.ones((8, size // 2), np.uint8), np.empty(size, np.uint8)
for row in range(0, 8, 2):
    np.copyto(pinned, volume[row : row + 2].ravel())
    cl.enqueue_copy(queue, device, pinned)
cl.enqueue_copy(queue, pinned, device)
result[:] = pinned
