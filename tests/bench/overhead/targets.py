"""The most that xfertrace should add to a call, against what another tool adds."""

from typing import NamedTuple


class Target(NamedTuple):
    workload: str
    timing: str
    against: str
    most: float
    unit: str = "x"
    other_workload: str | None = None


def of_copies(workload):
    return [
        Target(workload, "device", "nsys", 1.2),
        Target(workload, "device", "CUPTI alone", 0.5, " µs more"),
        Target(workload, "device", "nsys with stacks", 0.25),
        Target(workload, "sampled", "nsys", 0.4),
        Target(workload, "host", "nsys", 0.3),
    ]


def of_threads(workload):
    return Target(f"{workload}, 8 threads", "device", "device", 1.3, other_workload=workload)


TARGETS = [
    *of_copies("CUDA: async copy"),
    *of_copies("CUDA: blocking copy"),
    Target("CUDA: frame loop", "device", "nsys", 1.2),
    Target("CUDA: kernel", "device", "nsys", 1.0),
    of_threads("CUDA: async copy"),
    Target("PyTorch: copy_", "device", "torch.profiler", 0.35),
    Target("OpenCL on NVIDIA: write", "device", "CLIntercept", 0.7),
    Target("OpenCL on NVIDIA: write", "host", "CLIntercept", 0.05),
    of_threads("OpenCL on NVIDIA: write"),
    Target("OpenCL on PoCL: write", "device", "events alone", 1.45, "x in all"),
    of_threads("OpenCL on PoCL: write"),
]
