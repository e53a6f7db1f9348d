"""Each layer's state comes down after a step, and goes back up unchanged for the next.

The fix keeps it on the device.
"""

import cupy as cp
import numpy as np

import timing

LAYERS = 12
LENGTH = 1 << 19


def advance(state, layer):
    return state * 0.5 + (layer + 1) * state[::-1] * 0.04 + 1


def run(trial):
    past = [np.ones(LENGTH, np.float32) for _ in range(LAYERS)]
    advance(cp.ones(LENGTH, np.float32), 0)
    with trial.timed():
        if trial.is_fixed:
            past = [cp.asarray(state) for state in past]
        for _ in range(40):
            for layer in range(LAYERS):
                if trial.is_fixed:
                    past[layer] = advance(past[layer], layer)
                else:
                    state = cp.asarray(past[layer])
                    state = advance(state, layer)
                    past[layer] = cp.asnumpy(state)


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
