"""An excerpt of a trace gives its late copies the names and times that the whole trace does."""

import dataclasses
import shutil
import sys

import pytest

from support.names import trace_text
from support.pythons import ENV
from support.tracing import record
from xfertrace.naming.arrays import find_arrays
from xfertrace.naming.stacks import stacks_of
from xfertrace.trace.database import open_database
from xfertrace.trace.decoding import Tail
from xfertrace.trace.jobs import select

# The names come from the first calls alone: from searches for pointers, and from allocations.
COMPILED = """
struct Field { std::vector<char> values; CUdeviceptr on_device; };
__attribute__((noinline)) void send(CUdeviceptr to, const std::vector<char>& from) {
  cuMemcpyHtoD(to, from.data(), from.size());
}
int main() {
  cuInit(0);
  Field wind{std::vector<char>(1001)};
  std::vector<char> tide(1002), depth(1003);
  cuMemAlloc(&wind.on_device, 1001);
  for (int step = 0; step < 24000; ++step) {
    CUdeviceptr d_tide;
    cuMemAlloc(&d_tide, 1003);
    send(wind.on_device, wind.values);
    send(d_tide, tide);
    cuMemcpyDtoH(depth.data(), d_tide, depth.size());
    cuMemFree(d_tide);
  }
}
"""
PYTHON = """
from framework import *
batch = {"image": Tensor(1004), "mask": Tensor(1008)}
for _ in range(14000):
    moved = {k: v.to("cuda") for k, v in batch.items()}
    train(lambda: {"pixels": Tensor(1032)})
"""
COPIES = """
    SELECT call, merged_group, time_ns, wait_ns, time_basis, host_memory
    FROM copies JOIN group_merges USING ("group") WHERE start >= {} ORDER BY start, call
"""


def copies_since(file, since):
    file.side_file.unlink(missing_ok=True)
    with open_database([file]) as database:
        [process], [stacks] = database.processes, stacks_of(database, {})
        arrays = {g.id: array for array in find_arrays(process, stacks) for g in array.groups}
        rows = database.rows(COPIES.format(since))
    for row in rows:
        array = arrays[row.pop("merged_group")]
        row |= {"name": array.name, "device": array.device and array.device.text}
    return rows


def times_of(recording, *shares):
    [row] = recording.rows(f"SELECT quantile_disc(start, {[*shares]}) AS times FROM copies")
    return row["times"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return trace_text(tmp_path_factory.mktemp("compiled"), COMPILED)


@pytest.fixture
def in_python(tmp_path):
    (tmp_path / "train.py").write_text(PYTHON)
    return record(tmp_path, sys.executable, tmp_path / "train.py", env=ENV)


@pytest.mark.parametrize(
    ("program", "names"),
    [
        ("compiled", {"wind.values", "tide", "depth"}),
        ("in_python", {"batch['image']", "batch['mask']", "batch['pixels']"}),
    ],
)
def test_late_copies_are_as_in_the_whole_trace(request, program, names):
    recording = request.getfixturevalue(program)
    [file] = select([recording.directory]).files
    earlier, since = times_of(recording, 0.7, 0.98)
    tail = Tail(file.path)
    tail.excerpt(earlier, since)
    excerpt = dataclasses.replace(file, snapshot=tail.excerpt(since, since), size=0)
    assert tail.excerpt(since, since) == Tail(file.path).excerpt(since, since)
    [calls] = recording.rows("SELECT count(*) AS count FROM all_calls")
    with open_database([excerpt]) as database:
        assert (
            database.row("SELECT count(*) AS count FROM all_calls")["count"] < calls["count"] * 0.7
        )
        assert database.processes[0].condition.damaged_parts == 0
    found = copies_since(excerpt, since)
    assert found == copies_since(file, since)
    assert {row["name"] for row in found} == names


def test_what_is_kept_of_old_chunks_does_not_grow_with_them(compiled):
    """The program allocates and frees at each step. The snapshot itself holds all that is kept."""
    [file] = compiled.files
    early, late = (Tail(file).excerpt(time, time) for time in times_of(compiled, 0.5, 1))
    assert len(late) < len(early) + 200


def test_a_file_that_shrinks_or_goes_is_unreadable(compiled, tmp_path):
    copy = tmp_path / "copy.xft"
    shutil.copy(compiled.files[0], copy)
    tail = Tail(copy)
    assert tail.excerpt(0, 0)
    copy.write_bytes(copy.read_bytes()[:5000])
    assert not tail.excerpt(0, 0)
    copy.unlink()
    assert not tail.excerpt(0, 0)


def test_a_window_at_each_step_is_not_kept_for_good(tmp_path):
    """The searched calls lie in the first windows, and must still count for their names."""
    text = COMPILED.replace("CUdeviceptr d_tide;", "cuProfilerStart(); CUdeviceptr d_tide;")
    text = text.replace("cuMemFree(d_tide);", "cuMemFree(d_tide); cuProfilerStop();")
    declared = 'extern "C" CUresult cuProfilerStart(), cuProfilerStop();\n'
    recording = trace_text(tmp_path, declared + text, env={"XFERTRACE_CAPTURE": "profiler-api"})
    [file] = select([tmp_path]).files
    early, late = times_of(recording, 0.5, 0.98)
    assert recording.rows("SELECT count(*) AS count FROM windows")[0]["count"] > 10_000
    earlier, snapshot = (Tail(file.path).excerpt(time, time) for time in (early, late))
    assert len(snapshot) < 1.5 * len(earlier)
    excerpt = dataclasses.replace(file, snapshot=snapshot, size=0)
    assert copies_since(excerpt, late) == copies_since(file, late)
