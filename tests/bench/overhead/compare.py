"""Runs each workload bare, under xfertrace and under each peer, in turns, and prints the time that
each adds to a call, and how that compares. Peers that are not given are left out."""

import argparse
import json
import random
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from targets import TARGETS

import tools

SUITES = ("CUDA", "OpenCL on NVIDIA", "OpenCL on PoCL", "PyTorch")
DRIVERS = {"OpenCL on NVIDIA": "libnvidia-opencl.so.1", "OpenCL on PoCL": "libpocl.so.2"}


def contenders(suite, options):
    timings = tools.TIMINGS[:1] if suite == "PyTorch" else tools.TIMINGS
    found = {"bare": tools.Tool()} | {t: tools.xfertrace(options.recorder, t) for t in timings}
    if suite == "PyTorch":
        found["torch.profiler"] = tools.torch_profiler()
    else:
        found["outside a window"] = tools.armed(options.recorder)
    if suite == "CUDA":
        found["CUPTI alone"] = tools.cupti_floor()
    if suite == "CUDA" and options.nsys:
        found["nsys"] = tools.nsys(options.nsys)
        found["nsys with stacks"] = tools.nsys(options.nsys, "--cudabacktrace=memory:0")
    if suite in DRIVERS:
        found["events alone"] = tools.events_floor()
    if suite in DRIVERS and options.cliloader:
        found["CLIntercept"] = tools.clintercept(options.cliloader)
    return found


def command_of(suite, options):
    if suite == "PyTorch":
        return options.python, Path(__file__).with_name("torch_calls.py")
    return (tools.BIN / ("cuda_calls" if suite == "CUDA" else "opencl_calls"),)


def measure(suite, options):
    """Nanoseconds a call, in each round, by workload and tool."""
    times = defaultdict(lambda: defaultdict(list))
    turns = list(contenders(suite, options).items())
    with tempfile.TemporaryDirectory() as vendors:
        Path(vendors, "chosen.icd").write_text(DRIVERS.get(suite, "") + "\n")
        for number in range(1, options.rounds + 1):
            print(f"{suite}: round {number} of {options.rounds}", file=sys.stderr, flush=True)
            random.shuffle(turns)
            for name, tool in turns:
                stdout, stderr = tool.run(command_of(suite, options), {"OCL_ICD_VENDORS": vendors})
                for line in re.findall(r'\{".*\}', stdout):
                    [(workload, time)] = json.loads(line).items()
                    times[f"{suite}: {workload}"][name].append(time)
    print(f"{suite} ran on", re.search(r"device: (.*)", stdout + stderr)[1], flush=True)
    return times


def added(times, tool):
    """In microseconds: the median over the rounds, and its quartiles."""
    bare = statistics.median(times["bare"])
    low, median, high = statistics.quantiles(times[tool], method="inclusive")
    return tuple((time - bare) / 1000 for time in (median, low, high))


def print_times(times):
    print("\n| Workload | Under | Added, µs a call | Quartiles |\n|---|---|--:|--:|")
    for workload, by_tool in times.items():
        bare = statistics.median(by_tool["bare"]) / 1000
        for tool in sorted(by_tool, key=lambda tool: (tool != "bare", added(by_tool, tool))):
            median, low, high = added(by_tool, tool)
            under = f"nothing: {bare:.2f} µs" if tool == "bare" else tool
            print(f"| {workload} | {under} | {median:.2f} | {low:.2f} to {high:.2f} |")


def print_targets(times):
    def cost(workload, tool):
        if tool == "bare":
            return statistics.median(times[workload][tool]) / 1000
        return added(times[workload], tool)[0]

    print("\n| Workload | Timing | Against | Target | Measured | |\n|---|---|---|--:|--:|---|")
    for target in TARGETS:
        other = target.other_workload or target.workload
        if target.against not in times.get(other, ()):
            continue
        ours, theirs = cost(target.workload, target.timing), cost(other, target.against)
        if target.unit == "x in all":
            ours, theirs = (own + cost(target.workload, "bare") for own in (ours, theirs))
        figure = ours - theirs if target.unit == " µs more" else ours / theirs
        print(
            f"| {target.workload} | {target.timing} | {target.other_workload or target.against} "
            f"| {target.most}{target.unit} | {figure:.3f}{target.unit} "
            f"| {'met' if figure <= target.most else 'missed'} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorder", type=Path, default=tools.BUILD / "lib/libxfertrace.so")
    parser.add_argument("--nsys", help="the path of Nsight Systems' nsys")
    parser.add_argument("--cliloader", help="the path of CLIntercept's cliloader")
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--json", type=Path, help="also keep each round's figures here")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least two rounds")
    options.recorder = options.recorder.resolve(strict=True)
    times = {}
    for suite in options.suite or SUITES:
        times |= measure(suite, options)
        if options.json:
            options.json.write_text(json.dumps(times))
    print_times(times)
    print_targets(times)


if __name__ == "__main__":
    main()
