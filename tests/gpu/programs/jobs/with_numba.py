# Names: temperature conductivity updated
import numpy as np
from numba import cuda


@cuda.jit
def diffuse(old, weights, new):
    y, x = cuda.grid(2)
    if 0 < y < old.shape[0] - 1 and 0 < x < old.shape[1] - 1:
        around = old[y - 1, x] + old[y + 1, x] + old[y, x - 1] + old[y, x + 1]
        new[y, x] = old[y, x] + weights[y, x] * (around - 4 * old[y, x])


random = np.random.default_rng(0)
temperature = random.random((1024, 1024))
conductivity = random.random((1024, 1024), np.float32) / 4
updated = temperature.copy()
for _ in range(20):
    diffuse[(64, 64), (16, 16)](temperature, conductivity, updated)
    temperature[:] = updated
print(temperature.sum().hex())
