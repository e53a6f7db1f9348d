"""All that a copy costs: its staging, and the wait that a library makes for it."""

import json
import sys

import pytest

from support.constructed import CALL, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.names import NAMED_PROGRAMS, claimed_names, trace
from support.pythons import ENV, MINORS, interpreter
from support.tracing import BIN, by_size, record, xfertrace

STAGED = claimed_names(NAMED_PROGRAMS / "staged.cc")
TEMPORARIES = """
from framework import Tensor
table, wide, out = Tensor(800_000), Tensor(300_000, "d"), Tensor(200_000, "d")
for _ in range(4):
    table.cuda(step=2)
    wide.cuda()
out.copy_from_device()
"""


def staging_by_size(report):
    return {size: (row["name"], row["staging"]) for size, row in by_size(report).items()}


@pytest.mark.parametrize("compiler", ["g++ -O2", "g++ -O0 -fno-pie -no-pie", "g++ -O2 -Wl,-z,now"])
def test_a_pinned_buffers_copies_belong_to_the_arrays_behind_it(tmp_path, compiler):
    report = trace(tmp_path, "staged.cc", f"{compiler} -pthread").report()
    assert staging_by_size(report) == STAGED
    rows = by_size(report)
    volume, field, grid = rows[102400], rows[103424], rows[316416]
    assert [row["host_memory"] for row in (volume, field)] == ["pinned", "pageable"]
    assert (volume["copies"], volume["staging_buffer"]) == (12, "bounce")
    assert (grid["segments"], grid["contiguous"], volume["contiguous"]) == (3, False, True)
    assert all(bool(row["staging"]) == (row["staging_ns"] > 0) for row in rows.values())


def test_nothing_is_followed_if_inspection_is_off(tmp_path):
    recording = trace(tmp_path, "staged.cc", "g++ -pthread", env={"XFERTRACE_INSPECT": 0})
    assert recording.rows("FROM raw.stagings") == []
    assert {row["staging"] for row in recording.report()["arrays"]} == {None}


@pytest.mark.parametrize(("name", "command"), [("lifetimes", "once"), ("host_copies", "1")])
def test_only_a_process_with_pinned_memory_has_its_imports_changed(tmp_path, name, command):
    recording = record(tmp_path, BIN / name, command, env=ENV)
    changes = recording.rows("FROM raw.stalls WHERE reason = 'INSPECTION'")
    assert bool(changes) == (name == "host_copies")


@pytest.mark.parametrize("minor", MINORS)
def test_a_packed_view_is_never_called_contiguous(tmp_path, minor):
    (tmp_path / "train.py").write_text(TEMPORARIES)
    report = record(tmp_path, interpreter(minor), tmp_path / "train.py", env=ENV).report()
    rows, keys = by_size(report), ("name", "staging", "segments", "contiguous", "time_basis")
    found = [tuple(rows[size][key] for key in keys) for size in (400_000, 300_000)]
    if minor >= 12:
        assert found == [
            ("table", "packed", 400_000, False, "measured"),
            ("wide", "converted", 4, True, "measured"),
        ]
    else:
        assert found == [(name, None, None, None, "estimated") for name in ("table", "wide")]
    assert (rows[200_000]["direction"], rows[200_000]["time_basis"]) == ("DtoH", "estimated")
    assert all(0 < row["staging_ns"] < row["time_ns"] for row in rows.values())


def test_temporaries_are_seen_in_a_python_that_is_not_position_independent(tmp_path):
    # Debian's has stubs of its own for `malloc` and `free`.
    (tmp_path / "train.py").write_text(TEMPORARIES)
    report = record(tmp_path, "/usr/bin/python3", tmp_path / "train.py", env=ENV).report()
    assert [row["staging_ns"] > 0 for row in report["arrays"]] == [True] * 3


@pytest.mark.parametrize("minor", MINORS)
def test_cupys_pinned_buffer_is_never_taken_for_the_array(tmp_path, minor):
    text = """
from cupy._creation.from_data import asarray, pinned
small, table = memoryview(bytearray(100)), memoryview(bytearray(200_000))
for _ in range(4):
    asarray(small)
    asarray(table[::2])
    asarray(pinned[:300])
"""
    report = record(tmp_path, interpreter(minor), "-", env=ENV, input=text).report()
    keys = "name", "staging", "host_memory", "contiguous"
    found = {size: tuple(row[key] for key in keys) for size, row in by_size(report).items()}
    assert found == {
        100: ("small", "bounced", "pageable", True),
        100_000: ("table", "packed", "pageable", False),
        300: ("pinned", None, "pinned", True),
    }
    assert len(report["arrays"]) == 3
    assert (by_size(report)[100_000]["staging_ns"] > 0) == (minor >= 12)


