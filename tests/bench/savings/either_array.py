"""A filter accepts NumPy and CuPy arrays alike, by first making NumPy arrays of them all. So an
image that is already on the device comes down, and goes straight back up.

The fix leaves the choice to asarray(), which does not copy a device array.
https://github.com/CEA-MetroCarac/pyvsnr/pull/5
"""

import cupy as cp
import numpy as np

import timing

SIDE = 2048


def remove_stripes(image, keeps_device_arrays):
    if not keeps_device_arrays and isinstance(image, cp.ndarray):
        image = image.get()
    cleaned = cp.asarray(image)
    for _ in range(4):
        ridges = 2 * cleaned - cp.roll(cleaned, 1, 0) - cp.roll(cleaned, -1, 0)
        cleaned = cleaned - 0.25 * ridges.mean(axis=1, keepdims=True)
    return cleaned


def run(trial):
    places = cp.arange(SIDE, dtype=np.float32)
    stripes = 1 + 0.1 * cp.sin(2.3 * places)[:, None]
    total = cp.zeros((SIDE, SIDE), np.float32)
    phase = 0.0
    for _ in trial.steps(60):
        phase += 0.37
        counts = 2 + cp.sin(0.011 * places + phase)[:, None] * cp.cos(0.007 * places - phase)
        total += remove_stripes(cp.log(counts * stripes), trial.is_fixed)
    return total


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
