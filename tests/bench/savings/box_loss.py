"""A detector's loss picks the boxes that overlap their targets with a boolean index. Each use of it
downloads a count, so the host waits for the backbone, and prepares the next batch only after it.

The fix clamps the sides at zero, and needs no index.
https://github.com/pytorch/vision/pull/9518
"""

import torch
from torch import nn

import timing

BOXES = 16_384
WIDTH = 4096


def corners(raw):
    centres, sizes = raw.sigmoid().chunk(2, -1)
    return torch.cat([centres - sizes / 4, centres + sizes / 4], -1)


def area(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlap_loss(boxes, targets, clamps):
    sides = torch.min(boxes[:, 2:], targets[:, 2:]) - torch.max(boxes[:, :2], targets[:, :2])
    width, height = sides.unbind(-1)
    if clamps:
        shared = width.clamp(min=0) * height.clamp(min=0)
    else:
        overlaps = (width > 0) & (height > 0)
        shared = torch.zeros_like(width)
        shared[overlaps] = width[overlaps] * height[overlaps]
    return 1 - (shared / (area(boxes) + area(targets) - shared + 1e-7)).mean()


def run(trial):
    backbone = torch.randn(6, WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16) / 64
    head = nn.Linear(WIDTH, 4, device="cuda")
    optimizer = torch.optim.SGD(head.parameters(), lr=0.01)
    for _ in trial.steps(45):
        timing.work_on_host(4)
        features = torch.randn(BOXES, WIDTH, device="cuda", dtype=torch.bfloat16)
        targets = corners(torch.randn(BOXES, 4, device="cuda"))
        for weight in backbone:
            features = torch.tanh(features @ weight)
        overlap_loss(corners(head(features.float())), targets, trial.is_fixed).backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
