# Names: network features targets
import torch
from torch._dynamo.utils import counters

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(4096, 512), torch.nn.GELU(), torch.nn.Linear(512, 64))
network.cuda()
optimizer = torch.optim.SGD(network.parameters(), 0.01)


@torch.compile(fullgraph=True)
def loss_of(features, targets):
    return (network(features.cuda()) - targets.cuda()).square().mean()


for _ in range(30):
    features, targets = torch.rand(1024, 4096), torch.rand(1024, 64)
    loss_of(features, targets).backward()
    optimizer.step()
    optimizer.zero_grad()
print(counters["stats"]["unique_graphs"], network[0].weight.double().sum().item().hex())
