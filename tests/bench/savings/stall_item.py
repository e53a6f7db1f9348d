"""`loss.item()` drains the queue at each step, so the host's work and the kernels never overlap.

The fix adds up the losses on the device, and reads the sum once.
"""

import torch

import timing


def run(trial):
    weights = torch.rand(8192, 8192, device="cuda", dtype=torch.bfloat16)
    total = torch.zeros((), device="cuda") if trial.is_fixed else 0.0
    for _ in trial.steps(100):
        timing.work_on_host(8)
        for _ in range(6):
            hidden = weights @ weights
        loss = hidden.float().mean()
        if trial.is_fixed:
            total += loss
        else:
            total += loss.item()
    return float(total)


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
