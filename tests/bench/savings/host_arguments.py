"""A Numba kernel is given two NumPy matrices, new at each step. Numba cannot tell that the kernel
only reads them, so it copies both back after the launch.

The fix passes them through to_device(). The uploads and the allocations stay.
https://github.com/williamfgc/simple-gemm/pull/18
"""

import warnings

import numpy as np

import timing

# numba-cuda still imports this alias, which NumPy 2.5 removed.
np.row_stack = np.vstack

from numba import cuda, float32  # noqa: E402

STEPS = 80
SIDE = 1024
BLOCK = (16, 16)
GRID = (SIDE // 16, SIDE // 16)


@cuda.jit
def multiply(left, right, product):
    column, row = cuda.grid(2)
    total = float32(0)
    for inner in range(SIDE):
        total += left[row, inner] * right[inner, column]
    product[row, column] = total


def run(trial):
    warnings.filterwarnings("ignore", message=".*Host array used in CUDA kernel")
    pairs = iter(np.random.default_rng(0).random((STEPS + 1, 2, SIDE, SIDE), np.float32))
    product = np.ones((SIDE, SIDE), np.float32)
    d_product = cuda.device_array_like(product)
    traces = []
    for _ in trial.steps(STEPS):
        left, right = next(pairs)
        if trial.is_fixed:
            multiply[GRID, BLOCK](cuda.to_device(left), cuda.to_device(right), d_product)
        else:
            multiply[GRID, BLOCK](left, right, d_product)
        d_product.copy_to_host(product)
        traces.append(product.trace())
    return traces


if __name__ == "__main__":
    timing.main(run, cuda.synchronize)
