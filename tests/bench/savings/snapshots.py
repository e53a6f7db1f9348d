"""get() makes a new NumPy array for each snapshot of a wave, so each download lands in pageable
memory that has never been touched.

The fix passes one pinned array as `out`.
https://github.com/cupy/cupy/issues/1937
https://github.com/cupy/cupy/pull/1970
"""

import cupy as cp
import cupyx
import numpy as np

import timing

SIDE = 4000


def advance(field, previous):
    neighbours = sum(cp.roll(field, shift, axis) for shift in (-1, 1) for axis in (0, 1))
    return 2 * field - previous + 0.25 * (neighbours - 4 * field), field


def run(trial):
    # Otherwise a later repeat would reuse the block that the first one paid to pin.
    cp.get_default_pinned_memory_pool().free_all_blocks()
    places = cp.arange(SIDE, dtype=np.float32)
    field = cp.sin(0.31 * places)[:, None] * cp.cos(0.17 * places)
    field, previous = advance(field, field)
    gauges = []
    with trial.timed():
        if trial.is_fixed:
            snapshot = cupyx.empty_pinned(field.shape, field.dtype)
        for _ in range(24):
            field, previous = advance(field, previous)
            if trial.is_fixed:
                field.get(out=snapshot)
            else:
                snapshot = field.get()
            gauges.append(snapshot[::500, ::500].copy())
    return gauges


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
