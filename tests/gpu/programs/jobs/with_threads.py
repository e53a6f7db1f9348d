# Names: encoder request.frames request.audio
import concurrent.futures
import types

import torch

torch.manual_seed(0)
encoder = torch.nn.Linear(1024, 64).cuda()


def handle(request):
    inputs = [tensor.cuda() for tensor in (request.frames, request.audio)]
    return sum(encoder(tensor).sum().item() for tensor in inputs)


requests = (
    types.SimpleNamespace(frames=torch.rand(2048, 1024), audio=torch.rand(512, 1024))
    for _ in range(24)
)
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    print([answer.hex() for answer in pool.map(handle, requests)])
