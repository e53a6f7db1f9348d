"""The table `windows`."""

from support.constructed import MEGABYTE, MILLISECOND, Machine
from support.tracing import Recording


def tables_of(machine, directory):
    machine.write(directory / "made-up.xft")
    with Recording(directory).database() as database:
        windows = [
            tuple(row.values()) for row in database.rows("SELECT start, finish FROM windows")
        ]
        return windows, database.row("FROM process_stats")["has_windows"]


def test_a_process_that_recorded_throughout_is_told_from_one_that_never_did(tmp_path):
    assert tables_of(Machine(), tmp_path) == ([], False)
    assert tables_of(Machine(is_armed=True), tmp_path) == ([], True)


def test_a_window_that_was_not_closed_ends_with_the_next_or_with_the_process(tmp_path):
    machine = Machine()
    first = machine.time
    with machine.window():
        machine.copy("rho", MEGABYTE)
    expected = [(first, machine.time)]
    machine.work(MILLISECOND)
    for _ in range(2):
        start = machine.add("windows", start=machine.time).start
        machine.copy("rho", MEGABYTE)
        expected.append((start, machine.time))
    assert tables_of(machine, tmp_path) == (expected, True)
