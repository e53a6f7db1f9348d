"""What the report says of the tracer itself: what it cost, and what it missed."""

import io
import re

import pytest

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, TIMING, Machine
from support.ranks import start_rank
from support.tracing import Recording, warns
from xfertrace.output.report.build import build_report
from xfertrace.output.report.terminal import print_report
from xfertrace.trace.jobs import select

HANDED_OVER = "the program's own profiler took over CUPTI"


def timed(machine, mode, detail=""):
    machine.add("timing_spans", api="CUDA", time=machine.time, mode=mode, detail=detail.encode())
    return machine


def untimed_copy(machine):
    machine.copy("grid", 1000)
    del machine.chunk.device_work[-1]


def test_the_recorders_time_device_timing_and_stalls_are_added(tmp_path):
    machine = timed(Machine(), "DEVICE")
    for _ in range(3):
        machine.copy("grid", 1000)
        machine.spend(5 * MICROSECOND, "overhead")
    timed(machine, "HOST", HANDED_OVER)
    machine.add("stalls", thread=1, time=machine.time, duration=MILLISECOND)
    machine.work(2 * MILLISECOND)
    untimed_copy(machine)
    machine.time = 2 * 10**9
    time = 3 * (TIMING + 5 * MICROSECOND) + MILLISECOND
    assert machine.report(tmp_path)["overhead"] == {
        "time_ns": time,
        "time_basis": "estimated",
        "share": pytest.approx(time / 10**9),
        "calls": 5,
        "advice": None,
    }


def test_time_in_which_the_device_was_busy_anyway_does_not_count(tmp_path):
    machine = timed(Machine(), "DEVICE")
    for _ in range(100):
        machine.kernel(MILLISECOND)
        machine.spend(500 * MICROSECOND, "overhead")
    machine.wait()
    assert machine.report(tmp_path)["overhead"]["time_ns"] == TIMING


def test_an_older_recorders_time_is_taken_to_be_that_of_a_tight_loop(tmp_path):
    machine = timed(Machine(measures_overhead=False), "HOST")
    for _ in range(100):
        untimed_copy(machine)
        machine.work(MICROSECOND)
    assert machine.report(tmp_path)["overhead"]["time_ns"] == pytest.approx(100 * 700, rel=0.01)


def test_a_large_share_comes_with_a_lighter_mode(tmp_path):
    machine = timed(Machine(), "DEVICE")
    for _ in range(10_000):
        machine.spend(300, "overhead")
        machine.copy("grid", 1000)
    machine.write(tmp_path / "storm.xft")
    report, out = build_report(select([tmp_path])), io.StringIO()
    print_report(report, out)
    assert re.search(r"^tracer +~15.0 ms +\d+%$", out.getvalue(), re.MULTILINE)
    assert "note: The tracer itself took about 15.0 ms" in out.getvalue()
    for mode, share in (("sampled", 40), ("host", 80)):
        assert f"--timing {mode} would take off about {share}%" in report.overhead.advice


def test_time_spent_on_hashes_is_blamed_on_them(tmp_path):
    machine = timed(Machine(), "HOST")
    machine.wait()
    machine.add("stalls", thread=1, time=machine.time, duration=50 * MILLISECOND, reason="HASHING")
    machine.work(100 * MILLISECOND)
    machine.copy("grid", MEGABYTE)
    advice = machine.report(tmp_path)["overhead"]["advice"]
    assert advice.endswith("Of that, dropping --hash would take off about 100%.")


def test_the_warning_says_from_when_another_profiler_had_cupti(tmp_path):
    machine = timed(Machine(), "DEVICE")
    machine.copy("grid", 1000)
    machine.time = 10**9 + 2500 * MILLISECOND
    untimed_copy(timed(machine, "HOST", HANDED_OVER))
    expected = f"No device times for 1 copy: {HANDED_OVER} (CUDA, from 2.50 s into the run)."
    assert warns(machine.report(tmp_path), expected)


def test_what_the_ranks_dropped_is_summed(tmp_path):
    for rank in range(5):
        machine = start_rank(rank, rank_count=5)
        machine.add("losses", kind="DEVICE_RECORDS", time=machine.time, count=3)
        machine.write(tmp_path / f"{rank}.xft", lost_calls=1000)
    report = Recording(tmp_path).report()
    assert (report["lost_events"], report["lost_device_records"]) == (5000, 15)
    assert not report["complete"]
    assert report["warnings"] == [
        "5 processes (ranks 0-4) made calls that could not be written. The trace does not say why.",
        "In all, 5,000 calls were lost.",
        "CUPTI dropped 15 records.",
    ]
