"""The OpenCL path, on PoCL."""

import re

import pytest

from support.expectations import assert_as_expected, assert_whole
from support.hooks import assert_nulls_get_the_drivers_answers
from support.libraries import build_library
from support.tracing import BIN, execute, record, total, warns
from xfertrace.installation import recorder_library

LAYER = {"OPENCL_LAYERS": recorder_library()}
ROUTES = {"preload": {}, "layer": LAYER | {"LD_PRELOAD": ""}, "both": LAYER}
by_route = pytest.mark.parametrize("env", ROUTES.values(), ids=ROUTES)


def scenario(directory, name, env=None):
    return record(directory, BIN / "opencl_scenarios", name, env=env)


@by_route
def test_every_form_of_copy_counts_once(tmp_path, env):
    assert_as_expected(record(tmp_path, BIN / "opencl_forms", env=env))


def test_a_cold_kernel_cache_starts_a_linker_that_leaves_no_trace(tmp_path):
    recording = record(tmp_path, BIN / "opencl_forms", env={"POCL_CACHE_DIR": tmp_path / "cache"})
    assert len(recording.files) == 1
    assert_as_expected(recording)


def test_fills_kernels_and_sub_buffers(tmp_path):
    with record(tmp_path, BIN / "opencl_forms").database() as database:
        fills = database.rows("SELECT bytes FROM calls WHERE kind = 'FILL' ORDER BY id")
        kernels = database.rows("""
            SELECT s.text AS name, w.finish > w.start AS is_timed FROM calls c
            JOIN raw.strings s ON s.id = c.kernel JOIN device_work w ON w.call = c.id
        """)
        parts = database.rows("""
            SELECT k.bytes, m."offset", m.parent FROM copies k
            JOIN raw.memory m ON m.id = k.target_memory WHERE m.parent <> 0
        """)
    assert [fill["bytes"] for fill in fills] == [4096, 1024, 64]
    assert kernels == [{"name": b"bump", "is_timed": True}]
    assert parts == [{"bytes": 1003, "offset": 1 << 19, "parent": 1}]


def test_a_blocking_read_ends_on_the_device_within_its_call(tmp_path):
    reads = record(tmp_path, BIN / "opencl_forms").rows(
        "FROM copies WHERE blocking AND direction = 'DtoH' AND NOT is_inferred"
    )
    assert len(reads) == 3
    for read in reads:
        assert read["start"] <= read["device_start"] <= read["device_finish"] <= read["finish"]


def test_the_first_command_is_on_the_hosts_clock_too(tmp_path):
    copy = scenario(tmp_path, "gated").copies()[8]
    assert copy["device_start"] - copy["start"] > 490_000_000


def test_maps_on_a_device_in_host_memory_are_no_transfers(tmp_path):
    report = record(tmp_path, BIN / "opencl_maps").report()
    assert report["arrays"] == []
    assert warns(report, "Not counted: 20 map, unmap or migrate commands")


@by_route
@pytest.mark.parametrize("name", ["observing", "mistaken", "throwing"])
def test_the_program_sees_what_it_would_untraced(tmp_path, name, env):
    bare = execute(BIN / "opencl_scenarios", name).stdout
    assert bare
    assert scenario(tmp_path, name, env).stdout == bare


def test_null_arguments_get_the_answers_that_they_would_untraced(tmp_path):
    assert_nulls_get_the_drivers_answers(tmp_path, "opencl", {})


def test_a_queue_made_by_the_extension_is_timed_and_hides_its_profiling(tmp_path):
    """PoCL lacks the extension, so a library offers the core function under its name."""
    source = """
        #include <dlfcn.h>
        void* clGetExtensionFunctionAddressForPlatform(void* platform, const char* name) {
          return dlsym(RTLD_NEXT, "clCreateCommandQueueWithProperties");
        }
    """
    offer = build_library(tmp_path / "offer.so", source)
    bare = execute(BIN / "opencl_scenarios", "observing", env={"LD_PRELOAD": offer}).stdout
    assert "by the extension" in bare
    recording = scenario(tmp_path, "observing", {"LD_PRELOAD": f"{recorder_library()} {offer}"})
    assert recording.stdout == bare
    assert_whole(recording.report())


def test_hidden_profiling_still_gives_times(tmp_path):
    report = scenario(tmp_path, "observing").report()
    assert total(report) == (8, 7008)
    assert report["totals"]["HtoD"]["time_basis"] == "measured"


def test_failed_calls_are_named_and_are_not_rows(tmp_path):
    report = scenario(tmp_path, "mistaken").report()
    assert report["arrays"] == []
    failures = {(failure["call"], failure["error"]) for failure in report["failures"]}
    assert ("clEnqueueWriteBuffer", "CL_INVALID_COMMAND_QUEUE") in failures
    assert ("clEnqueueMapBuffer", "CL_INVALID_VALUE") in failures
    assert ("clCreateBuffer", "CL_INVALID_HOST_PTR") in failures


def test_waiting_behind_a_kernel_by_each_kind_of_dependency(tmp_path):
    rows = scenario(tmp_path, "waiting").copies()
    for size in (1001, 1002, 1003, 1004, 1005):
        assert rows[size]["wait_ns"] > rows[size]["host_ns"] / 2 > rows[size]["time_ns"]


@by_route
def test_calls_from_a_callback_are_recorded(tmp_path, env):
    recording = scenario(tmp_path, "from_callback", env)
    assert recording.sizes() == [("HtoD", 1000)]
    assert len(recording.rows("FROM raw.releases")) == 2


def test_a_command_that_never_runs_does_not_hold_up_the_exit(tmp_path):
    report = scenario(tmp_path, "never_signalled").report()
    assert report["complete"]
    assert report["arrays"][0]["time_basis"] == "estimated"
    assert warns(report, "No device times for 1 copy")


def test_a_copy_from_a_host_backed_buffer_is_flagged(tmp_path):
    assert warns(scenario(tmp_path, "staged").report(), "DtoD includes 1 copy of buffers")


def test_every_copy_of_a_storm_is_timed(tmp_path):
    report = scenario(tmp_path, "storm").report()
    assert total(report) == (5000, 320_000)
    assert_whole(report)


def test_host_timing_leaves_the_queue_alone(tmp_path):
    recording = scenario(tmp_path, "storm", {"XFERTRACE_TIMING": "host"})
    assert recording.rows("SELECT DISTINCT correlation FROM calls") == [{"correlation": None}]
    assert warns(recording.report(), "XFERTRACE_TIMING is host (OpenCL)")


def test_notify_lines(tmp_path):
    recording = record(tmp_path, BIN / "opencl_forms", env={"XFERTRACE_NOTIFY": 3})
    pattern = r"^(upload|download|copy) OpenCL data  file=.* bytes=(\d+) segments=(\d+) "
    directions = {"HtoD": "upload", "DtoH": "download", "DtoD": "copy"}
    assert re.findall(pattern, recording.stderr, re.MULTILINE) == [
        (directions[copy["direction"]], str(copy["bytes"]), str(copy["segments"]))
        for copy in recording.rows("FROM copies ORDER BY start")
    ]
    assert " grid=4 block=16 kernel=bump " in recording.stderr
