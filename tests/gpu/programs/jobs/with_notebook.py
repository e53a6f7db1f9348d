# Names: model sample.rgb sample.depth
from IPython.core.interactiveshell import InteractiveShell

CELLS = [
    """
import dataclasses, torch
torch.manual_seed(0)
@dataclasses.dataclass
class Sample:
    rgb: torch.Tensor
    depth: torch.Tensor
model = torch.nn.Conv2d(3, 1, 3, padding=1).cuda()
""",
    """
for _ in range(20):
    sample = Sample(torch.rand(8, 3, 480, 640), torch.rand(8, 1, 480, 640))
    error = (model(sample.rgb.cuda()) - sample.depth.cuda()).abs().mean()
    print(error.item().hex())
""",
]
shell = InteractiveShell()
for cell in CELLS:
    shell.run_cell(cell).raise_error()
