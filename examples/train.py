"""A small PyTorch training loop, on made-up images: xfertrace run -- python train.py"""

import torch
from torch import nn
from torch.cuda import nvtx

STEPS, BATCH, CLASSES = 40, 128, 10


def main() -> None:
    model = nn.Sequential(
        nn.Conv2d(3, 64, 5, stride=2),
        nn.ReLU(),
        nn.Conv2d(64, 128, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(128, CLASSES),
    )
    model.to("cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = [(torch.rand(BATCH, 3, 128, 128), torch.randint(CLASSES, (BATCH,))) for _ in range(4)]
    class_weights = torch.ones(CLASSES)
    for step in range(STEPS):
        images, labels = batches[step % len(batches)]
        with nvtx.range(f"step {step}"):
            with nvtx.range("load"):
                inputs = images.to("cuda")
                targets = labels.to("cuda")
            with nvtx.range("forward"):
                scores = model(inputs)
                loss = nn.functional.cross_entropy(scores, targets, class_weights.to("cuda"))
            with nvtx.range("backward"):
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            last_loss = loss.item()
    print(f"loss {last_loss:.3f}")


if __name__ == "__main__":
    main()
