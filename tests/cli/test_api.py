"""xfertrace.open, and the tables that it shares with `query` and `export`."""

import re
import shutil
import sys

import polars
import pytest

import xfertrace
from support.constructed import CALL, MEGABYTE, MILLISECOND, Machine
from support.tracing import ROOT, TRACES, execute

TABLES = ("copies", "arrays", "kernels", "findings")


def opened(machine, directory):
    machine.report(directory)
    return xfertrace.open(directory)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    machine = Machine(arguments=b"<i>app\0", host=b"node")
    machine.work(MILLISECOND)
    for _ in range(20):
        machine.copy("<script>$rho$\x1b", 10 * MEGABYTE, pinned=False)
        machine.kernel(5000, "_Z4stepPf")
    machine.call("KERNEL", CALL, stream=1)
    return opened(machine, tmp_path_factory.mktemp("small"))


@pytest.mark.parametrize("name", ["runtime_forms", "opencl_maps", "torch"])
def test_copies_add_up_to_the_report(name, tmp_path):
    trace = xfertrace.open(shutil.copytree(TRACES / "format-1" / name, tmp_path / name))
    copies = polars.from_arrow(trace.copies)
    sums = (polars.len(), polars.sum("bytes"), polars.sum("time_ns"))
    assert set(copies.group_by("direction").agg(*sums).rows()) == {
        (direction, total.copies, total.bytes, total.time_ns)
        for direction, total in trace.report.totals.items()
    }
    by_array = copies.group_by("array_id", "name").agg(*sums).sort("array_id")
    arrays = polars.from_arrow(trace.arrays).select("id", "name", "copies", "bytes", "time_ns")
    assert by_array.rows() == arrays.rows()
    for row in trace.report.arrays:
        places = copies.filter(array_id=row.id).select("file", "line").rows()
        assert set(places) == {(site.file, site.line) for site in row.sites}
    assert trace.kernels["in_graph"].to_pylist().count(False) == trace.report.kernel_launches


def test_times_count_from_the_start_and_unknowns_are_null(small):
    first = small.copies.to_pandas().iloc[0]
    assert (first.start_ns, first.device_start_ns) == (MILLISECOND, MILLISECOND + CALL)
    assert (first.device_ns, first.host_memory, first.host) == (MILLISECOND, "pageable", "node")
    assert small.copies["file"].null_count == small.copies["rank"].null_count == 20
    *_, timed, untimed = small.kernels.select(["name", "signature", "device_ns"]).to_pylist()
    assert timed == {"name": "step", "signature": "step(float*)", "device_ns": 5000}
    assert untimed == {"name": None, "signature": None, "device_ns": None}


def test_findings_are_the_reports(small):
    assert small.report.findings
    assert [(f["kind"], f["array_ids"], f["saving_ns"]) for f in small.findings.to_pylist()] == [
        (f.kind, f.array_ids, f.saving_ns) for f in small.report.findings
    ]


def test_a_jobs_processes_share_one_time_axis(tmp_path):
    # The second starts 5 ms later on the same host, and the third 7 ms later on another.
    for number, (host, anchor, delay) in enumerate([(b"a", 0, 0), (b"a", 0, 5), (b"b", 93, 100)]):
        machine = Machine(host=host)
        machine.work(delay * MILLISECOND)
        machine.chunk.processes[0].start_time = machine.time
        machine.add("clock_anchors", time=10**9 + anchor * MILLISECOND, wall_time=10**18)
        machine.copy("rho", 100)
        (tmp_path / str(number)).mkdir()
        machine.report(tmp_path / str(number))
    trace = xfertrace.open(tmp_path.glob("*/*.xft"), job="job")
    assert trace.copies["start_ns"].to_pylist() == [0, 5 * MILLISECOND, 7 * MILLISECOND]


def test_an_empty_trace_has_the_same_columns(small, tmp_path):
    empty = opened(Machine(), tmp_path)
    for name in TABLES:
        assert len(getattr(empty, name)) == 0
        assert getattr(empty, name).schema == getattr(small, name).schema
    assert "0 copies" in empty._repr_html_()


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_lists_each_column_in_order(small, name):
    section = (ROOT / "docs/tables.md").read_text().split(f"### `{name}`")[1].split("\n#")[0]
    first_cells = "".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE))
    assert re.findall(r"`(\w+)`", first_cells) == getattr(small, name).column_names


def test_summaries_keep_names_as_text(small):
    page = small._repr_html_()
    assert "&lt;script&gt;<span>$</span>rho<span>$</span>\\x1b" in page
    assert not re.search("<script|<i>|\x1b", page)
    assert repr(small).startswith("<xfertrace.Trace of '<i>app': 20 copies, 200 MB, 1 array")


def test_nothing_to_read(tmp_path):
    for path in ([], tmp_path, str(tmp_path / "missing.xft")):
        with pytest.raises(xfertrace.XfertraceError):
            xfertrace.open(path)


def test_importing_the_package_is_light():
    loaded = "print(sorted({'duckdb', 'pyarrow', 'rich', 'typer'} & set(sys.modules)))"
    script = f"import sys, xfertrace; from xfertrace import *; {loaded}; print(open.__module__)"
    modules, home_of_open = execute(sys.executable, "-c", script).stdout.split()
    assert modules == "[]"
    assert home_of_open in ("io", "_io")
