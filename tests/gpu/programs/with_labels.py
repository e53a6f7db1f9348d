import cupy
import numpy
import torch

import xfertrace

host = xfertrace.label(torch.ones(1001), "density")
device = xfertrace.label(torch.empty(1001, device="cuda"), "field")
with torch.cuda.nvtx.range("upload"):
    device.copy_(host)
other = xfertrace.label(cupy.empty(1002, numpy.float32), "other field")
other.set(xfertrace.label(numpy.ones(1002, numpy.float32), "pressure"))
