"""How the cost of naming grows, from a program with N of one thing to one with 10 N.

The programs run on the stand-in driver. Each command has an empty cache and no stored names. A
figure with a ! is over its limit, and the exit status is then 1.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.long_traces import viewer

from support.generated import SHAPES

MOST_GROWTH, MOST_SECONDS, MOST_MIB = 12, 10, 1024
# These shapes need no source line for each item, so real programs have more of them.
MANY = ("namesakes", "stacks", "searches", "labels", "runs")
# How many traces each command takes.
TRACES = {"report": 1, "diff": 2}


def cost(directory, *arguments):
    """Seconds of CPU, and the most resident MiB."""
    for side_file in directory.glob("*/*.names"):
        side_file.unlink()
    with tempfile.TemporaryDirectory() as cache:
        return viewer(cache, *arguments)[1:]


def costs(shape, n, commands):
    program = SHAPES[shape](n)
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        traces = [
            program.record(directory).directory for _ in range(max(map(TRACES.get, commands)))
        ]
        return {name: cost(directory, name, *traces[: TRACES[name]]) for name in commands}


def marked(value, limit, form):
    return f"{value:{form}}{'!' if value > limit else ' '}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--commands", nargs="+", choices=TRACES, default=TRACES)
    parser.add_argument("--scale", type=float, default=1, help="a factor for each shape's N")
    options = parser.parse_args()
    print(f"{'':8}{'N: CPU s':>9}{'10 N: CPU s':>13} {'MiB':>6} {'growth':>7}")
    lines = []
    for shape in options.shapes:
        n = max(round((1000 if shape in MANY else 100) * options.scale), 1)
        print(f"{n:,} and {10 * n:,} {SHAPES[shape].__doc__}")
        few, many = (costs(shape, size, options.commands) for size in (n, 10 * n))
        for command, (seconds, mib) in many.items():
            short = few[command][0]
            lines.append(
                f"  {command:6}{short:9.2f}{marked(seconds, MOST_SECONDS, '13.2f')}"
                f"{marked(mib, MOST_MIB, '6.0f')}{marked(seconds / short, MOST_GROWTH, '7.1f')}"
            )
            print(lines[-1], flush=True)
    return int(any("!" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
