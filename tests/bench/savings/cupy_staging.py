"""cp.asarray first copies a pageable array into a pinned buffer, which is most of the loop.

The fix keeps the array in pinned memory. It still uploads the same data at each step.
"""

import cupy as cp
import cupyx
import numpy as np

import timing


def run(trial):
    embeddings = np.random.default_rng(0).random((20_000, 512), np.float32)
    cp.zeros(embeddings.shape, np.float32).sum().get()
    with trial.timed():
        if trial.is_fixed:
            pinned = cupyx.empty_like_pinned(embeddings)
            pinned[:] = embeddings
            database = cp.empty(embeddings.shape, np.float32)
        for _ in range(100):
            if trial.is_fixed:
                database.set(pinned)
            else:
                database = cp.asarray(embeddings)
            database.sum().get()


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
