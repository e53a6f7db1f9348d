"""How each command's time and memory grow, from a trace with N of one thing to one with 10 N.

It needs PoCL, a CUDA toolkit's NVTX headers, and 2 GB in TMPDIR. Each run has an empty cache and no
stored names. A figure with a ! is over its limit, and the exit status is then 1.
"""

import argparse
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench import growth_traces
from bench.long_traces import viewer

from support.tracing import BIN, PROGRAMS, execute, record
from xfertrace.installation import recorder_library

MOST_GROWTH, MOST_SECONDS, MOST_MIB = 12, 10, 1024

# TRACE, AGAIN and OUT stand for the trace, a second run's trace, and a path to write to.
COMMANDS = {
    "report": ["report", "TRACE"],
    "json": ["report", "TRACE", "--json"],
    **{by: ["report", "TRACE", "--by", by] for by in ("site", "range", "stream", "rank", "device")},
    "diff": ["diff", "TRACE", "AGAIN"],
    "perfetto": ["export", "TRACE", "--format", "perfetto", "-o", "OUT"],
    "parquet": ["export", "TRACE", "--format", "parquet", "-o", "OUT"],
    "csv": ["export", "TRACE", "--format", "csv", "-o", "OUT"],
    "query": ["query", "TRACE", "SELECT name, sum(bytes) FROM copies GROUP BY ALL LIMIT 10"],
    "view": ["view", "TRACE", "-o", "OUT"],
}
# The commands that share the least code.
FEW = ("report", "perfetto", "view")


@dataclass(frozen=True)
class Shape:
    n: int
    about: str
    # The commands that are measured by default.
    commands: tuple[str, ...] = tuple(COMMANDS)


SHAPES = {
    "large": Shape(100_000, "pageable copies of 64 KiB"),
    "queues": Shape(10_000, "queues, with a copy each"),
    "ranges": Shape(10_000, "NVTX names, with a copy each"),
    "sites": Shape(100, "call sites in one function"),
    "namesakes": Shape(100, "arrays of one name"),
    "stacks": Shape(1_000, "stacks that copy one array"),
    "labels": Shape(1_000, "labels, with a copy each"),
    "small": Shape(100_000, "copies of 64 bytes", FEW),
    "sizes": Shape(10_000, "large copies, each of another size", FEW),
    "threads": Shape(1_000, "threads, with a copy each", FEW),
    "overlaps": Shape(10_000, "NVTX ranges that overlap", FEW),
    "allocations": Shape(10_000, "buffers, each freed after a copy", FEW),
    "pinning": Shape(2_000, "pinned buffers, each freed after a copy", FEW),
    "steps": Shape(10_000, "steps of an upload, a kernel and a download", FEW),
    "rectangles": Shape(10_000, "2D copies", FEW),
    "failures": Shape(10_000, "failed calls", FEW),
    "death": Shape(5_000, "live buffers and events in a killed process", FEW),
    "dead_queues": Shape(5_000, "queues with a kernel each in a killed process", FEW),
    "zero_copy": Shape(10_000, "pinned blocks that kernels use directly", FEW),
    "tiles": Shape(10_000, "pinned blocks, each copied twice", FEW),
    "links": Shape(10_000, "copies with a reading of the link, a third of them slow", FEW),
    "faults": Shape(10_000, "large copies, half of which meet page faults", FEW),
    "hashes": Shape(10_000, "copies with a hash", FEW),
    "releases": Shape(10_000, "copies whose memory is then freed, under --check", FEW),
}
KILLED = ("death", "dead_queues")


def program_with_sites(directory, sites):
    source, program = directory / f"sites{sites}.cpp", directory / f"sites{sites}"
    lines = [
        '#include "opencl_device.h"',
        *(f"char array{i}[64];" for i in range(sites)),
        "int main() {",
        "  const Device device;",
        "  cl_mem buffer = device.buffer(64);",
        *(
            f"  clEnqueueWriteBuffer(device.queue, buffer, CL_TRUE, 0, 64, array{i}, ALONE);"
            for i in range(sites)
        ),
        "}",
    ]
    source.write_text("\n".join(lines))
    flags = ("-g", "-O1", "-std=c++20", "-DCL_TARGET_OPENCL_VERSION=300", f"-I{PROGRAMS}")
    execute("c++", *flags, source, "-lOpenCL", "-o", program)
    return program


def construct(trace, shape, n):
    machine = getattr(growth_traces, shape)(n)
    trace.mkdir()
    machine.write(trace / "made-up.xft")


def recorded(directory, shape, n, run):
    trace = directory / f"{shape}-{n}-{run}"
    if trace.exists():
        return trace
    if hasattr(growth_traces, shape):
        # A child's peak memory starts from that of this process, which must therefore stay small.
        with ProcessPoolExecutor(1) as worker:
            worker.submit(construct, trace, shape, n).result()
    else:
        command = (
            [program_with_sites(directory, n)] if shape == "sites" else [BIN / "growth", shape, n]
        )
        status = -signal.SIGKILL if shape in KILLED else 0
        record(trace, *command, env={"NVTX_INJECTION64_PATH": recorder_library()}, status=status)
    return trace


def measure(directory, shape, n, command):
    """Seconds on the clock, seconds of CPU, and the most resident MiB."""
    runs = {"TRACE": 1, "AGAIN": 2}
    paths = {w: recorded(directory, shape, n, runs[w]) for w in COMMANDS[command] if w in runs}
    for side_file in directory.glob("*/*.names"):
        side_file.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        paths["OUT"] = Path(scratch, "out")
        arguments = (paths.get(word, word) for word in COMMANDS[command])
        return viewer(Path(scratch, "cache"), *arguments)


def marked(value, limit, form):
    return f"{value:{form}}{'!' if value > limit else ' '}"


def compare(directory, shape, commands, scale):
    """Returns whether all of them kept to the limits."""
    n = max(round(SHAPES[shape].n * scale), 1)
    print(f"\n{shape}: {n:,} and {10 * n:,} {SHAPES[shape].about}")
    print(f"{'':10}{'N: s':>7}{'MiB':>7}{'10 N: s':>10} {'CPU s':>7}{'MiB':>7} {'growth':>7}")
    lines = []
    for command in commands or SHAPES[shape].commands:
        (short, _, least), (long, cpu, most) = (
            measure(directory, shape, size, command) for size in (n, 10 * n)
        )
        lines.append(
            f"{command:10}{short:7.2f}{least:7.0f}{marked(long, MOST_SECONDS, '10.2f')}{cpu:7.2f}"
            f"{marked(most, MOST_MIB, '7.0f')}{marked(long / short, MOST_GROWTH, '7.1f')}"
        )
        print(lines[-1], flush=True)
    return not any("!" in line for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--commands", nargs="+", choices=[*COMMANDS, "all"])
    parser.add_argument("--scale", type=float, default=1, help="a factor for each shape's N")
    parser.add_argument("--traces", type=Path, help="keep the traces here, and use them again")
    options = parser.parse_args()
    commands = COMMANDS if "all" in (options.commands or ()) else options.commands
    are_within = []
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            directory = (options.traces or Path(scratch)).absolute()
            directory.mkdir(parents=True, exist_ok=True)
            are_within.append(compare(directory, shape, commands, options.scale))
    return 0 if all(are_within) else 1


if __name__ == "__main__":
    sys.exit(main())
