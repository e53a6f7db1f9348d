"""A slice is not contiguous, so PyTorch packs it into a new host buffer before each upload.

The fix slices on the device.
"""

import torch

import timing


def run(trial):
    table = torch.randn(4096, 4096)
    for _ in trial.steps(25):
        table[0, 0] += 1
        if trial.is_fixed:
            block = table.cuda()[:, :4000]
        else:
            block = table[:, :4000].cuda()
        block.sum()


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
