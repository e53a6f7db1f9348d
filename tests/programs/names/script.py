"""Uses a stand-in for PyTorch. `# SIZE: HOST DEVICE` says what each copy must be called."""

import threading

import torch
from torch import Tensor, as_tensor


def upload(values, device="gpu"):
    return values.to(device)


class Trainer:
    def __init__(self):
        self.weights = Tensor(1005)

    def step(self, batch):
        self.weights.cuda()  # 1005: self.weights None
        moved = batch["image"][2:].to("gpu")  # 1006: batch['image'] moved
        return moved.detach()


class Base:
    def load(self, first, second):
        first = first.detach()
        first.cuda()
        self.weights.cuda()  # 1016: self.weights None


class Derived(Base):
    def load(self, photos, depths):
        self.weights = Tensor(1016)
        Base.load(self, photos, depths)


def in_turn(current):
    for size in (1014, 1014):
        current.cuda()  # 1014: current None
        current = Tensor(size)


logits, scans = Tensor(1013), Tensor(1015)
torch.squeeze(logits).cpu()  # 1013: logits logits
in_turn(Tensor(1014))
Derived().load(scans, logits)  # 1015: scans None
images, labels = Tensor(1001), Tensor(1002)
x = images.to("gpu")  # 1001: images x
größe, y = 0, labels.cuda()  # 1002: labels y
loss, prediction = Tensor(1003), Tensor(1004)
size = 1 + loss.item()  # 1003: loss loss
result = (
    prediction.detach()  # 1004: result prediction
    .cpu()
    .numpy()
)  # fmt: skip
Trainer().step({"image": Tensor(1006)})
mask = Tensor(1007)
upload(mask)  # 1007: mask None
constant = as_tensor([0] * 1008)  # 1008: constant constant
left, right = Tensor(1009), Tensor(1010)
left.cuda(), right.cuda()  # two on one line
Tensor(1011).copies_by_itself()
accuracy = Tensor(1017)
print("accuracy", accuracy)  # 1017: accuracy accuracy
checkpoint = torch.load(1021)  # 1021: checkpoint checkpoint
picture = Tensor(1022)
torch.to_image("RGB", picture)  # 1022: picture picture
worker = threading.Thread(target=Tensor(1012).cuda)
worker.start()
worker.join()
