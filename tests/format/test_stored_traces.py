"""Traces made by store_traces.py. Those of a released format stay for good."""

import shutil

import pytest

from support import gpu_results
from support.directives import assert_directives
from support.expectations import assert_copies_are, assert_whole, expected_copies
from support.tracing import TRACES, Recording


def formats_with(name):
    return sorted(path.parent.name for path in TRACES.glob(f"format-*/{name}"))


def opened(version, name, directory):
    return Recording(shutil.copytree(TRACES / version / name, directory / name))


@pytest.fixture(params=formats_with("runtime_forms"))
def stored(request, tmp_path):
    """Opens the traces from a real GPU."""
    return lambda name: opened(request.param, name, tmp_path)


@pytest.mark.parametrize("name", ["runtime_forms", "driver_forms", "blas", "opencl_forms"])
def test_every_form_of_copy(stored, name):
    recording = stored(name)
    expected = expected_copies((recording.directory / "expected.jsonl").read_text())
    assert_copies_are(recording, expected)
    assert_whole(recording.report())


@pytest.mark.parametrize("name", gpu_results.FRAMEWORKS)
def test_frameworks(stored, name):
    gpu_results.assert_framework(stored(name), name)


@pytest.mark.parametrize("version", formats_with("jax_forms"))
def test_jaxs_arrays(tmp_path, version):
    gpu_results.assert_jax_forms(opened(version, "jax_forms", tmp_path))


def test_waiting(stored):
    gpu_results.assert_waiting(stored("waiting"))


def test_maps_on_a_device_with_its_own_memory(stored):
    gpu_results.assert_maps(stored("opencl_maps"))


def test_names_and_places_come_from_the_side_file(stored):
    [row] = (row for row in stored("blas").report()["arrays"] if row["direction"] == "DtoH")
    assert (row["name"], row["device_name"], row["sites"][0]["function"]) == (
        "host",
        "device",
        "main",
    )


@pytest.mark.parametrize("version", formats_with("objects"))
def test_live_objects_and_staging(tmp_path, version):
    rows = {row["name"]: row for row in opened(version, "objects", tmp_path).report()["arrays"]}
    assert (rows["batch['image']"]["copies"], rows["batch['image']"]["shape"]) == (40, [251])
    assert {part["name"] for part in rows["model"]["parts"]} == {"head.weight", "bias"}
    arrays = opened(version, "numpy_arrays", tmp_path).report()["arrays"]
    staged = {(row["name"], row["staging"], row["staging_buffer"]) for row in arrays}
    assert {("volume", "bounced", "pinned"), ("result", "bounced", "pinned")} <= staged


@pytest.mark.parametrize("version", formats_with("arrays"))
def test_the_line_that_calls_a_wrapper_comes_from_the_side_file(tmp_path, version):
    recording = opened(version, "arrays", tmp_path)
    rows = {row["name"]: row for row in recording.report()["arrays"]}
    assert rows["mask"]["sites"][0]["source"] == "upload(shared, mask);"
    assert recording.rows("FROM raw.pointer_searches WHERE block_bytes >= 1003")


@pytest.mark.parametrize("version", formats_with("target_c"))
def test_openmp(tmp_path, version):
    assert_directives(opened(version, "target_c", tmp_path).report(), "target_c")


@pytest.mark.parametrize("version", formats_with("windows"))
def test_windows_and_samples(tmp_path, version):
    recording = opened(version, "windows", tmp_path)
    report = recording.report()
    [row] = report["arrays"]
    assert (row["name"], row["host_memory"], row["bytes"]) == ("batch", "pinned", 100 + 1500 * 300)
    assert (row["time_basis"], report["complete"]) == ("estimated", True)
    assert len(recording.rows("FROM windows")) == 2
