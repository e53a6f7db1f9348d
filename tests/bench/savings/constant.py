"""A constant is made in the loop. Its upload waits for the stream, so the host's work cannot
overlap the kernels.

The fix makes it once.
"""

import torch

import timing


def run(trial):
    weights = torch.randn(4096, 4096, device="cuda")
    if trial.is_fixed:
        scale = torch.tensor([0.5, 1.0, 2.0], device="cuda")
    for _ in trial.steps(80):
        timing.work_on_host(2)
        hidden = weights @ weights
        if not trial.is_fixed:
            scale = torch.tensor([0.5, 1.0, 2.0], device="cuda")
        hidden[:, :3] *= scale


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
