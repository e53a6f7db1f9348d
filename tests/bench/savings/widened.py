"""One call of to() both uploads bytes and makes floats of them. PyTorch converts on the host, into
a new buffer, and sends four times as much.

The fix uploads the bytes, and converts on the device.
https://github.com/pytorch/pytorch/issues/58812
"""

import numpy as np
import torch
from torch import nn

import timing

STEPS = 30


@torch.no_grad()
def run(trial):
    video = np.random.default_rng(0).integers(256, size=(STEPS, 16, 3, 512, 512), dtype=np.uint8)
    encoder = nn.Sequential(
        nn.Conv2d(3, 32, 8, stride=4, device="cuda"),
        nn.ReLU(),
        nn.Conv2d(32, 64, 4, stride=2, device="cuda"),
        nn.AdaptiveAvgPool2d(1),
    )
    encoder(torch.ones(video.shape[1:], dtype=torch.uint8, device="cuda").float() / 255)
    features = []
    with trial.timed():
        for frames in torch.from_numpy(video):
            if trial.is_fixed:
                pixels = frames.to("cuda").to(torch.float32)
            else:
                pixels = frames.to("cuda", torch.float32)
            features.append(encoder(pixels / 255))
    return features


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
