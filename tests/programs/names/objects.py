"""Arrays that no line spells. `# BYTES: NAME PART` says what each copy must be called."""

import collections
import dataclasses

import framework
from framework import Module, Tensor


@dataclasses.dataclass
class Scan:
    depth: Tensor


class Frame:
    __slots__ = ("rgb",)


def run_step():
    return images.cuda()


Pair = collections.namedtuple("Pair", "left right")
for _ in range(40):
    # 1004: batch['image'] None
    # 1008: batch['mask'] None
    batch = {"image": Tensor(1004), "mask": Tensor(1008)}
    batch = {k: v.to("cuda") for k, v in batch.items()}

scan, frame, pair = Scan(Tensor(1012)), Frame(), Pair(Tensor(1020), Tensor(1024))
frame.rgb = Tensor(1016)
framework.send(scan)  # 1012: scan.depth None
framework.send(frame)  # 1016: frame.rgb None
framework.send(pair)  # 1020: pair.left None
# 1024: pair.right None
inputs = framework.Encoding(ids=Tensor(1028))
framework.send(inputs)  # 1028: inputs['ids'] None
framework.train(lambda: {"pixels": Tensor(1032)})  # 1032: batch['pixels'] None

# 1036: model head.weight
# 1040: model bias
model = Module(head=Module(weight=Tensor(1036)), bias=Tensor(1040)).cuda().eval()
big = Module()
framework.offload(big, **{"0.weight": Tensor(1044), "1.weight": Tensor(1048)})
for _ in range(3):
    big()  # 1044: big 0.weight
    # 1048: big 1.weight
layers = [Tensor(1052), Tensor(1056)]
for t in layers:
    t.cuda()  # 1052: layers [0]
    # 1056: layers [1]
checkpoint = {"fc.weight": Tensor(1060)}
framework.send(checkpoint)  # 1060: checkpoint fc.weight

images = Tensor(1064)
warm = images.cuda()
for _ in range(3):
    run_step()  # 1064: images None
history = []
for _ in range(5):
    sample = Tensor(1068)
    history.append(sample)
    sample.cuda()  # 1068: sample None
for data in [(Tensor(1072), 0), (Tensor(1072), 1)]:
    photos, label = data
    photos.cuda()  # 1072: photos None
framework.fill(1076)
