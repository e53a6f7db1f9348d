"""The time that the tracer itself took, and the settings that would lower it."""

import enum
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from xfertrace.trace.database import Process

_CALLS = """
    SELECT process, coalesce(sum(calls), 0) AS calls, hooks_ns, copy_timing_ns, other_timing_ns
    FROM process_stats LEFT JOIN call_totals USING (process) GROUP BY ALL
"""
_STALLS = "SELECT process, reason, sum(duration) AS time FROM raw.stalls GROUP BY ALL"

_LARGE_SHARE = 0.05
# A short run is mostly start-up, which nobody is trying to measure.
_LARGE_NS = 10_000_000
# A remedy that saves less than this share of the tracer's time is not worth a second run.
_WORTH_ADVISING = 0.25
# With sampling, the driver still calls CUPTI, and OpenCL keeps its profiling queues.
_SAVED_BY_SAMPLING = 0.5


class Remedy(enum.Enum):
    """A setting that would make the tracer cost less."""

    SAMPLED_TIMING = enum.auto()
    HOST_TIMING = enum.auto()
    NO_HASHES = enum.auto()
    NO_NOTIFY = enum.auto()
    NO_FINGERPRINTS = enum.auto()


@dataclass(frozen=True)
class Estimate:
    time_ns: int
    run_ns: int | None
    calls: int
    # The share of `time_ns` that each would save, for those that are worth trying.
    remedies: dict[Remedy, float]

    @property
    def is_large(self) -> bool:
        return bool(self.run_ns and self.time_ns >= max(_LARGE_SHARE * self.run_ns, _LARGE_NS))


@dataclass(frozen=True)
class Costs:
    """What the tracer did in one process. The times of its parts are sums over threads."""

    calls: int
    # As in `ProcessRow` of viewer/native/tables/rows.h.
    hooks_ns: int
    copy_timing_ns: int
    other_timing_ns: int
    # Nanoseconds, by reason.
    stalls: Counter[str]
    # How much longer all that made the run. Time in which the device was busy anyway adds nothing.
    delay_ns: int

    @property
    def total_ns(self) -> int:
        return self.hooks_ns + self.copy_timing_ns + self.other_timing_ns + self.stalls.total()


def costs_of(process: Process, delay_ns: int) -> Costs:
    stalls = Counter({row["reason"]: row["time"] for row in process.rows(_STALLS)})
    return Costs(**process.row(_CALLS), stalls=stalls, delay_ns=delay_ns)


def _savings(costs: Costs) -> dict[Remedy, int]:
    in_calls = costs.copy_timing_ns + costs.other_timing_ns
    timing = in_calls + costs.stalls["DEVICE_TIMING"]
    return {
        Remedy.SAMPLED_TIMING: round(_SAVED_BY_SAMPLING * in_calls),
        Remedy.HOST_TIMING: timing,
        Remedy.NO_HASHES: costs.stalls["HASHING"],
        Remedy.NO_NOTIFY: costs.stalls["NAMING"],
        Remedy.NO_FINGERPRINTS: costs.stalls["COMPARING"],
    }


def estimate(processes: Iterable[Costs], run_ns: int | None) -> Estimate:
    time = total = calls = 0
    savings: Counter[Remedy] = Counter()
    for costs in processes:
        time += costs.delay_ns
        total += costs.total_ns
        calls += costs.calls
        savings.update(_savings(costs))
    shares = {remedy: saving / (total or 1) for remedy, saving in savings.items()}
    remedies = {remedy: share for remedy, share in shares.items() if share >= _WORTH_ADVISING}
    return Estimate(time if run_ns is None else min(time, run_ns), run_ns, calls, remedies)
