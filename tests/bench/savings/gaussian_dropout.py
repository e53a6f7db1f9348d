"""A dropout layer draws new noise on the host in each forward pass, only to upload it.

The fix draws it on the device.
https://github.com/j-min/Dropouts/issues/1
"""

import torch
from torch import nn

import timing

BATCH_SIZE = 1024
WIDTH = 1024
CLASSES = 10


class GaussianDropout(nn.Module):
    def __init__(self, draws_on_device):
        super().__init__()
        self.draws_on_device = draws_on_device

    def forward(self, hidden):
        if self.draws_on_device:
            noise = torch.randn(hidden.shape, device=hidden.device)
        else:
            noise = torch.randn(hidden.shape)
            noise = noise.to(hidden.device)
        return hidden * (1 + 0.5 * noise)


def run(trial):
    model = nn.Sequential(
        nn.Linear(WIDTH, WIDTH, device="cuda"),
        GaussianDropout(trial.is_fixed),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH, device="cuda"),
        GaussianDropout(trial.is_fixed),
        nn.ReLU(),
        nn.Linear(WIDTH, CLASSES, device="cuda"),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in trial.steps(50):
        samples = torch.randn(BATCH_SIZE, WIDTH, device="cuda")
        labels = samples[:, :CLASSES].argmax(1)
        nn.functional.cross_entropy(model(samples), labels).backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
