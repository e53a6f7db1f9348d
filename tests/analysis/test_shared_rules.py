"""Rules that several commands apply, and that must give the same answer in each."""

import io
import itertools

import pytest

from support.constructed import CALL, MEGABYTE, MILLISECOND, Machine
from xfertrace.analysis.grouping import By
from xfertrace.output.export.perfetto import write_perfetto
from xfertrace.output.export.tables import Tables
from xfertrace.output.report.build import analyse, build_report
from xfertrace.output.timeline.description import describe
from xfertrace.output.timeline.events import Events
from xfertrace.trace.jobs import select


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_groups_with_a_common_key_are_one_array_in_any_order(tmp_path, order):
    """The last copy has the stack of the first, and the buffer of the second."""
    machine = Machine()
    machine.add("modules", id=1, path=bytes(tmp_path / "gone"), is_program=True)
    for stack in (1, 2):
        machine.add("stacks", id=stack, addresses=[0x1000, 0x2000 * stack], modules=[1, 1])
    copies = [(1, 1 << 30, 1), (2, 2 << 30, 1), (1, 2 << 30, 2)]
    for stack, target, stream in map(copies.__getitem__, order):
        copy = {"direction": "HtoD", "bytes": 8, "target": target}
        machine.call("COPY", CALL, copy=copy, stack=stack, stream=stream)
    assert [row["copies"] for row in machine.report(tmp_path)["arrays"]] == [3]


def test_a_stream_has_one_name_in_the_report_the_timeline_and_perfetto(tmp_path):
    machine = Machine()
    machine.add("streams", id=3, device=1, thread=1)
    machine.add("streams", id=4, device=1, order="LEGACY")
    for stream in (1, 3, 4):
        machine.copy("field", MEGABYTE, stream=stream)
    machine.write(tmp_path / "made-up.xft")
    names = ["stream 1", "thread 1's stream", "default stream"]

    rows = build_report(select([tmp_path]), by=By.STREAM).groups
    assert [row.name for row in rows] == [f"{name} on device 0" for name in names]
    with analyse(select([tmp_path])) as analysis:
        Events(analysis)
        lanes = describe(analysis)["lanes"]
    assert [lane["name"] for lane in lanes if lane["kind"] == "stream"] == names
    with analyse(select([tmp_path])) as analysis:
        write_perfetto(Tables(analysis), exported := io.BytesIO())
    assert all(f"CUDA device 0, {name}".encode() in exported.getvalue() for name in names)


@pytest.mark.parametrize("late_steps", [(), (0,), (0, 9, 30)])
def test_the_timeline_marks_the_outliers_of_the_finding(tmp_path, late_steps):
    """Every fourth copy is pageable and slow, but no slower than the other pageable ones. A first
    copy is no outlier, however late it is."""
    machine, starts = Machine(), []
    machine.wait()
    origin = machine.chunk.processes[0].start_time
    for step in range(60):
        starts.append(machine.time - origin)
        delay = 50 * MILLISECOND if step in late_steps else 0
        is_pinned = step % 4 != 3
        usage = {"involuntary_switches": 1, "off_processor": delay}
        machine.copy(
            "frame", MEGABYTE, pinned=is_pinned, rate=25 if is_pinned else 2, delay=delay, **usage
        )
        machine.kernel()
    machine.write(tmp_path / "made-up.xft")
    with analyse(select([tmp_path])) as analysis:
        events = Events(analysis)
        drawn = events.window(events.start, events.finish, events.count).events.to_pylist()
    findings = [finding for finding in analysis.report.findings if finding.kind == "outliers"]
    reported = [c["start_ns"] for finding in findings for c in finding.evidence["slow_copies"]]
    expected = [starts[step] for step in late_steps[1:]]
    assert [event["start"] for event in drawn if event["excess"]] == sorted(reported) == expected
