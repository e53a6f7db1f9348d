"""What tracing adds to the PyTorch workloads, with and without inspection. The three processes stay
up and take turns in a shuffled order, and each turn is compared with the untraced one beside it."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tools

WORKLOADS = 2


def take_turn(process):
    """Returns the workload's name, and its nanoseconds a call."""
    print("go", file=process.stdin, flush=True)
    [result] = json.loads(process.stdout.readline()).items()
    return result


def measure(processes, turns):
    # The others are still starting during a process's first turn.
    [workload] = {take_turn(process)[0] for process in processes.values()}
    times = {name: [] for name in processes}
    for _ in range(turns):
        for name in random.sample(list(processes), len(processes)):
            times[name].append(take_turn(processes[name])[1] / 1000)
    bare = times.pop("bare")
    for name, own in times.items():
        added = [traced - untraced for traced, untraced in zip(own, bare, strict=True)]
        low, median, high = statistics.quantiles(added, method="inclusive")
        cells = f"{statistics.median(bare):.2f} | {median:.2f} | {low:.2f} to {high:.2f}"
        print(f"| {workload} | {name} | {cells} |", flush=True)
    for process in processes.values():
        print(file=process.stdin, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorder", type=Path, default=tools.BUILD / "lib/libxfertrace.so")
    parser.add_argument("--python", default=sys.executable, help="one that has torchvision")
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()
    traced = tools.xfertrace(options.recorder.resolve(strict=True), "device")
    without = tools.Tool(env=traced.env | {"XFERTRACE_INSPECT": 0})
    command = options.python, Path(__file__).with_name("torch_calls.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    print("| Workload | Inspection | Untraced, µs | Added | Quartiles |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        processes = {
            name: tool.start(command, scratch, {"BENCH_TURNS": 1}, **pipes)
            for name, tool in {"bare": tools.Tool(), "on": traced, "off": without}.items()
        }
        for _ in range(WORKLOADS):
            measure(processes, options.turns)
        for process in processes.values():
            process.communicate()


if __name__ == "__main__":
    main()
