"""CUDA has started, and the recorder has chosen its CUPTI, before PyTorch loads its own."""

import ctypes
import importlib

assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
importlib.import_module("with_torch_profiler")
