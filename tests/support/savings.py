"""The slow and fixed programs of tests/bench/savings.cu and examples/ocean.f90."""

from typing import NamedTuple

from support.tracing import BIN, record


class Case(NamedTuple):
    kind: str
    description: str


CASES = {
    "waiting": Case("waiting", "A blocking download behind a 3 ms kernel, then 2 ms of host work"),
    "pageable": Case("pageable", "32 MiB, 60 times"),
    "pageable_frames": Case("pageable", "1.25 MB, 2,000 times"),
    "pinning_cost": Case("pinning_cost", "A new 16 MiB pinned block for each of 40 frames"),
    "small_copies": Case("small_copies", "Runs of 200 adjacent copies of 256 B"),
    "strided": Case("strided", "A 2D copy with rows of 8 B"),
    "strided_loop": Case("strided", "A loop over 256 rows of 1 KiB"),
    "gaps": Case("gaps", "16 MiB pieces through one staging buffer"),
    "ocean": Case("gaps", "OpenACC arrays that are allocated at each step"),
    "redundant": Case("redundant", "An unchanged 32 MiB table, 200 times"),
    "cold_pages": Case("cold_pages", "8 MiB downloads into fresh pages"),
    "no_overlap": Case("no_overlap", "32 MiB uploads and kernels on one stream"),
    "outliers": Case("outliers", "One download in 100 is behind a 10 ms kernel"),
}


def command_of(name, variant):
    if name == "ocean":
        return [BIN / "ocean", variant] if variant == "fixed" else [BIN / "ocean"]
    return [BIN / "savings", name, variant]


def trace_case(directory, name, variant):
    env = {"XFERTRACE_HASH": int(name == "redundant")}
    return record(directory, *command_of(name, variant), env=env)
