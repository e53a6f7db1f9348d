"""An estimate of the time that the tracer itself took, and the settings that would lower it."""

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xfertrace.trace.database import Process
from xfertrace.trace.devices import Device

_MODES = ("DEVICE", "SAMPLED", "HOST")
# What a call costs the program in each of those modes, in nanoseconds, from docs/performance.md.
# An OpenCL kernel is taken to cost what a timed write does.
CALL_NS = {
    ("CUDA", "copy"): (1900, 1300, 700),
    ("CUDA", "kernel"): (2600, 2600, 1000),
    ("OpenCL on NVIDIA", "copy"): (8300, 6500, 600),
    ("OpenCL on NVIDIA", "kernel"): (8300, 8300, 600),
    ("OpenCL", "copy"): (2200, 1000, 400),
    ("OpenCL", "kernel"): (2200, 2200, 400),
}
OTHER_CALL_NS = 400
_KINDS = {"COPY": "copy", "FILL": "copy", "KERNEL": "kernel", "GRAPH": "kernel"}

# Each call with the timing mode of its API. An API's first span is written during its first call,
# so that span also holds for the time before it.
_CALLS = """
    WITH spans AS (
        SELECT process, api, mode,
            CASE WHEN time > min(time) OVER (PARTITION BY process, api) THEN time ELSE -1 END since
        FROM raw.timing_spans
    )
    SELECT c.process, c.device, kind, mode, sum(calls) AS count
    FROM call_totals c
    LEFT JOIN raw.devices d ON d.process = c.process AND d.id = c.device
    ASOF LEFT JOIN spans s ON s.process = c.process AND s.api = d.api AND c.since >= s.since
    GROUP BY ALL
"""
_STALLS = "SELECT process, reason, sum(duration) AS time FROM raw.stalls GROUP BY ALL"

_LARGE_SHARE = 0.05
# A short run is mostly start-up, which nobody is trying to measure.
_LARGE_NS = 10_000_000
# A remedy that saves less than this share of the tracer's time is not worth a second run.
_WORTH_ADVISING = 0.25


class Remedy(enum.Enum):
    """A setting that would make the tracer cost less."""

    SAMPLED_TIMING = enum.auto()
    HOST_TIMING = enum.auto()
    NO_HASHES = enum.auto()
    NO_NOTIFY = enum.auto()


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
    """What the tracer did in one process."""

    # By driver, kind of call and timing mode.
    calls: Counter[tuple[str, str, str]]
    # Nanoseconds, by reason.
    stalls: Counter[str]


def _driver(device: Device | None) -> str:
    if device and device.api == "OpenCL" and device.name.startswith(("NVIDIA", "Tesla", "Quadro")):
        return "OpenCL on NVIDIA"
    return device.api if device else ""


def costs_of(process: Process, devices: Mapping[int, Device]) -> Costs:
    calls: Counter[tuple[str, str, str]] = Counter()
    for row in process.rows(_CALLS):
        mode = row["mode"] if row["mode"] in _MODES else "HOST"
        driver = _driver(devices.get(row["device"]))
        calls[driver, _KINDS.get(row["kind"], "other"), mode] += row["count"]
    return Costs(calls, Counter({row["reason"]: row["time"] for row in process.rows(_STALLS)}))


def _call_ns(driver: str, kind: str, mode: str, heaviest: str) -> int:
    by_mode = CALL_NS.get((driver, kind))
    return by_mode[max(_MODES.index(mode), _MODES.index(heaviest))] if by_mode else OTHER_CALL_NS


def _calls_ns(costs: Costs, heaviest: str = "DEVICE") -> int:
    return sum(count * _call_ns(*call, heaviest) for call, count in costs.calls.items())


def _savings(costs: Costs) -> dict[Remedy, int]:
    now = _calls_ns(costs)
    return {
        Remedy.SAMPLED_TIMING: now - _calls_ns(costs, "SAMPLED"),
        Remedy.HOST_TIMING: now - _calls_ns(costs, "HOST") + costs.stalls["DEVICE_TIMING"],
        Remedy.NO_HASHES: costs.stalls["HASHING"],
        Remedy.NO_NOTIFY: costs.stalls["NAMING"],
    }


def estimate(processes: Iterable[tuple[Costs, int | None]]) -> Estimate:
    """Each process comes with its run time."""
    time = uncapped = calls = 0
    run_ns: int | None = 0
    savings: Counter[Remedy] = Counter()
    for costs, own_run_ns in processes:
        own = _calls_ns(costs) + costs.stalls.total()
        uncapped += own
        # Threads run at the same time, so the sum of their costs can exceed the run's time.
        time += own if own_run_ns is None else min(own, own_run_ns)
        calls += costs.calls.total()
        run_ns = None if run_ns is None or own_run_ns is None else run_ns + own_run_ns
        savings.update(_savings(costs))
    shares = {remedy: saving / (uncapped or 1) for remedy, saving in savings.items()}
    remedies = {remedy: share for remedy, share in shares.items() if share >= _WORTH_ADVISING}
    return Estimate(time, run_ns, calls, remedies)
