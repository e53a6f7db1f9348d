"""Python's max() walks a device array, and downloads a comparison for each element.

The fix is the array's own max().
"""

import cupy as cp

import timing


def run(trial):
    labels = cp.arange(400) % 97
    for _ in trial.steps(25):
        if trial.is_fixed:
            highest = int(labels.max())
        else:
            highest = int(max(labels))
        assert highest == 96


if __name__ == "__main__":
    timing.main(run, cp.cuda.runtime.deviceSynchronize)
