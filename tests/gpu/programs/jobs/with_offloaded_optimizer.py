# Names: network optimizer.state features
import torch


def move_state(optimizer, device):
    for state in optimizer.state.values():
        for key, value in state.items():
            if key != "step":
                state[key] = value.to(device)


torch.manual_seed(0)
network = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(6))).cuda()
optimizer = torch.optim.AdamW(network.parameters())
for _ in range(8):
    features = torch.rand(256, 2048)
    network(features.cuda()).square().mean().backward()
    move_state(optimizer, "cuda")
    optimizer.step()
    optimizer.zero_grad()
    move_state(optimizer, "cpu")
print([p.double().sum().item().hex() for p in network.parameters()])
