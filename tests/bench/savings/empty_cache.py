"""A training loop empties PyTorch's cache after each step. So the device memory of the batch, the
activations and the gradients goes back to the driver, and the next step has to ask for it again.

The fix leaves the cache alone.
https://github.com/huggingface/transformers/pull/31530
"""

import torch
from torch import nn

import timing

STEPS = 50
BATCH_SIZE = 8192
FEATURES = 256
WIDTH = 4096
ON_DEVICE = {"device": "cuda", "dtype": torch.bfloat16}


def train(model, optimizer, batch):
    samples = batch.to("cuda", non_blocking=True)
    nn.functional.mse_loss(model(samples), samples).backward()
    optimizer.step()
    optimizer.zero_grad()


def run(trial):
    # Otherwise a repeat would start with the blocks of the one before it.
    torch.cuda.empty_cache()
    dataset = torch.empty(STEPS + 1, BATCH_SIZE, FEATURES, dtype=torch.bfloat16, pin_memory=True)
    batches = iter(dataset.uniform_(-1, 1))
    model = nn.Sequential(
        nn.Linear(FEATURES, WIDTH, **ON_DEVICE),
        nn.GELU(),
        nn.Linear(WIDTH, WIDTH, **ON_DEVICE),
        nn.GELU(),
        nn.Linear(WIDTH, WIDTH, **ON_DEVICE),
        nn.GELU(),
        nn.Linear(WIDTH, FEATURES, **ON_DEVICE),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in trial.steps(STEPS):
        train(model, optimizer, next(batches))
        if not trial.is_fixed:
            torch.cuda.empty_cache()


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
