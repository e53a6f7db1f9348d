"""CUDA has started, and the recorder has chosen its CUPTI, before PyTorch loads its own."""

import ctypes
import importlib
import os
import sys

assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
importlib.import_module("with_torch_profiler")
# In this order, traced or not, the driver's exit handler calls the profiler after its destruction.
sys.stdout.flush()
os._exit(0)
