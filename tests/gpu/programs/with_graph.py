"""Replays a small CUDA graph many times, and waits for each result."""

import torch

model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(20)]).cuda()
inputs = torch.ones(8, 256, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.no_grad():
    model(inputs)
    with torch.cuda.graph(graph):
        outputs = model(inputs)
for _ in range(12_000):
    graph.replay()
    outputs[0, 0].item()
