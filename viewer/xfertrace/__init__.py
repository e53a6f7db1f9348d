"""Find the arrays that cost a CUDA or OpenCL program its transfer time."""

from xfertrace.labels import label

__all__ = ["label"]
