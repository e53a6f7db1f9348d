"""The table of what each call depends on, and the post-mortem's suspects that follow from it."""

import random

import pytest

from support.constructed import MICROSECOND, Machine
from support.tracing import Recording
from xfertrace.analysis.failures.calls import suspects_at

LEGACY, BLOCKING, OTHER_BLOCKING, OUT_OF_ORDER = 3, 4, 5, 6


@pytest.fixture
def machine():
    machine = Machine()
    for stream, order in enumerate(("LEGACY", "BLOCKING", "BLOCKING", "OUT_OF_ORDER"), LEGACY):
        machine.add("streams", id=stream, device=1, order=order)
    return machine


def call(machine, kind, stream, **values):
    return machine.call(kind, MICROSECOND, stream=stream, **values)


def dependencies(machine, directory, where="kind <> 'thread'"):
    machine.write(directory / "made-up.xft")
    rows = Recording(directory).rows(f"FROM dependencies WHERE {where}")
    return sorted((row["call"], row["kind"], row["earlier_call"]) for row in rows)


def suspects(machine, directory):
    return machine.report(directory, has_exited=False)["post_mortems"][0]["suspects"]


def test_a_call_depends_on_its_thread_its_stream_and_its_events(machine, tmp_path):
    call(machine, "KERNEL", 1)
    call(machine, "ORDER", 1, returned={"event": 77})
    call(machine, "ORDER", 2, awaits=[77], thread=2)
    call(machine, "KERNEL", 2)
    assert dependencies(machine, tmp_path, "true") == [
        (2, "stream", 1),
        (2, "thread", 1),
        (3, "event", 2),
        (4, "stream", 3),
        (4, "thread", 2),
    ]


def test_the_legacy_stream_and_blocking_streams_depend_on_each_other(machine, tmp_path):
    for stream in (BLOCKING, OTHER_BLOCKING, 1, LEGACY, LEGACY, BLOCKING):
        call(machine, "KERNEL", stream)
    assert dependencies(machine, tmp_path, "kind = 'legacy'") == [
        (4, "legacy", 1),
        (4, "legacy", 2),
        (6, "legacy", 5),
    ]


def test_an_out_of_order_queue_is_ordered_by_barriers_alone(machine, tmp_path):
    for _ in range(2):
        call(machine, "KERNEL", OUT_OF_ORDER)
    call(machine, "ORDER", OUT_OF_ORDER, function="clEnqueueBarrierWithWaitList")
    call(machine, "KERNEL", OUT_OF_ORDER)
    assert dependencies(machine, tmp_path) == [(3, "queue", 1), (3, "queue", 2), (4, "barrier", 3)]


def test_a_refused_call_is_no_part_of_its_stream(machine, tmp_path):
    call(machine, "KERNEL", 1)
    call(machine, "KERNEL", 1, returned={"result": 1})
    call(machine, "KERNEL", 1)
    assert dependencies(machine, tmp_path) == [(3, "stream", 1)]


def test_many_waits_for_many_streams_take_few_rows(machine, tmp_path):
    for stream in range(100, 200):
        call(machine, "KERNEL", stream)
    for _ in range(100):
        call(machine, "WAIT", 0)
    assert len(dependencies(machine, tmp_path)) == 100 + 99


def test_a_wait_clears_the_kernels_that_its_stream_awaited(machine, tmp_path):
    machine.kernel(name="producer", stream=1)
    call(machine, "ORDER", 1, returned={"event": 77})
    machine.kernel(name="after_the_event", stream=1)
    call(machine, "ORDER", 2, awaits=[77])
    machine.kernel(name="consumer", stream=2)
    machine.wait(2)
    assert suspects(machine, tmp_path) == ["after_the_event"]


def test_a_wait_for_one_command_of_an_out_of_order_queue_clears_no_other(machine, tmp_path):
    machine.kernel(name="unrelated", stream=OUT_OF_ORDER)
    call(machine, "KERNEL", OUT_OF_ORDER, kernel=machine.string("awaited"), returned={"event": 77})
    call(machine, "WAIT", 0, awaits=[77])
    assert suspects(machine, tmp_path) == ["unrelated"]


@pytest.mark.parametrize("seed", range(8))
def test_suspects_are_the_launches_that_no_path_from_a_wait_reaches(machine, tmp_path, seed):
    chance, launches, waits = random.Random(seed), [], set()
    for number in range(1, 61):
        stream, event = chance.randint(1, OUT_OF_ORDER), chance.randint(1, 3)
        match chance.choices(("launch", "record", "await", "wait"), (6, 4, 4, 1))[0]:
            case "launch":
                launches.append(
                    call(machine, "KERNEL", stream, kernel=machine.string(f"k{number}"))
                )
            case "record":
                call(machine, "ORDER", stream, returned={"event": event})
            case "await":
                call(machine, "ORDER", stream, awaits=[event])
            case "wait":
                waits.add(call(machine, "WAIT", stream, awaits=[event] if number % 2 else []))
    reached = set(waits)
    for later, _, earlier in reversed(dependencies(machine, tmp_path)):
        if later in reached:
            reached.add(earlier)
    with Recording(tmp_path).database() as database:
        found = suspects_at(*database.processes, f"SELECT 0 process, {machine.time} moment")
    assert found == [f"k{number}" for number in reversed(launches) if number not in reached]
