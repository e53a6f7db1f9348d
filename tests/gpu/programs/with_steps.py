"""Main loops of known lengths: with_steps.py epochs|tokens|graph|queued"""

import sys

import torch
from torch import nn

model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24))).cuda()
batch = torch.rand(256, 1024)


def epochs():
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    for _ in range(3):
        for step in range(40):
            loss = model(batch.cuda()).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % 5 == 4:
                loss.item()


@torch.no_grad()
def tokens():
    for _ in range(6):
        state = batch.cuda()
        for _ in range(20):
            state = model(state)
            state.argmax().item()


@torch.no_grad()
def graph():
    state = batch.cuda()
    model(state)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        model(state)
    for _ in range(120):
        state.copy_(batch)
        captured.replay()


@torch.no_grad()
def queued():
    state = torch.rand(4096, 4096, device="cuda")
    for _ in range(120):
        (state @ state).relu_()


{loop.__name__: loop for loop in (epochs, tokens, graph, queued)}[sys.argv[1]]()
torch.cuda.synchronize()
