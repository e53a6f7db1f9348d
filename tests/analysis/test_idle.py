"""What a device's idle time is put down to, on traces whose times are exact."""

import pytest

from support.constructed import MEGABYTE, Machine
from support.constructed import MILLISECOND as MS
from xfertrace.analysis.idle import add_idle
from xfertrace.output.report.build import analyse
from xfertrace.trace.jobs import select

# A copy of this many pinned bytes takes a millisecond.
PER_MS = 25 * MEGABYTE
SPANS = """
    SELECT process, cause, array_id, text AS call, finish - start AS time FROM idle_spans i
    LEFT JOIN (SELECT process, id AS function, text FROM raw.strings) USING (process, function)
    WHERE time > $least ORDER BY start
"""
CASES = {}


def case(*expected):
    """Each expected span is a cause, an array or a call, and a length in milliseconds."""
    return lambda make: CASES.setdefault(make.__name__, (make, list(expected)))


def finished_kernel(machine, **options):
    machine.kernel(MS, **options)
    machine.work(MS)


@case(("program", None, 2), ("staging", "batch", 3), ("copy", "batch", 4), ("call", "cuAlloc", 5))
def each_holdup_of_the_launching_thread(machine):
    machine.work(2 * MS)
    staged = {"time": machine.time, "duration": 3 * MS, "address": 1 << 50, "bytes": 4 * PER_MS}
    machine.work(3 * MS)
    machine.add("stagings", call=machine.copy("batch", 4 * PER_MS), kind="PACKED", **staged)
    machine.allocate("DEVICE", 1, 5 * MS, function="cuAlloc")


@case(("stall", "loss", 3), ("program", None, 2))
def a_stall_lasts_no_longer_than_the_lead_that_it_cost(machine):
    machine.kernel(3 * MS)
    machine.copy("loss", 4, "DtoH")
    machine.work(5 * MS)


@case(("program", None, 2))
def a_wait_after_the_copy_would_have_stalled_anyway(machine):
    machine.kernel(3 * MS)
    machine.copy("loss", 4, "DtoH")
    machine.wait()
    machine.work(2 * MS)


@case(("copy", "first", 2), ("copy", "second", 3))
def a_kernel_is_queued_behind_copies_of_its_stream(machine):
    machine.copy("first", 2 * PER_MS, blocking=False)
    machine.copy("second", 3 * PER_MS, blocking=False)


@case(("copy", "large", 3))
def a_blocked_copy_is_not_blamed_for_the_one_before_it(machine):
    machine.copy("large", 3 * PER_MS, blocking=False)
    machine.copy("small", 4)


@case(("copy", "awaited", 2))
def a_wait_is_for_its_own_streams_copy(machine):
    machine.copy("awaited", 2 * PER_MS, blocking=False)
    machine.copy("beside", 2 * PER_MS, "DtoH", blocking=False, stream=2)
    machine.wait(1)


@case(("copy", "awaited", 2))
def a_kernel_awaits_another_stream_through_an_event(machine):
    machine.copy("awaited", 2 * PER_MS, blocking=False, stream=2)
    machine.call("ORDER", 1000, stream=2, returned={"event": 7})
    machine.call("ORDER", 1000, stream=1, awaits=[7])
    machine.busy_until[1] = machine.busy_until[2]


@case(("unknown", None, 2))
def a_late_kernel_does_not_blame_a_copy_that_it_does_not_depend_on(machine):
    machine.copy("beside", 2 * PER_MS, blocking=False, stream=2)
    machine.busy_until[1] = machine.busy_until[2]


@case(("program", None, 3))
def prefetching_is_not_blamed(machine):
    machine.copy("next", 2 * PER_MS, blocking=False, stream=2)
    machine.work(3 * MS)


@case(("unknown", None, 2))
def another_threads_copy_may_or_may_not_be_awaited(machine):
    machine.copy("loaded", 2 * PER_MS, stream=2, thread=2)


@case(("untimed", None, 4))
def an_untimed_kernel_may_have_run_throughout(machine):
    machine.call("KERNEL", 4000, stream=1)
    machine.copy("batch", 4 * PER_MS)


@case(("untimed", None, 4), ("program", None, 2))
def nothing_is_idle_between_samples(machine):
    machine.add("timing_spans", api="CUDA", time=machine.time, mode="BETWEEN_SAMPLES")
    machine.copy("batch", 3 * PER_MS)
    machine.add("timing_spans", api="CUDA", time=machine.time, mode="SAMPLE")
    machine.work(MS)
    finished_kernel(machine)
    machine.work(2 * MS)


@case(("untimed", None, 4), ("program", None, 2))
def nothing_is_idle_between_windows(machine):
    machine.add("windows", start=10**9, finish=machine.time)
    machine.work(4 * MS)
    machine.add("windows", start=machine.time)
    finished_kernel(machine)
    machine.work(2 * MS)


def spans_in(directory, centres=None, least=MS // 5, **limit):
    with analyse(select([directory], None)) as analysis:
        add_idle(analysis.database, centres or {}, **limit)
        names = {array.id: array.name for array in analysis.report.arrays}
        spans = {process.file.pid: [] for process in analysis.database.processes}
        for row in analysis.database.rows(SPANS, least=least):
            name = names.get(row["array_id"], row["call"] and row["call"].decode())
            pid = analysis.database.processes[row["process"]].file.pid
            spans[pid].append((row["cause"], name, round(row["time"] / MS)))
        return spans


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The cases are the processes of one job, so a query that mixes processes fails them."""
    directory = tmp_path_factory.mktemp("idle")
    for pid, (make, _) in enumerate(CASES.values(), 1):
        machine = Machine(pid=pid)
        finished_kernel(machine)
        make(machine)
        finished_kernel(machine)
        machine.write(directory / f"{pid}.xft")
    spans = spans_in(directory)
    return {name: spans[pid] for pid, name in enumerate(CASES, 1)}


def test_each_idle_span_has_its_cause(found):
    assert found == {name: expected for name, (_, expected) in CASES.items()}


def test_a_gap_between_queued_kernels_is_not_put_down_to_a_stall(tmp_path):
    machine = Machine()
    machine.kernel(MS)
    machine.copy("loss", 4, "DtoH")
    for _ in range(2):
        machine.kernel(10_000)
        machine.busy_until[1] += 1000
    machine.write(tmp_path / "queued.xft")
    assert spans_in(tmp_path, least=0)[1][-2:] == [("stall", "loss", 0), ("unknown", None, 0)]


def test_a_long_run_is_explained_only_around_the_time_that_is_asked_for(tmp_path):
    machine = Machine()
    for _ in range(21):
        finished_kernel(machine)
        machine.work(MS)
    machine.write(tmp_path / "long.xft")
    spans = spans_in(tmp_path, {0: 10**9 + 10 * MS + 20_000}, most=3)[1]
    assert spans == [("skipped", None, 6), *[("program", None, 1)] * 4, ("skipped", None, 27)]
