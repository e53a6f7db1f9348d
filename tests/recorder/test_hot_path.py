"""What a call costs, in instructions, which do not depend on the machine's load."""

import re

import pytest

from support.protobuf import parse
from support.tracing import BIN, STAND_IN, execute, record

FEW, MANY = 1000, 5000


def instructions(directory, kind, count, depth, timing, capture="all"):
    """Counts the instructions of the whole process, including the stand-ins and the C library."""
    tool = ("valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null")
    command = (*tool, BIN / "hot_path", kind, count, depth)
    if timing is None:
        done = execute(*command, env=STAND_IN)
    else:
        settings = {"XFERTRACE_TIMING": timing, "XFERTRACE_CAPTURE": capture}
        done = record(directory, *command, env=STAND_IN | settings)
    return int(re.search(r"Collected : (\d+)", done.stderr)[1])


# Each limit is a little above what a build by GCC 12 takes. Sampling is left out, as the
# share of calls that it times depends on the clock.
@pytest.mark.parametrize(
    ("kind", "depth", "timing", "most"),
    [
        ("copy", 5, "host", 3400),
        ("copy", 45, "host", 3600),
        ("copy", 5, "device", 4900),
        ("kernel", 5, "device", 4100),
    ],
)
def test_instructions_added_to_a_call(tmp_path, kind, depth, timing, most):
    def per_call(timing):
        few, many = (instructions(tmp_path, kind, n, depth, timing) for n in (FEW, MANY))
        return (many - few) / (MANY - FEW)

    assert most / 2 < per_call(timing) - per_call(None) < most


@pytest.mark.parametrize("kind", ["copy", "kernel"])
def test_outside_a_window_a_call_goes_straight_to_the_driver(tmp_path, kind):
    """Without CUPTI, whose stand-in takes more than that even while its records are off."""

    def per_call(timing):
        few, many = (instructions(tmp_path, kind, n, 5, timing, "manual") for n in (FEW, MANY))
        return (many - few) / (MANY - FEW)

    assert per_call("host") - per_call(None) < 40


def test_a_storm_takes_at_most_48_bytes_a_copy(tmp_path):
    copies = 200_000
    [file] = record(tmp_path, BIN / "hot_path", "copy", copies, 5, env=STAND_IN).files
    assert sum(chunk.committed for chunk in parse(file).chunks) <= 48 * copies
