"""Several versions of CUPTI in one process, and the calls of drivers newer than CUDA 13.0."""

import ctypes
import itertools
import os

import pytest

from support import newer_calls
from support.expectations import assert_as_expected
from support.gpu_programs import script
from support.profilers import assert_handed_over, in_any_order, profile
from support.tracing import BIN, record, warns

CUPTIS = [path for path in os.environ.get("GPU_TEST_CUPTIS", "").split(":") if path]
each_cupti = pytest.mark.parametrize("cupti", CUPTIS)


def version_of(cupti):
    version = ctypes.c_uint32()
    ctypes.CDLL(cupti).cuptiGetVersion(ctypes.byref(version))
    return version.value


def keeps_the_driver(cupti):
    return version_of(cupti) // 100 in (1300, 1301, 1302)


@each_cupti
@in_any_order
def test_a_profiler_that_uses_the_same_cupti_sees_all_its_copies(tmp_path, cupti, order):
    recording = profile(tmp_path, order, cupti, env={"XFERTRACE_CUPTI": cupti})
    assert recording.stdout.split() == [cupti, "5"]
    assert_handed_over(recording)


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.permutations(CUPTIS, 2)))
def test_a_profiler_gets_its_own_copy_or_one_line_says_what_to_do(tmp_path, ours, theirs):
    folder, name = os.path.split(theirs)
    libraries = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    env = {"XFERTRACE_CUPTI": ours, "LD_LIBRARY_PATH": libraries}
    if keeps_the_driver(ours):
        recording = profile(tmp_path, "subscribe", name, env=env, status=1)
        assert recording.stdout.split() == [theirs]
        assert f"run again with XFERTRACE_CUPTI={theirs}" in recording.stderr
    else:
        recording = profile(tmp_path, "subscribe", name, env=env)
        assert recording.stdout.split() == [theirs, "5"]
        assert_handed_over(recording)


def test_torch_can_be_imported_and_profiled_after_cuda_has_started(tmp_path):
    recording = record(tmp_path, *script("torch_profiler_late", "torch"))
    assert recording.stdout == "20\n"
    assert warns(recording.report(), "own profiler took over")


@pytest.fixture
def newer_driver():
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    if version.value < 13020:
        pytest.skip("needs a driver of CUDA 13.2 or later")


by_each_route = pytest.mark.parametrize("route", ["dlsym", "resolver", "per-thread"])


@each_cupti
@by_each_route
def test_copies_with_attributes(tmp_path, newer_driver, cupti, route):
    env = {"XFERTRACE_CUPTI": cupti}
    recording = record(tmp_path, BIN / "newer_calls", "with_attributes", route, env=env)
    if version_of(cupti) >= 130200:
        assert_as_expected(recording)
    else:
        newer_calls.assert_cupti_was_too_old(recording)


@by_each_route
def test_the_second_version_of_a_host_function(tmp_path, newer_driver, route):
    newer_calls.assert_host_function(record(tmp_path, BIN / "newer_calls", "host_function", route))


def test_a_green_contexts_stream_has_its_device(tmp_path):
    newer_calls.assert_copied_on(0, record(tmp_path, BIN / "newer_calls", "green_context"))
