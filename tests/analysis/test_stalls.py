"""Copies that wait, and what that costs, on constructed traces."""

import pytest

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.findings import arrays_of, kinds, only, saves

pytestmark = pytest.mark.usefixtures("beside_twins")


@pytest.mark.parametrize("direction", ["HtoD", "DtoH"])
def test_a_tiny_copy_that_keeps_the_host_from_working_ahead(tmp_path, machine, direction):
    for _ in range(100):
        machine.work(2 * MILLISECOND)
        machine.kernel(5 * MILLISECOND, "_Z5relaxPf")
        machine.copy("residual", 8, direction)
    report = machine.report(tmp_path)
    assert kinds(report) == ["stall"]
    [finding] = report["findings"]
    assert saves(finding, 99 * 2 * MILLISECOND)
    assert finding["evidence"]["behind"] == ["the kernel relax"]
    assert ("kernel's argument" in finding["fix"]) == (direction == "HtoD")


def test_two_blocking_copies_in_a_step_must_both_be_changed(tmp_path, machine):
    for _ in range(100):
        machine.copy("setting", 8)
        machine.work(2 * MILLISECOND)
        machine.copy("unrelated", 8, stream=2)
        machine.copy("scale", 8)
        machine.kernel(5 * MILLISECOND)
        machine.copy("loss", 8, "DtoH")
    report = machine.report(tmp_path)
    finding = only(report, "stall")
    assert arrays_of(report, finding) == ["loss", "setting"]
    assert "The upload of setting must stop blocking too" in finding["fix"]
    assert saves(finding, 99 * 2 * MILLISECOND)


def test_a_copy_is_no_stall_if_the_program_would_wait_anyway(tmp_path, machine):
    for _ in range(20):
        machine.kernel(5 * MILLISECOND)
        machine.copy("result", 8, "DtoH")
        machine.kernel()
        machine.wait()
        machine.work(2 * MILLISECOND)
    assert kinds(machine.report(tmp_path)) == ["waiting"]


def test_a_thread_with_nothing_else_to_do_loses_nothing(tmp_path, machine):
    for _ in range(10):
        machine.kernel(40 * MILLISECOND, "multiply")
        machine.kernel(MILLISECOND, "scale")
        machine.copy("result", 8, "DtoH")
    finding = only(machine.report(tmp_path), "waiting")
    assert (finding["saving_ns"], finding["fix"][:18]) == (0, "Speed up that work")
    # The last kernel before the copy is not the one that took the time.
    assert finding["evidence"]["behind"] == ["the kernel multiply"]


def test_a_wait_behind_another_copy_names_that(tmp_path, machine):
    for _ in range(10):
        machine.copy("volume", 125 * MEGABYTE, blocking=False)
        machine.copy("residual", 8, "DtoH")
    finding = only(machine.report(tmp_path), "waiting")
    assert finding["evidence"]["behind"] == ["the copy of volume"]
    assert finding["evidence"]["wait_ns"] == pytest.approx(50 * MILLISECOND, rel=0.01)


@pytest.mark.parametrize(("blocks", "found"), [(8, "stall"), (100, "waiting")])
def test_streams_gain_from_pinning_only_if_their_kernels_fit_side_by_side(
    tmp_path, machine, blocks, found
):
    for _ in range(50):
        for stream in (1, 2):
            machine.kernel(MILLISECOND, stream=stream, blocks=blocks)
            machine.copy("counts", 8, "DtoH", pinned=False, blocking=False, stream=stream)
        machine.work(30 * MICROSECOND)
        machine.wait()
    report = machine.report(tmp_path)
    assert kinds(report) == [found]
    if found == "stall":
        # The host's 30 us now pass while the kernels run, too.
        assert saves(report["findings"][0], 50 * 1030 * MICROSECOND)
        assert "cudaMallocHost" in report["findings"][0]["fix"]


