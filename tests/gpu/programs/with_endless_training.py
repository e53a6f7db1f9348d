"""Trains until its input is closed."""

import select
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.Linear(4096, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
batch = {"image": torch.randn(256, 4096), "label": torch.randint(10, (256,)).pin_memory()}
print("started", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    moved = {key: value.to("cuda", non_blocking=True) for key, value in batch.items()}
    loss = torch.nn.functional.cross_entropy(model(moved["image"]), moved["label"])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
