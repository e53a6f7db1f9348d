"""Replay, and the rules by which priced fixes become a report's findings."""

import ctypes
import os
import shutil

import pytest

from support.constructed import LATENCY, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.findings import arrays_of, kinds, only, saves
from support.tracing import TRACES, Recording, xfertrace
from xfertrace import native

STORED = sorted(path.parent.relative_to(TRACES) for path in TRACES.glob("format-*/*/*.xft"))


@pytest.mark.parametrize("name", STORED, ids=str)
def test_with_no_edit_it_gives_back_the_traced_run(tmp_path, name):
    with Recording(shutil.copytree(TRACES / name, tmp_path / "trace")).database() as database:
        [process] = database.processes
        steps = database.row(
            "SELECT steps_from, steps_until, slots, engines, pacing_thread FROM process_stats"
        )
        scenarios = (native.ReplayScenario * 2)((True,), (True,))
        request = native.ReplayRequest(
            os.fsencode(process.directory), *steps.values(), scenarios, 2
        )
        assert native.library().xft_replay(ctypes.byref(request)) == 0
        end = database.row("SELECT greatest(last_time, work_finish) AS time FROM process_stats")
    assert scenarios[0].end == pytest.approx(end["time"], abs=20 * MICROSECOND, rel=0)


def send(machine, name="field", size=50 * MEGABYTE, **options):
    """It takes 3 ms longer than from pinned memory."""
    machine.copy(name, size, pinned=False, **options)


def with_known_link(machine):
    machine.copy("other", 100 * MEGABYTE)
    return machine


PINNING = 10 * MILLISECOND


@pytest.mark.parametrize(("kernel_ms", "saved_ms"), [(1, 3), (4, 1), (6, 0)])
def test_a_faster_copy_saves_only_until_other_work_is_in_the_way(
    tmp_path, machine, kernel_ms, saved_ms
):
    with_known_link(machine)
    for _ in range(100):
        machine.kernel(kernel_ms * MILLISECOND, stream=2)
        send(machine)
        machine.wait()
    savings = [f["saving_ns"] for f in machine.report(tmp_path)["findings"]]
    expected = pytest.approx(100 * saved_ms * MILLISECOND - PINNING, rel=0.02)
    assert savings == [expected] * (saved_ms > 0)


def test_the_tracers_time_is_no_part_of_a_saving(tmp_path):
    savings = []
    for overhead in (0, 1500):
        machine = Machine()
        for index in range(1000):
            machine.spend(overhead, "overhead")
            machine.copy("cells", 256, offsets=(256 * index,) * 2)
        savings.append(only(machine.report(tmp_path), "small_copies")["saving_ns"])
    assert savings[0] == savings[1] < 1000 * LATENCY


def test_a_saving_carries_over_to_a_thread_that_takes_its_turn(tmp_path, machine):
    """As PyTorch's backward pass does."""
    with_known_link(machine)
    for _ in range(100):
        machine.next_return["asleep"] = 2 * MILLISECOND
        send(machine)
        machine.work(100 * MICROSECOND)
        machine.next_return["asleep"] = 5 * MILLISECOND
        machine.kernel(thread=2)
        machine.work(2 * MILLISECOND)
        machine.kernel(thread=2)
    assert saves(only(machine.report(tmp_path), "pageable"), 300 * MILLISECOND - PINNING)


def test_a_thread_that_looks_in_during_a_copy_holds_nothing_back(tmp_path, machine):
    with_known_link(machine)
    for step in range(100):
        send(machine)
        if step % 10 == 9:
            now, machine.time = machine.time, machine.time - MILLISECOND
            machine.next_return["asleep"] = 50 * MILLISECOND
            machine.call("EVENT", MICROSECOND, thread=2)
            machine.time = now
    assert saves(only(machine.report(tmp_path), "pageable"), 300 * MILLISECOND - PINNING)


@pytest.mark.parametrize("is_alone", [True, False])
def test_time_that_is_saved_in_a_paced_loop_may_only_be_slept(tmp_path, machine, is_alone):
    with_known_link(machine)
    for _ in range(100):
        if not is_alone:
            machine.next_return["asleep"] = 15 * MILLISECOND
            machine.call("EVENT", MICROSECOND, thread=2)
        machine.spend(10 * MILLISECOND, "asleep")
        send(machine)
    report = machine.report(tmp_path)
    finding = only(report, "pageable")
    assert saves(finding, 500 * MILLISECOND, "at_most")
    assert "only make it sleep longer" in finding["fix"]
    assert report["combined_saving_ns"] == 0


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_saving_is_rough_where_the_device_was_late_for_no_known_reason(
    tmp_path, machine, is_shared
):
    with_known_link(machine)
    for _ in range(20):
        send(machine)
        machine.busy_until[1] = machine.time + 3 * MILLISECOND * is_shared
        machine.kernel()
        machine.wait()
    assert only(machine.report(tmp_path), "pageable")["is_rough"] == is_shared
    assert ("saves roughly" in xfertrace("report", tmp_path).stdout) == is_shared


def test_an_array_gets_one_fix_and_a_bound_comes_after_every_estimate(tmp_path, machine):
    with_known_link(machine)
    machine.allocate("PINNED", 1000 * MEGABYTE, 400 * MILLISECOND, stack=1)
    for step in range(21):
        send(machine, "table", hash=7)
        send(machine, "batch", hash=100 + step)
        machine.kernel()
        machine.wait()
    report = machine.report(tmp_path)
    assert kinds(report) == ["redundant", "pageable", "pinning_cost"]
    assert [arrays_of(report, f) for f in report["findings"]] == [["table"], ["batch"], []]
    assert saves(report["findings"][2], 400 * MILLISECOND, "at_most")
    assert (
        "must stay, do this instead, which saves about 53.0 ms: Pin" in report["findings"][0]["fix"]
    )
    combined = (100 + 63 - 10) * MILLISECOND
    assert report["combined_saving_ns"] == pytest.approx(combined, rel=0.02)
    text = " ".join(xfertrace("report", tmp_path).stdout.split())
    assert text.index("HtoD arrays") < text.index("1. redundant") < text.index("2. pageable")
    assert "have an estimate, and without the tracer, the run would take about 461 ms" in text


def test_fixes_that_save_the_same_time_are_not_added(tmp_path, machine):
    """Each would give most of the 2 ms by which the copies outlast the kernel."""
    with_known_link(machine)
    for step in range(101):
        machine.kernel(8 * MILLISECOND, stream=2)
        send(machine, "table", hash=7)
        send(machine, "batch", hash=100 + step)
        machine.wait()
    report = machine.report(tmp_path)
    assert kinds(report) == ["redundant"]
    assert report["combined_saving_ns"] == pytest.approx(200 * MILLISECOND, rel=0.02)


def test_with_no_findings_the_report_says_where_the_time_went(tmp_path, machine):
    for _ in range(10):
        machine.copy("batch", 2_500_000, blocking=False)
        machine.kernel(59_900 * MICROSECOND)
        machine.wait()
        machine.work(40 * MILLISECOND)
    machine.kernel()
    report = machine.report(tmp_path)
    assert (report["findings"], report["combined_saving_ns"]) == ([], 0)
    assert report["active_ns"] == pytest.approx(1000 * MILLISECOND, rel=0.001)
    assert report["gpu_busy_ns"] == 599 * MILLISECOND + MICROSECOND
    text = " ".join(xfertrace("report", tmp_path).stdout.split())
    assert "No findings" in text
    assert "transfers take 104 µs (0.1%), and kernels keep the GPU busy for 60%" in text
