import torch

pageable = torch.ones(1001)
pinned = torch.ones(1002).pin_memory()
for _ in range(3):
    first = pageable.to("cuda")
second = pinned.to("cuda", non_blocking=True)
third = second.clone()
assert (first * 2).cpu()[0] == 2
assert third.sum().item() == 1002

source = torch.ones(1003).pin_memory()
target = torch.zeros(1003, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    target.copy_(source, non_blocking=True)
    target.mul_(2)
for _ in range(4):
    graph.replay()
torch.cuda.synchronize()
