"""A download only looks slow, because it waits for the matrix products before it.

The "fix" synchronises first, which moves the wait and saves nothing.
"""

import torch

import timing


def run(trial):
    weights = torch.randn(4096, 4096, device="cuda") / 64
    sample = torch.randn(16, 4096)
    for _ in trial.steps(40):
        sample[0, 0] += 1
        features = sample.cuda()
        deep = weights @ weights @ weights @ weights
        prediction = features @ deep
        if trial.is_fixed:
            torch.cuda.synchronize()
        answer = prediction.cpu()
    return answer


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
