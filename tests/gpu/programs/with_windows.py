"""Ten steps, of which 3 and 4 are between the profiler's calls, and 7 is in a range of its own."""

import torch

pinned, pageable = torch.ones(250_001).pin_memory(), torch.ones(250_002)
captured = torch.ones(250_003).pin_memory()
target, square = torch.zeros(250_003, device="cuda"), torch.ones(2048, 2048, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    target.copy_(captured, non_blocking=True)

for step in range(10):
    # This is still running when a window opens.
    product = square @ square
    if step == 3:
        torch.cuda.profiler.start()
    with torch.cuda.nvtx.range(f"step {step}"):
        total = pageable.cuda().sum() + pinned.to("cuda", non_blocking=True).sum()
        # And this when one closes.
        graph.replay()
    if step == 4:
        torch.cuda.profiler.stop()
print(total.item())
