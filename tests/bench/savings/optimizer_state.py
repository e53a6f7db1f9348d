"""An optimizer keeps its state in pinned host memory between steps. It gets it there with
`.cpu().pin_memory()`, so each tensor lands in new pageable memory, and is then copied again.

The fix downloads straight into pinned buffers that it keeps, and waits once for all of them.
https://github.com/PrimeIntellect-ai/prime-rl/pull/3552
"""

import torch

import timing

LAYERS = 4
WIDTH = 3072
BATCH_SIZE = 1024


def reconstruction_error(weights, batch):
    hidden = batch
    for weight in weights:
        hidden = torch.tanh(hidden @ weight)
    return (hidden - batch).square().mean()


def run(trial):
    weights = [
        (torch.randn(WIDTH, WIDTH, device="cuda") / 55).requires_grad_() for _ in range(LAYERS)
    ]
    offloaded = [torch.zeros(WIDTH, WIDTH, pin_memory=True) for _ in weights]
    for _ in trial.steps(8):
        batch = torch.randn(BATCH_SIZE, WIDTH, device="cuda")
        gradients = torch.autograd.grad(reconstruction_error(weights, batch), weights)
        momenta = [state.to("cuda", non_blocking=True) for state in offloaded]
        with torch.no_grad():
            for weight, momentum, gradient in zip(weights, momenta, gradients, strict=True):
                weight -= 0.1 * momentum.mul_(0.9).add_(gradient)
        for index, momentum in enumerate(momenta):
            if trial.is_fixed:
                offloaded[index].copy_(momentum, non_blocking=True)
            else:
                offloaded[index] = momentum.cpu().pin_memory()
        torch.cuda.synchronize()
        del momenta, momentum


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