@pytest.mark.parametrize("minor", MINORS[2:])
def test_an_earlier_call_of_the_expression_is_staging_only_if_it_packs_or_converts(tmp_path, minor):
    python = interpreter(minor, has_numpy=True)
    text = """
import numpy as np, time
from framework import c10, ctypes
upload = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("upload_buffer", c10))
wide, table, kept = np.ones(100_000), np.ones(220_000, "f"), np.ones(120_000)
both = np.ones(260_000)
upload(wide); pause = lambda array: time.sleep(0.05) or array
for _ in range(4):
    upload(pause(wide.astype("f")))
    upload(np.ascontiguousarray(table[::2]))
    narrow = kept.astype("f")
    upload(narrow)
    upload(np.ascontiguousarray(both[::2]).astype("f"))
    upload(np.arange(140_000, dtype="f"))
"""
    recording = record(tmp_path, python, "-", env=ENV, input=text)
    report = recording.report()
    keys = "name", "copies", "staging", "contiguous"
    assert {tuple(row[key] for key in keys) for row in report["arrays"]} == {
        ("wide", 5, "converted", True),
        ("table", 4, "packed", False),
        ("narrow", 4, None, True),
        ("both", 4, "packed", False),
        ("<module> (<stdin>:14)", 4, None, True),
    }
    gaps = recording.rows("""
        SELECT c.start - s.time - s.duration AS gap FROM raw.stagings s JOIN copies c USING (call)
        WHERE s.bytes = 400000 AND NOT s.is_tentative
    """)
    assert [row["gap"] >= 50 * MILLISECOND for row in gaps] == [True] * 3


@pytest.mark.parametrize("minor", MINORS[2:])
def test_an_unseen_array_is_not_taken_to_be_like_another_callers(tmp_path, minor):
    text = """
from framework import Tensor
table, wide = Tensor(800_000), Tensor(400_000, "d")
table.cuda(step=2)
wide.cuda()
for _ in range(3):
    wide.cuda()
"""
    (tmp_path / "train.py").write_text(text)
    report = record(tmp_path, interpreter(minor), tmp_path / "train.py", env=ENV).report()
    found = {row["name"]: (row["staging"], row["contiguous"]) for row in report["arrays"]}
    assert found == {"table": (None, None), "wide": ("converted", True)}


@pytest.mark.parametrize("minor", MINORS[2:])
def test_a_small_view_with_gaps_is_packed_too(tmp_path, minor):
    text = "from framework import Tensor\nlog = Tensor(4000)\nfor _ in range(3): log.cuda(step=2)"
    [row] = record(tmp_path, interpreter(minor), "-", env=ENV, input=text).report()["arrays"]
    assert (row["name"], row["staging"], row["segments"]) == ("log", "packed", 1500)


def test_a_line_that_may_have_gaps_is_not_called_contiguous_unseen(tmp_path):
    text = """
from torch import Tensor
columns, rows, image, out = Tensor(10), Tensor(20), Tensor(30), Tensor(40)
columns[:, 0].cuda()
rows[2:].cuda()
image[::2].cuda()
out[:, 0].cpu()
"""
    (tmp_path / "train.py").write_text(text)
    report = record(tmp_path, sys.executable, tmp_path / "train.py", env=ENV).report()
    found = {row["name"]: row["contiguous"] for row in report["arrays"]}
    assert found == {"columns": None, "rows": True, "image": None, "out": True}


def test_an_array_that_outlives_its_call_is_no_temporary(tmp_path):
    # One instruction makes the array and then uploads it, as in a list of transforms.
    text = """
import ctypes, functools, framework
framework.Tensor(1 << 17).cuda()
make, upload = framework.c10.make_array, framework.c10.upload_array
make.restype, upload.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
value = 0
for step in (make, upload) * 3:
    value = step(value)
"""
    (tmp_path / "train.py").write_text(text)
    row = by_size(record(tmp_path, sys.executable, tmp_path / "train.py", env=ENV).report())[
        1 << 18
    ]
    assert (row["copies"], row["staging_ns"], row["contiguous"]) == (3, 0, True)


@pytest.mark.parametrize(
    ("later", "segments"), [((10, 10), 30), ((10,), None), ((10, 20), None)], ids=str
)
def test_an_unseen_array_is_like_the_later_ones_only_if_those_agree(tmp_path, later, segments):
    machine = python_machine()
    for count in (0, *later):
        start = machine.time
        machine.work(MILLISECOND)
        machine.copy("table", MEGABYTE, pinned=False)
        machine.chunk.calls[-1].stack = 1
        seen = {"kind": "PACKED", "address": 1 << 50, "segments": count} if count else {}
        piece = {"time": start, "duration": MILLISECOND, "bytes": MEGABYTE, "stack": 1}
        machine.add("stagings", call=len(machine.chunk.calls), **piece, **seen)
    assert [row["segments"] for row in machine.report(tmp_path)["arrays"]] == [segments]


