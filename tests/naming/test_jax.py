"""Copies that JAX's plugin makes on its own threads belong to the calls that asked for them."""

import pytest

from support.names import NAMED_PROGRAMS
from support.protobuf import records_of
from support.pythons import ENV
from support.tracing import record

SCRIPT = NAMED_PROGRAMS / "with_plugin.py"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    report = record(tmp_path_factory.mktemp("jax"), "/usr/bin/python3", SCRIPT, env=ENV).report()
    assert {row["copies"] for row in report["arrays"]} == {3}
    return {row["name"]: row for row in report["arrays"]}


@pytest.mark.parametrize(
    ("name", "size", "staging", "contiguous", "dtype"),
    [
        ("batch['image']", 200_000, "bounced", True, "float32"),
        ("batch['mask']", 120, "bounced", True, "float32"),
        ("table", 120_000, "packed", False, "float32"),
        ("wide", 160_000, "converted", True, "float64"),
        ("labels", 200, "bounced", True, "int64"),
        ("losses['train']", 4, "bounced", True, None),
        ("losses['test']", 100_000, "bounced", True, None),
    ],
)
def test_each_copy_has_the_users_array_and_line(rows, name, size, staging, contiguous, dtype):
    row = rows[name]
    keys = "bytes", "staging", "contiguous", "dtype", "host_memory"
    assert [row[key] for key in keys] == [3 * size, staging, contiguous, dtype, "pageable"]
    assert (row["staging_ns"] > 0) == (size > 1 << 16)
    assert (row["time_basis"] == "estimated") == (staging != "bounced")
    assert [site["line"] for site in row["sites"]] == [14 if row["direction"] == "HtoD" else 17]


def test_what_could_be_any_of_two_arrays_or_is_the_plugins_own_has_no_name(rows):
    unnamed = {row["bytes"]: row["sites"][0] for row in rows.values() if row["named_by"] == "site"}
    assert set(unnamed) == {3 * 164_000, 3 * 120}
    assert unnamed[3 * 164_000]["line"] == 14
    assert "with_plugin.py" not in str(unnamed[3 * 120])


def test_only_the_packed_view_has_an_extent(tmp_path):
    stagings = records_of(record(tmp_path, "/usr/bin/python3", SCRIPT, env=ENV))["stagings"]
    extents = {(row["kind"], row["extent"]) for row in stagings if row["extent"]}
    assert extents == {("PACKED", 59_999 * 4)}


@pytest.mark.parametrize("setting", [{"XFERTRACE_INSPECT": 0}, {"STAND_IN_PJRT_MAJOR": 1}])
def test_a_plugin_is_left_alone_if_inspection_is_off_or_its_version_unknown(tmp_path, setting):
    report = record(tmp_path, "/usr/bin/python3", SCRIPT, env=ENV | setting).report()
    assert {row["named_by"] for row in report["arrays"]} == {"site"}
    assert report["totals"]["HtoD"]["copies"] == 21


def names_in(directory, text, env=ENV):
    (directory / "train.py").write_text(f"import jax, numpy as np\n{text}\njax.block()")
    report = record(directory, "/usr/bin/python3", directory / "train.py", env=env).report()
    return [row["name"] for row in report["arrays"] if row["named_by"] == "python"]


@pytest.mark.parametrize(("argument", "names"), [("totals", ["totals"]), ("mask", [])])
def test_zeros_were_converted_only_if_the_line_has_them(tmp_path, argument, names):
    text = f"totals, mask = np.zeros(50_000), np.zeros(50_000, np.uint8)\njax.jit({argument})"
    assert names_in(tmp_path, text) == names


def test_an_array_whose_memory_is_gone_is_not_read(tmp_path):
    text = """
import mmap
memory = mmap.mmap(-1, 8000)
shared = np.ndarray(1000, np.float64, memory)
narrow = np.arange(1000, dtype=np.float32)
memory.close()
jax.jit(narrow)
"""
    assert names_in(tmp_path, text) == ["narrow"]


def test_a_request_whose_copy_came_between_windows_names_no_later_copy(tmp_path):
    text = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
first, second = np.ones(100, np.float32), np.ones(100, np.float32)
driver.cuProfilerStart()
jax.jit(first)
driver.cuProfilerStop()
jax.block()
driver.cuProfilerStart()
jax.jit(second)
"""
    assert names_in(tmp_path, text, ENV | {"XFERTRACE_CAPTURE": "profiler-api"}) == ["second"]
