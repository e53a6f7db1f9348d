"""Compares the time in a report's rows with what an untraced loop loses to its transfers.

Each case has one step that copies and one that finds its data on the device already. They
alternate, and the loss is the difference of their means. A traced and an untraced process take
turns, as a machine's speed drifts. It needs a GPU, PyTorch, accelerate, CuPy, JAX and Numba.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

TURNS, STEPS = 20, 5
SHAPE = (2048, 4096)


def with_torch(prepare):
    import torch

    table = torch.rand(SHAPE)
    copy = prepare(torch, table)
    resident = torch.rand(SHAPE, device="cuda")
    return lambda: copy().sum().item(), lambda: resident.sum().item()


def torch_pageable():
    return with_torch(lambda torch, table: table.cuda)


def torch_sliced():
    return with_torch(lambda torch, table: lambda: table[:, ::2].cuda())


def torch_converted():
    return with_torch(lambda torch, table: lambda: table.to("cuda", torch.bfloat16))


def torch_download():
    import torch

    resident, table = torch.rand(SHAPE, device="cuda"), torch.zeros(SHAPE, dtype=torch.float64)
    return lambda: table.copy_(resident), torch.cuda.synchronize


def accelerate_offload():
    import accelerate
    import torch

    def layers():
        return torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, bias=False) for _ in range(3)))

    offloaded, resident = accelerate.cpu_offload(layers(), "cuda"), layers().cuda()
    inputs = torch.rand(8, 4096, device="cuda")
    torch.set_grad_enabled(False)
    return lambda: offloaded(inputs).sum().item(), lambda: resident(inputs).sum().item()


def cupy_bounced():
    import cupy
    import numpy

    table = numpy.ones(SHAPE, numpy.float32)
    resident = cupy.asarray(table)
    return lambda: cupy.asarray(table).sum().get(), lambda: resident.sum().get()


def with_jax(dtype):
    import jax
    import numpy

    table, total = numpy.ones(SHAPE, dtype), jax.jit(lambda array: array.sum())
    resident = jax.numpy.ones(SHAPE)
    return lambda: float(total(table)), lambda: float(total(resident))


def jax_bounced():
    return with_jax("float32")


def jax_converted():
    return with_jax("float64")


def numba_implicit():
    import numpy
    from numba import cuda

    @cuda.jit
    def touch(array):
        array[0, 0] += 1

    table = numpy.ones(SHAPE, numpy.float32)
    resident = cuda.to_device(table)
    return lambda: touch[1, 1](table), lambda: (touch[1, 1](resident), cuda.synchronize())


CASES = (
    *(torch_pageable, torch_sliced, torch_converted, torch_download, accelerate_offload),
    *(cupy_bounced, jax_bounced, jax_converted, numba_implicit),
)


def serve(name):
    """For each line of input, takes a turn and prints the mean nanoseconds that a step lost."""
    steps = globals()[name]()
    for _ in sys.stdin:
        lost = 0
        for _ in range(STEPS):
            marks = [time.perf_counter_ns()]
            for step in steps:
                step()
                marks.append(time.perf_counter_ns())
            lost += 2 * marks[1] - marks[0] - marks[2]
        print(lost / STEPS, flush=True)


def xfertrace(*arguments):
    command = (sys.executable, "-m", "xfertrace", *arguments)
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def start(name, python, trace=None):
    env = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if trace:
        env |= {"LD_PRELOAD": xfertrace("lib").strip(), "XFERTRACE_OUTPUT": str(trace)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen((python, __file__, "--serve", name), env=env, bufsize=0, **pipes)


def take_turns(processes):
    for process in processes:
        process.stdin.write(b"\n")
    return [float(process.stdout.readline()) for process in processes]


def measure(untraced, traced, trace, since):
    """In milliseconds a step: the loss untraced and traced, and the rows' time and staging."""
    turns = [take_turns([untraced]) + take_turns([traced]) for _ in range(TURNS)]
    for process in (untraced, traced):
        process.communicate()
    report = json.loads(xfertrace("report", "--json", f"--from={since}", trace))
    steps = TURNS * STEPS
    # Both kinds of step download a small result.
    rows = [r for r in report["arrays"] if r["copies"] >= steps and r["bytes"] > 1000 * r["copies"]]
    sums = (sum(row[key] for row in rows) / steps for key in ("time_ns", "staging_ns"))
    return [value / 1e6 for value in (*map(statistics.mean, zip(*turns, strict=True)), *sums)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[case.__name__ for case in CASES])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
        return
    print("| Case | Lost untraced | Lost traced | Rows | Staging | Rows against untraced |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as traces:
        pairs = {
            name: (start(name, options.python), start(name, options.python, f"{traces}/{name}/"))
            for name in options.cases
        }
        began = time.monotonic()
        # The first turn compiles, and is left out. The pause makes up for the processes' starts.
        for pair in pairs.values():
            take_turns(pair)
        since = f"{time.monotonic() - began + 1:.3f}"
        time.sleep(2)
        for name, pair in pairs.items():
            times = measure(*pair, f"{traces}/{name}", since)
            cells = [name, *(f"{value:.2f}" for value in times), f"{times[2] / times[0] - 1:+.0%}"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
