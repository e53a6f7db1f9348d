"""CUDA and OpenCL on a real NVIDIA GPU. GPU_TEST_PYTHON names a Python that has the frameworks."""

import json
import re

import pytest

from support import gpu_results
from support.directives import OPENACC_PROGRAMS, assert_directives, gcc_program
from support.expectations import assert_as_expected, assert_copies_are, expected_copies
from support.gpu_programs import program, script
from support.names import claimed_names, names_by_size
from support.tracing import BIN, Recording, execute, record, warns, xfertrace


@pytest.mark.parametrize("build", ["", "_shared", "_per_thread", "_cuda12"])
def test_the_runtime_api_in_every_build(tmp_path, build):
    assert_as_expected(record(tmp_path, program(f"runtime_forms{build}")))


def test_cublas(tmp_path):
    assert_as_expected(record(tmp_path, program("blas")))


@pytest.mark.parametrize("route", ["dlsym", "resolver", "per-thread", "linked"])
def test_the_driver_api_by_every_route(tmp_path, route):
    command = [BIN / "driver_forms_linked"] if route == "linked" else [BIN / "driver_forms", route]
    assert_as_expected(record(tmp_path, *command))


def test_without_cupti(tmp_path):
    recording = record(tmp_path, program("runtime_forms"), env={"XFERTRACE_CUPTI": "/none"})
    assert_copies_are(recording, expected_copies(recording.stdout))
    assert warns(recording.report(), "XFERTRACE_CUPTI could not be loaded")


@pytest.mark.usefixtures("gpu_alone")
def test_waiting(tmp_path):
    gpu_results.assert_waiting(record(tmp_path, program("waiting")))


def test_kernel_names_in_notify_lines(tmp_path):
    recording = record(tmp_path, program("waiting"), env={"XFERTRACE_NOTIFY": 1})
    assert recording.stderr.count("grid=1 block=1 kernel=_Z4spiny") == 2


@pytest.mark.parametrize("name", gpu_results.FRAMEWORKS)
def test_frameworks(tmp_path, name):
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    gpu_results.assert_framework(record(tmp_path, *script(name, name), env=env), name)


def test_labels_and_ranges(tmp_path):
    for module in ("cupy", "xfertrace"):
        script("labels", module)
    xfertrace("run", "-o", tmp_path, *script("labels", "torch"))
    report = json.loads(xfertrace("report", tmp_path, "--json", "--by", "range").stdout)
    assert names_by_size(report) == {4004: ("density", "field"), 4008: ("pressure", "other field")}
    assert {row["name"]: row["bytes"] for row in report["groups"]} == {
        "upload": 4004,
        "(no range)": 4008,
    }


@pytest.mark.parametrize("name", OPENACC_PROGRAMS)
def test_openacc(tmp_path, name):
    assert_directives(record(tmp_path, gcc_program(name)).report(), name)


def test_thrust_and_device_globals(tmp_path):
    report = record(tmp_path, program("libraries")).report()
    assert names_by_size(report) == claimed_names(gpu_results.SCRIPTS / "libraries.cu")


def test_notify_lines_have_names(tmp_path):
    lines = xfertrace("run", "-o", tmp_path, "--notify", 2, program("heat_cuda")).stderr
    assert (
        len(re.findall(r"file=heat.cu function=\w+ line=\d+ .* variable=plate.heater ", lines))
        == 200
    )


def test_the_example(tmp_path):
    xfertrace("run", "-o", tmp_path, program("heat_cuda"))
    first = Recording(tmp_path).report()["arrays"][0]
    assert (first["copies"], first["bytes"]) == (200, 200 * 4 * 1024 * 1024)


def test_doctor():
    assert re.search(r"ok +CUDA times", xfertrace("doctor").stdout)


def test_opencl_forms(tmp_path, nvidia_opencl):
    recording = record(tmp_path, BIN / "opencl_forms", env=nvidia_opencl)
    assert "device: NVIDIA" in recording.stderr
    assert_as_expected(recording)


def test_opencl_maps(tmp_path, nvidia_opencl):
    gpu_results.assert_maps(record(tmp_path, BIN / "opencl_maps", env=nvidia_opencl))


def test_opencl_waiting(tmp_path, nvidia_opencl):
    recording = record(tmp_path, BIN / "opencl_scenarios", "waiting", env=nvidia_opencl)
    rows = recording.copies()
    for size in (1001, 1002, 1003):
        assert rows[size]["wait_ns"] > 0.9 * rows[size]["host_ns"]


@pytest.mark.parametrize("name", ["observing", "mistaken"])
def test_opencl_programs_see_what_they_would_untraced(tmp_path, nvidia_opencl, name):
    command = (BIN / "opencl_scenarios", name)
    bare = execute(*command, env=nvidia_opencl)
    assert "device: NVIDIA" in bare.stderr
    assert record(tmp_path, *command, env=nvidia_opencl).stdout == bare.stdout
