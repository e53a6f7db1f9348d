"""No figure or advice may rest on what went unrecorded between windows."""

import pytest

from support.constructed import LATENCY, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.findings import kinds, only

pytestmark = pytest.mark.usefixtures("beside_twins")


def in_windows(count, steps, step):
    machine = Machine(hashes=True)
    for _ in range(count):
        with machine.window():
            for _ in range(steps):
                step(machine)
        machine.work(10 * MICROSECOND)
    return machine


def test_waiting_for_work_from_before_the_window_is_not_the_copys_own_time(tmp_path, machine):
    machine.busy_until[1] = machine.time + 50 * MILLISECOND
    with machine.window():
        machine.copy("result", 25 * MEGABYTE, "DtoH")
    [row] = machine.report(tmp_path)["arrays"]
    assert row["wait_ns"] == 50 * MILLISECOND
    assert row["time_ns"] == pytest.approx(MILLISECOND, abs=LATENCY)


def test_data_is_redundant_only_within_a_window(tmp_path):
    def upload(machine):
        machine.copy("table", 25 * MEGABYTE, hash=7)

    assert "redundant" in kinds(in_windows(1, 20, upload).report(tmp_path))
    assert "redundant" not in kinds(in_windows(20, 1, upload).report(tmp_path))


def test_small_copies_are_merged_only_within_a_window(tmp_path):
    def upload(machine):
        offset = 8192 * len(machine.chunk.calls)
        machine.copy("row", 8192, offsets=(offset, offset))

    assert kinds(in_windows(1, 500, upload).report(tmp_path)) != []
    assert kinds(in_windows(500, 1, upload).report(tmp_path)) == []


@pytest.mark.parametrize("is_freed", [True, False])
def test_pinned_memory_that_outlives_its_window_may_repay_itself_later(tmp_path, machine, is_freed):
    with machine.window():
        machine.copy("other", 10 * MEGABYTE, pinned=False)
        block = machine.allocate("REGISTERED", 100 * MEGABYTE, 20 * MILLISECOND)
        machine.copy("once", 100 * MEGABYTE, host=block)
        if is_freed:
            machine.free(block, MICROSECOND, "UNPIN")
    assert ("pinning_cost" in kinds(machine.report(tmp_path))) == is_freed


def test_memory_that_was_pinned_before_the_window_does_not_make_pinning_look_free(tmp_path):
    def saving(has_pinned):
        machine = Machine()
        if has_pinned:
            machine.carry("REGISTERED", 100 * MEGABYTE)
        with machine.window():
            for _ in range(20):
                machine.copy("rho", 25 * MEGABYTE, pinned=False)
                machine.kernel()
        return only(machine.report(tmp_path), "pageable")["saving_ns"]

    assert saving(True) == saving(False)
