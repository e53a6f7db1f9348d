"""A blocking upload of 40 bytes drains the queue at each step, so the host's work and the kernels
never overlap.

The fix is non_blocking=True.
"""

import torch

import timing


def run(trial):
    weights = torch.rand(8192, 8192, device="cuda", dtype=torch.bfloat16)
    class_weights = torch.ones(10)
    for _ in trial.steps(100):
        timing.work_on_host(8)
        for _ in range(6):
            hidden = weights @ weights
        loss = hidden.float().mean()
        if trial.is_fixed:
            loss = loss * class_weights.to("cuda", non_blocking=True)
        else:
            loss = loss * class_weights.to("cuda")


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
