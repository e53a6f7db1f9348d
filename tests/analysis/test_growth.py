"""The results of what is worked out in a way that must not be quadratic, at that way's edges.
tests/bench/growth.py measures the time."""

import ctypes
import json
import random
import struct

import pyarrow as pa
import pytest

from support.constructed import CALL, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import xfertrace
from xfertrace.output.export.lanes import open_lanes
from xfertrace.output.report.build import analyse
from xfertrace.output.timeline.events import Events
from xfertrace.trace.jobs import select


def findings_of(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def defined_again(machine, text):
    """A new id for the text, as the recorder gives once it has forgotten the earlier one."""
    return machine.add("strings", id=1000 + len(machine.chunk.strings), text=text.encode()).id


def upload(machine, size, label=0, source=1 << 30, **call):
    copy = {"direction": "HtoD", "bytes": size, "source": source, "source_label": label}
    machine.call("COPY", CALL, copy=copy, **call)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("range", {"even": 101_010, "odd": 10_101}),
        ("stream", {"stream 1 on device 0": 111, "stream 2 on device 0": 111_000}),
    ],
)
def test_a_text_with_several_ids_is_one_name(tmp_path, by, expected):
    machine = Machine()
    labels = [defined_again(machine, "rho") for _ in range(2)]
    for step in range(6):
        name = defined_again(machine, "even" if step % 2 else "odd")
        upload(machine, 10**step, labels[step // 4], range=name, stream=1 + step // 3)
    machine.write(tmp_path / "made-up.xft")
    report = json.loads(xfertrace("report", tmp_path, "--json", "--by", by).stdout)
    assert {row["name"]: row["bytes"] for row in report["groups"]} == expected
    arrays = [(row["name"], row["copies"], row["bytes"]) for row in report["arrays"]]
    assert arrays == [("rho", 6, 111_111)]


def test_a_summary_of_ranges_keeps_a_name_that_has_several_ids(tmp_path):
    machine = Machine()
    for step in range(4):
        name = defined_again(machine, "halo")
        machine.add("ranges", name=name, thread=1, start=machine.time + step, duration=1)
    machine.write(tmp_path / "made-up.xft")
    with analyse(select([tmp_path])) as analysis:
        window = Events(analysis).window(0, MILLISECOND, most=1)
    [event] = window.events.to_pylist()
    assert (event["count"], window.labels[f"0/{event['label']}"]) == (4, "halo")


@pytest.mark.parametrize(("source", "copies"), [(2 << 30, [3]), (3 << 30, [1, 2])])
def test_the_address_of_any_stream_can_join_two_origins(tmp_path, source, copies):
    """Unnamed copies from one site are one array if their allocation and their address agree."""
    machine = Machine()
    machine.add("modules", id=1, path=bytes(tmp_path / "gone"), is_program=True)
    for stack in (1, 2):
        machine.add("stacks", id=stack, addresses=[0x1000, 0x2000 * stack], modules=[1, 1])
    upload(machine, 1, stack=1, stream=1, source=1 << 30)
    upload(machine, 1, stack=1, stream=2, source=2 << 30)
    upload(machine, 1, stack=2, stream=1, source=source)
    assert sorted(row["copies"] for row in machine.report(tmp_path)["arrays"]) == copies


def test_cold_pages_are_weighed_against_the_warm_copies_of_their_size(tmp_path):
    machine = Machine()
    for _ in range(4):
        machine.copy("rho", 10 * MEGABYTE, pinned=False, rate=1, minor_faults=2500)
        machine.copy("rho", 10 * MEGABYTE, pinned=False, rate=10)
        machine.copy("rho", 20 * MEGABYTE, pinned=False, rate=5)
    [finding] = findings_of(machine.report(tmp_path), "cold_pages")
    assert finding["evidence"]["faults"] == 3 * 2500
    assert finding["saving_ns"] == pytest.approx(3 * 9 * MILLISECOND, rel=0.01)


def test_a_block_is_exposed_only_by_an_address_within_it(tmp_path):
    machine = Machine()
    for offset in (-1, 0, MEGABYTE - 1, MEGABYTE):
        _, address = machine.allocate("PINNED", MEGABYTE, 30 * MILLISECOND)
        machine.call("EXPOSE", MICROSECOND, address=address + offset)
    machine.kernel()
    [finding] = findings_of(machine.report(tmp_path), "pinning_cost")
    assert finding["problem"].startswith("No copy used 2 pinned blocks")


@pytest.mark.parametrize(("at", "is_fed_back"), [(24, True), (25, False), (-25, False)])
def test_an_upload_can_be_fed_by_any_download_below_it(tmp_path, at, is_fed_back):
    """The nearest download below the upload's end is a short one within the long one."""
    machine = Machine()
    for _ in range(20):
        for name, size, direction, offset in (
            ("batch", 25, "HtoD", at),
            ("result", 25, "DtoH", 0),
            ("norms", 1, "DtoH", 1),
        ):
            host = (0, (1 << 40) + offset * MEGABYTE)
            machine.copy(name, size * MEGABYTE, direction, blocking=False, host=host)
            if direction == "HtoD":
                machine.kernel(2 * MILLISECOND)
        machine.wait()
    assert bool(findings_of(machine.report(tmp_path), "no_overlap")) != is_fed_back


def test_a_release_is_caught_at_any_moment_of_a_copy_and_at_no_other(tmp_path):
    machine = Machine(checks=True)
    block, sizes = (0, 1 << 40), [7**power for power in range(3, 12)]
    for size in sizes:
        start = machine.time
        machine.copy("tile", size, blocking=False, host=block)
        done = machine.busy_until[1]
        for time in (start, start + 1, (start + done) // 2, done - 1, done):
            machine.add("host_releases", time=time, address=block[1], bytes=size)
        machine.add("host_releases", time=start + 2, address=block[1] + size, bytes=size)
        machine.wait()
    [failure] = machine.report(tmp_path)["failures"]
    assert (failure["error"], failure["count"]) == ("RELEASED_IN_FLIGHT", 3 * len(sizes))


def test_a_wait_for_the_default_stream_clears_its_devices_blocking_streams(tmp_path):
    machine = Machine()
    machine.add("streams", id=3, device=1, order="LEGACY")
    machine.add("streams", id=4, device=1, order="BLOCKING")
    machine.kernel(name="independent", stream=1)
    machine.kernel(name="blocking", stream=4)
    machine.kernel(name="default", stream=3)
    machine.wait(3)
    machine.kernel(name="later", stream=4)
    [post_mortem] = machine.report(tmp_path, has_exited=False)["post_mortems"]
    assert post_mortem["suspects"] == ["later", "independent"]


def events_of(placed):
    """Each one's lane, time and row."""
    return list(struct.iter_unpack("3q", ctypes.string_at(placed.events, 24 * placed.event_count)))


@pytest.mark.parametrize("track", ["stream", "thread"])
def test_a_slice_takes_the_first_lane_that_can_hold_it(track):
    chance = random.Random(0)
    starts = (chance.randrange(1000) for _ in range(500))
    spans = [(start, start + chance.randrange(300)) for start in starts]
    spans.sort(key=lambda span: (span[0], -span[1]))
    owner = {"process": 0, "track": track, "owner": 1, "wait_ns": 0}
    slices = pa.RecordBatch.from_pylist([owner | {"start": s, "finish": f} for s, f in spans])
    with open_lanes() as lanes:
        events = events_of(lanes.place(slices)) + events_of(lanes.finish())
    placed = []
    for lane, start, row in (event for event in events if event[2] >= 0):
        finish = spans[row][1]
        taken = {n for n, end in placed if end > start and (end < finish or track == "stream")}
        assert lane == min(set(range(len(taken) + 1)) - taken)
        placed.append((lane, finish))
    assert (len(placed), max(placed)[0] > 16) == (500, True)
    ends = [(lane, time) for lane, time, row in events if row < 0]
    assert sorted(ends, key=lambda end: end[0]) == sorted(placed)
