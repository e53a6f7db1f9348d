"""Compares the tracer's time as the report gives it with what tracing adds to a launch-bound job.

Several processes of each mode stay up and take turns in a shuffled order.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tools
import xfertrace
from xfertrace.trace.jobs import select

# As in generate.py.
WARM_UP = 4


def reported_ns(directory, turns):
    """For one turn, from the part of the trace after the warm-up."""
    [file] = select([directory]).files
    report = xfertrace.open(directory, start=(turns[0][0] - file.start_time) / 1e9).report
    return report.overhead.time_ns / len(turns)


def take_turns(processes, count):
    for process in processes.values():
        for _ in range(WARM_UP):
            process.stdout.readline()
    turns = {key: [] for key in processes}
    for _ in range(count):
        for key in random.sample(list(processes), len(processes)):
            print(file=processes[key].stdin, flush=True)
            turns[key].append([int(word) for word in processes[key].stdout.readline().split()])
    for process in processes.values():
        process.stdin.close()
    for process in processes.values():
        process.wait()
    return turns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorder", type=Path, default=tools.BUILD / "lib/libxfertrace.so")
    parser.add_argument("--python", default=sys.executable, help="one that has transformers")
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()
    recorder = options.recorder.resolve(strict=True)
    modes = {"untraced": tools.Tool()}
    modes |= {mode: tools.xfertrace(recorder, mode) for mode in ("device", "host")}
    modes["device, no inspection"] = tools.Tool(env=modes["device"].env | {"XFERTRACE_INSPECT": 0})
    command = options.python, Path(__file__).with_name("generate.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as scratch:
        keys = [(mode, number) for mode in modes for number in range(options.processes)]
        homes = {key: Path(tempfile.mkdtemp(dir=scratch)) for key in keys}
        processes = {
            key: modes[key[0]].start(command, str(homes[key]), {}, **pipes) for key in keys
        }
        turns = take_turns(processes, options.turns)
        times = {key: statistics.median(end - start for start, end in turns[key]) for key in keys}
        bare = statistics.mean(times[key] for key in keys if key[0] == "untraced")
        print("| Mode | A turn in each process, ms | Added | Reported |\n|---|---|--:|--:|")
        for mode in modes:
            own = [key for key in keys if key[0] == mode]
            cells = [mode, ", ".join(f"{times[key] / 1e6:.0f}" for key in own), "", ""]
            if mode != "untraced":
                added = statistics.mean(times[key] for key in own) - bare
                reported = statistics.mean(reported_ns(homes[key], turns[key]) for key in own)
                cells[2:] = f"{added / 1e6:.1f}", f"{reported / 1e6:.1f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