def test_a_copy_on_the_legacy_stream_makes_the_others_take_turns(tmp_path):
    machine = Machine()
    for stream, order in ((3, "LEGACY"), (4, "BLOCKING"), (5, "BLOCKING")):
        machine.add("streams", id=stream, device=1, order=order)
    for _ in range(50):
        for stream in (4, 5):
            machine.busy_until[3] = max(machine.busy_until.values(), default=0)
            machine.copy("seeds", 8, blocking=False, stream=3)
            machine.busy_until[stream] = machine.busy_until[3]
            machine.kernel(MILLISECOND, stream=stream, blocks=1)
        machine.wait()
    finding = only(machine.report(tmp_path), "stall")
    assert saves(finding, 50 * MILLISECOND)
    assert "legacy default stream" in finding["problem"]


def test_a_blocking_stream_that_runs_nothing_is_not_held_back(tmp_path, machine):
    for stream, order in ((3, "LEGACY"), (4, "BLOCKING")):
        machine.add("streams", id=stream, device=1, order=order)
    for _ in range(50):
        machine.work(MILLISECOND)
        machine.kernel(MILLISECOND, stream=3)
        machine.copy("seeds", 8, stream=3)
    assert "legacy" not in only(machine.report(tmp_path), "stall")["message"]


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"size": 8, "pinned": False}, "or send it with cudaMemcpyAsync."),
        ({"size": MEGABYTE}, "Send it with cudaMemcpyAsync. Its memory must then stay unchanged"),
        (
            {"size": MEGABYTE, "pinned": False},
            "cudaMemcpyAsync from pinned memory. Its memory must",
        ),
        ({"size": 8, "blocking": False}, "drop the wait that follows it. Its memory must"),
    ],
)
def test_the_advice_for_an_upload_is_what_it_lacks(tmp_path, machine, options, fix):
    for _ in range(50):
        machine.work(MILLISECOND)
        machine.kernel(MILLISECOND)
        machine.copy("input", **options)
        if options.get("blocking") is False:
            machine.wait(1)
    assert fix in only(machine.report(tmp_path), "stall")["fix"]


def test_a_result_that_goes_back_up_cannot_be_worked_on_later(tmp_path, machine):
    for _ in range(50):
        machine.kernel(MILLISECOND)
        machine.copy("state", 30_000, "DtoH")
        machine.work(MILLISECOND)
        machine.copy("state", 30_000)
    assert kinds(machine.report(tmp_path)) == ["waiting"]


def test_a_download_that_the_host_reads_through_has_only_a_bound(tmp_path, machine):
    for _ in range(21):
        machine.kernel(500 * MICROSECOND)
        machine.copy("logits", 2_500_000, "DtoH")
        machine.work(5 * MILLISECOND)
    finding = only(machine.report(tmp_path), "stall")
    assert saves(finding, 20 * 5 * MILLISECOND + 21 * 108 * MICROSECOND, "at_most")
    assert "only reduces" in finding["fix"]


def test_a_thread_that_sleeps_after_a_download_is_not_reading_it(tmp_path, machine):
    for _ in range(21):
        machine.kernel(500 * MICROSECOND)
        machine.copy("frame", 2_500_000, "DtoH")
        machine.spend(5 * MILLISECOND, "asleep")
    assert "stall" not in kinds(machine.report(tmp_path))


def test_a_workers_download_stalls_the_thread_that_sleeps_for_it(tmp_path, machine):
    """As in JAX, where neither thread makes a call that waits."""
    for _ in range(100):
        machine.kernel(5 * MILLISECOND)
        machine.spend(5050 * MICROSECOND, "asleep")
        machine.copy("loss", 4, "DtoH", blocking=False, stream=2, thread=2)
        machine.work(2 * MILLISECOND)
        machine.next_return["asleep"] = 5050 * MICROSECOND
    assert saves(only(machine.report(tmp_path), "stall"), 99 * 2050 * MICROSECOND)
