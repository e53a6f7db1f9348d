# Names: model averaged images checkpoint['model'] checkpoint['optimizer']['state']
# Names: resumed['model'] resumed['optimizer']['state']
import tempfile

import safetensors.torch
import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
images = torch.rand(8, 3, 64, 64)
model(images.cuda()).sum().backward()
optimizer.step()
with tempfile.TemporaryDirectory() as folder:
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, f"{folder}/last.pt")
    safetensors.torch.save_file(model.state_dict(), f"{folder}/averaged.safetensors")

    checkpoint = torch.load(f"{folder}/last.pt", map_location="cpu")
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    averaged = safetensors.torch.load_file(f"{folder}/averaged.safetensors", device="cuda")
    resumed = torch.load(f"{folder}/last.pt", map_location="cuda")
print(averaged["fc.bias"].sum().item(), len(resumed["model"]))
