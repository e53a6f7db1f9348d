"""What each mode adds to two launch-bound jobs, beside nsys, and what the report says of it."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import turns

import tools

UNTRACED = "untraced"


def modes_of(options):
    recorder = options.recorder.resolve(strict=True)
    modes = {UNTRACED: tools.Tool()}
    if options.nsys:
        modes["nsys"] = tools.nsys(options.nsys)
    modes |= {timing: tools.xfertrace(recorder, timing) for timing in tools.TIMINGS}
    return modes | {"outside a window": tools.armed(recorder)}


def added_shares(own, untraced, job):
    """For each process. Each turn is compared with the untraced ones of its round. Sampling makes
    some turns dearer than others, so this is a mean, without the extreme turn at each end."""
    bare = [
        statistics.median(turn) for turn in zip(*(one.times(job) for one in untraced), strict=True)
    ]
    ratios = (sorted(a / b for a, b in zip(one.times(job), bare, strict=True)) for one in own)
    return [statistics.mean(each[1:-1]) - 1 for each in ratios]


def reported_ns(contender, job):
    """The tracer's time in one turn, as the report gives it."""
    import xfertrace
    from xfertrace.trace.jobs import select

    [file] = select([contender.directory]).files
    taken = contender.turns[job]
    start, end = ((time - file.start_time) / 1e9 for time in (taken[0][0], taken[-1][1]))
    report = xfertrace.open(contender.directory, start=start, end=end).report
    return report.overhead.time_ns / len(taken)


def print_rows(contenders, job, options):
    untraced = [own for own in contenders if own.tool == UNTRACED]
    bare = statistics.median(time for own in untraced for time in own.times(job))
    for mode in dict.fromkeys(own.tool for own in contenders):
        own = [one for one in contenders if one.tool == mode]
        shares = added_shares(own, untraced, job)
        reported = ""
        if options.reported and mode in tools.TIMINGS:
            reported = f"{reported_ns(own[0], job) / bare:.1%}"
        spread = ", ".join(f"{share:.1%}" for share in sorted(shares))
        cells = f"{job}, {bare / 1e6:.0f} ms", mode, f"{statistics.mean(shares):.1%}", spread
        print(f"| {' | '.join(cells)} | {reported} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorder", type=Path, default=tools.BUILD / "lib/libxfertrace.so")
    parser.add_argument("--nsys", help="the path of Nsight Systems' nsys")
    parser.add_argument("--python", default=sys.executable, help="one that has transformers")
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--reported", action="store_true", help="also read a trace of each mode")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        contenders = turns.start(options.python, modes_of(options), options.processes, scratch)
        for job in turns.JOBS:
            turns.take(contenders, job, options.turns)
        turns.finish(contenders)
        print("| A turn | Under | Added | By process | Reported |\n|---|---|--:|---|--:|")
        for job in turns.JOBS:
            print_rows(contenders, job, options)


if __name__ == "__main__":
    main()
