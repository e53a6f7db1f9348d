"""PyTorch's arrays that no line spells. It prints all that inspecting them could disturb."""

import sys

import torch
from torch.overrides import TorchFunctionMode

DEVICE = sys.argv[1]
calls, graphs = [], []


class SpyMode(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        calls.append(func.__name__)
        return func(*args, **kwargs or {})


class SpyTensor(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        calls.append(func.__name__)
        return super().__torch_function__(func, types, args, kwargs or {})


def keep_graph(module, _inputs):
    graphs.append(str(module.graph))
    return module.forward


@torch.compile(backend=keep_graph, fullgraph=True)
def compiled(tensor):
    return tensor.to(DEVICE)


table = torch.rand(1024, 1024).pin_memory()
wide = torch.rand(512, 512, dtype=torch.float64)
half, result = torch.rand(256, 256).half(), torch.zeros(1024, 1024)
pixels, frames, noise = torch.ones(1 << 20).byte(), torch.rand(64, 4096), torch.rand(1 << 18)
weights = torch.rand(300)
for _ in range(4):
    block = table[:, ::2].to(DEVICE)
    narrow = wide.to(DEVICE, torch.float32)
    half.to(DEVICE, torch.bfloat16)
    result[:, ::2].copy_(block)
    pixels.float().to(DEVICE)
    frames[::2].contiguous().pin_memory().to(DEVICE, non_blocking=True)
    noise.pin_memory().to(DEVICE, non_blocking=True)
    batch = {"image": torch.rand(8, 3, 32, 32), "label": torch.arange(8)}
    batch = {k: v.to(DEVICE) for k, v in batch.items()}
    compiled(weights)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Linear(64, 8)).to(DEVICE).eval()

own = torch.rand(500).as_subclass(SpyTensor)
without_memory = torch.eye(4).to_sparse(), torch.empty(3, device="meta")
with SpyMode():
    own.to(DEVICE)
traced = torch.jit.trace(lambda tensor: tensor.to(DEVICE), weights, check_trace=False)
print(calls, graphs, [node.kind() for node in traced.graph.nodes()])