def staged_machine():
    """Each copy takes 48 us, after 2 ms of packing."""
    machine = Machine()
    for _ in range(30):
        array = {"address": 1 << 50, "host_memory": "PINNED", "segments": 10, "bytes": MEGABYTE}
        start = machine.time
        machine.work(2 * MILLISECOND)
        machine.copy("table", MEGABYTE, pinned=False, rate=25)
        call = len(machine.chunk.calls)
        machine.add("stagings", call=call, kind="PACKED", time=start, duration=2 * 10**6, **array)
        machine.kernel()
    return machine


def test_staging_is_part_of_an_arrays_time_and_pinning_is_not_advised_for_it(tmp_path):
    report = staged_machine().report(tmp_path)
    [row] = report["arrays"]
    assert (row["staging_ns"], row["time_ns"]) == (60 * MILLISECOND, 30 * 2048 * MICROSECOND)
    assert (row["host_memory"], row["segments"]) == ("pinned", 300)
    assert "pageable" not in {finding["kind"] for finding in report["findings"]}
    query = "SELECT DISTINCT time_ns, staging, staging_ns, host_memory, segments FROM copies"
    printed = xfertrace("query", tmp_path, query, "--json").stdout
    assert [list(row.values()) for row in json.loads(printed)] == [
        [2048 * MICROSECOND, "packed", 2 * MILLISECOND, "pinned", 10]
    ]
    lines = [line.split() for line in xfertrace("report", tmp_path).stdout.splitlines()]
    assert ["staging:", "packed", "60.0", "ms", "98%"] in lines


def python_machine():
    """The stacks 1 and 2 are of one Python instruction, and 3 is of another."""
    machine = Machine()
    machine.add("python_code", id=1, file=b"/train.py", function=b"step", minor_version=10)
    for stack, instruction in ((1, 0), (2, 0), (3, 2)):
        machine.add("stacks", id=stack, python_code=[1], python_instructions=[instruction])
    return machine


@pytest.mark.parametrize(
    ("stack", "stream", "pause", "is_one"),
    [(2, 1, 10, True), (3, 1, 10, False), (2, 0, 10, False), (2, 1, 2500, False)],
    ids=["at once", "another instruction", "the whole device", "after other work"],
)
def test_a_librarys_copy_and_its_wait_are_one_blocking_copy(tmp_path, stack, stream, pause, is_one):
    machine = python_machine()
    machine.kernel(3 * MILLISECOND)
    machine.copy("loss", 25 * MEGABYTE, "DtoH", blocking=False)
    machine.chunk.calls[-1].stack = 1
    machine.work(pause * MICROSECOND)
    machine.wait(stream, stack=stack)
    report = machine.report(tmp_path)
    [row] = report["arrays"]
    blocked = 4 * MILLISECOND - CALL - pause * MICROSECOND
    waits = [(wait["calls"], wait["time_ns"]) for wait in report["waits"]]
    if is_one:
        own = (blocked + CALL, blocked + CALL - MILLISECOND, MILLISECOND)
        assert ((row["host_ns"], row["wait_ns"], row["time_ns"]), waits) == (own, [])
        assert report["other_time"]["waiting_ns"] == row["wait_ns"]
    else:
        assert ((row["host_ns"], row["wait_ns"]), waits) == ((CALL, 0), [(1, blocked)])


@pytest.mark.parametrize(
    ("library", "line", "is_one"),
    [(b"libtorch_cuda.so", 1, True), (b"libtorch_cuda.so", 2, False), (b"solver.mex", 1, False)],
)
def test_a_compiled_programs_framework_also_waits_for_its_copy(tmp_path, library, line, is_one):
    machine = Machine()
    for number, name in enumerate((b"libcudart.so.13", library, b"program"), 101):
        machine.add("modules", id=number, path=b"/" + name)
    machine.add("stacks", id=1, modules=[101, 102, 102, 103], addresses=[10, 10, 30, 1])
    machine.add("stacks", id=2, modules=[101, 102, 102, 103], addresses=[20, 20, 30, line])
    machine.copy("loss", 25 * MEGABYTE, "DtoH", blocking=False)
    machine.chunk.calls[-1].stack = 1
    machine.wait(1, stack=2)
    assert (machine.report(tmp_path)["waits"] == []) == is_one


def test_other_waiting_gets_its_call_site(tmp_path):
    text = (
        "import framework\nframework.Tensor(8).cuda()\nfor _ in range(3):\n framework.synchronize()"
    )
    (tmp_path / "train.py").write_text(text)
    report = record(tmp_path, sys.executable, tmp_path / "train.py", env=ENV).report()
    assert [(wait["site"]["line"], wait["calls"]) for wait in report["waits"]] == [(4, 3)]
