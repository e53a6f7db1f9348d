"""Zeros are made on the host, and uploaded, at each step.

The fix makes them on the device.
"""

import torch

import timing

ROWS = 256
VOCABULARY = 40_000


def run(trial):
    words = torch.randint(VOCABULARY, (ROWS, 8), device="cuda")
    for _ in trial.steps(40):
        if trial.is_fixed:
            votes = torch.zeros(ROWS, VOCABULARY, device="cuda")
        else:
            votes = torch.zeros(ROWS, VOCABULARY).to("cuda")
        votes.scatter_(1, words, 1.0).softmax(1)


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
