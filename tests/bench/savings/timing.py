"""What the Python programs of the savings benchmark share.

tests/support/savings.py describes their command line and their output.
"""

import argparse
import contextlib
import os
import sys
import time


class Trial:
    """One run of the slow or the fixed loop."""

    def __init__(self, variant, synchronize):
        self.variant = variant
        self.is_fixed = variant == "fixed"
        self.synchronize = synchronize

    @contextlib.contextmanager
    def timed(self):
        self.synchronize()
        start = time.perf_counter_ns()
        yield
        self.synchronize()
        print(self.variant, time.perf_counter_ns() - start, flush=True)

    def steps(self, count):
        """Yields once to warm up, and then `count` times under the clock."""
        yield
        with self.timed():
            yield from range(count)


def work_on_host(milliseconds):
    end = time.perf_counter() + milliseconds / 1000
    while time.perf_counter() < end:
        pass


def main(run, synchronize):
    """Calls `run` with each `Trial`. `synchronize` waits for the device, and may start it."""
    parser = argparse.ArgumentParser()
    parser.add_argument("variants", choices=("slow", "fixed", "slow,fixed"))
    parser.add_argument("repeats", type=int, nargs="?", default=1)
    arguments = parser.parse_args()
    wait = os.environ.get("SAVINGS_WAIT")
    if wait == "warm":
        synchronize()
    if wait:
        print("ready", flush=True)
        sys.stdin.readline()
    for variant in arguments.variants.split(",") * arguments.repeats:
        run(Trial(variant, synchronize))
    if wait == "warm":
        sys.stdin.readline()
