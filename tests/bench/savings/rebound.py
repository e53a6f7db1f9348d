"""`slot.host` is allocated pinned, but then bound to an ordinary array. So the upload is pageable,
and the pinned block is never used.

The fix produces the data in the pinned block. Copying it there would cost more than it gains.
"""

import types

import cupy as cp
import cupyx
import numpy as np

import timing

SHAPE = (32, 3, 224, 224)


def run(trial):
    slot = types.SimpleNamespace()
    slot.host = cupyx.empty_pinned(SHAPE, np.float32)
    slot.device = cp.empty(SHAPE, np.float32)
    images = slot.host if trial.is_fixed else np.empty(SHAPE, np.float32)
    images.fill(1)
    for _ in trial.steps(100):
        images[0, 0, 0, 0] += 1
        slot.host = images
        slot.device.set(slot.host)
        slot.device *= 2
        cp.cuda.runtime.deviceSynchronize()


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
