"""How much of the run the tracer itself took, by estimate, and what would take less."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xfertrace.model.report import Overhead
from xfertrace.output.units import duration, percent
from xfertrace.trace.database import Database, Row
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

_LARGE_SHARE = 0.05
# A short run is mostly start-up, which nobody is trying to measure.
_LARGE_NS = 10_000_000
# Of the tracer's time. A change that takes off less is not worth a second run.
_WORTH_ADVISING = 0.25
_SAMPLED, _HOST = "--timing sampled", "--timing host"
_STALL_CURES = {"HASHING": "dropping --hash", "NAMING": "dropping --notify", "DEVICE_TIMING": _HOST}


@dataclass(frozen=True)
class Costs:
    """Of one process."""

    # By driver, kind of call and timing mode.
    calls: Counter[tuple[str, str, str]]
    # Nanoseconds, by reason.
    stalls: Counter[str]


def _driver(device: Device | None) -> str:
    if device and device.api == "OpenCL" and device.name.startswith(("NVIDIA", "Tesla", "Quadro")):
        return "OpenCL on NVIDIA"
    return device.api if device else ""


def _mode(spans: list[Row], begun: int, api: str) -> str:
    """An API's first span is written during its first call, and holds for that call too."""
    modes = [s["mode"] for s in spans[:begun] if s["api"] == api]
    modes = modes or [s["mode"] for s in spans if s["api"] == api][:1]
    return modes[-1] if modes and modes[-1] in _MODES else "HOST"


def costs_of(database: Database, devices: Mapping[int, Device]) -> Costs:
    spans = database.rows("SELECT api, time, mode FROM raw.timing_spans ORDER BY time LIMIT 64")
    begun = "".join(f" + (since >= {span['time']})::INTEGER" for span in spans)
    calls: Counter[tuple[str, str, str]] = Counter()
    for row in database.rows(
        f"SELECT device, kind, 0{begun} AS begun, sum(calls) count FROM call_totals GROUP BY ALL"
    ):
        device = devices.get(row["device"])
        mode = _mode(spans, row["begun"], device.api if device else "")
        calls[_driver(device), _KINDS.get(row["kind"], "other"), mode] += row["count"]
    stalls = database.rows("SELECT reason, sum(duration) AS time FROM raw.stalls GROUP BY ALL")
    return Costs(calls, Counter({row["reason"]: row["time"] for row in stalls}))


def _call_ns(driver: str, kind: str, mode: str, heaviest: str) -> int:
    by_mode = CALL_NS.get((driver, kind))
    return by_mode[max(_MODES.index(mode), _MODES.index(heaviest))] if by_mode else OTHER_CALL_NS


def _calls_ns(costs: Costs, heaviest: str = "DEVICE") -> int:
    return sum(count * _call_ns(*call, heaviest) for call, count in costs.calls.items())


def _savings(costs: Costs) -> Counter[str]:
    now = _calls_ns(costs)
    savings = Counter(
        {_SAMPLED: now - _calls_ns(costs, "SAMPLED"), _HOST: now - _calls_ns(costs, "HOST")}
    )
    for reason, cure in _STALL_CURES.items():
        savings[cure] += costs.stalls[reason]
    return savings


def _advice(time: int, run_ns: int | None, cures: Mapping[str, float]) -> str | None:
    """`cures` has the share of the tracer's time that each would take off."""
    if not run_ns or time < max(_LARGE_SHARE * run_ns, _LARGE_NS):
        return None
    told = [
        f"{cure} would take off about {share:.0%}"
        for cure, share in cures.items()
        if share >= _WORTH_ADVISING
    ]
    cost = (
        f"The tracer itself took about {duration(time)}, {percent(time, run_ns)} of the run, which"
        " inflates the times of small copies."
    )
    return f"{cost} Of that, {'; '.join(told)}." if told else cost


def estimate(processes: Iterable[tuple[Costs, int | None]]) -> Overhead:
    """Each process comes with its run time."""
    time = uncapped = calls = 0
    run_ns: int | None = 0
    savings: Counter[str] = Counter()
    for costs, own_run_ns in processes:
        own = _calls_ns(costs) + costs.stalls.total()
        uncapped += own
        # Threads pay side by side, so their sum can pass the run's time.
        time += own if own_run_ns is None else min(own, own_run_ns)
        calls += costs.calls.total()
        run_ns = None if run_ns is None or own_run_ns is None else run_ns + own_run_ns
        savings.update(_savings(costs))
    return Overhead(
        time_ns=time,
        time_basis="estimated",
        share=time / run_ns if run_ns else None,
        calls=calls,
        advice=_advice(time, run_ns, {c: ns / (uncapped or 1) for c, ns in savings.items()}),
    )
