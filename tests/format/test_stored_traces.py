"""Traces from a real GPU, made by store_traces.py. Those of a released format stay for good."""

import shutil

import pytest

from support import gpu_results
from support.expectations import assert_copies_are, assert_whole, expected_copies
from support.tracing import TRACES, Recording


@pytest.fixture(params=sorted(path.name for path in TRACES.glob("format-*")))
def stored(request, tmp_path):
    return lambda name: Recording(shutil.copytree(TRACES / request.param / name, tmp_path / name))


@pytest.mark.parametrize("name", ["runtime_forms", "driver_forms", "blas", "opencl_forms"])
def test_every_form_of_copy(stored, name):
    recording = stored(name)
    expected = expected_copies((recording.directory / "expected.jsonl").read_text())
    assert_copies_are(recording, expected)
    assert_whole(recording.report())


@pytest.mark.parametrize("name", gpu_results.FRAMEWORKS)
def test_frameworks(stored, name):
    gpu_results.assert_framework(stored(name), name)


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
