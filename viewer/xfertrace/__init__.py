"""Find the arrays that cost a CUDA or OpenCL program its transfer time."""
