"""Threads, exits, other profilers and bad arguments, on a real driver and a real CUPTI."""

import os
import shutil
import sys

import pytest

from support.expectations import assert_whole
from support.gpu_programs import program, script
from support.hooks import assert_nulls_get_the_drivers_answers
from support.processes import await_timed_copies, running
from support.tracing import BIN, Recording, by_size, execute, record, total, warns, xfertrace

NSYS = os.environ.get("GPU_TEST_NSYS") or shutil.which("nsys")


def hazard(directory, name, **options):
    return record(directory, program("hazards"), name, **options)


@pytest.mark.parametrize(
    ("name", "copies"),
    [("crowd", 32_000), ("reset", 20), ("static_destructor", 3), ("forking", 20_000)],
)
def test_every_copy_is_recorded_and_timed(tmp_path, name, copies):
    recording = hazard(tmp_path, name)
    report = recording.report()
    assert total(report)[0] == copies
    assert_whole(report)
    assert len(recording.files) == 1


@pytest.mark.parametrize("timing", ["device", "sampled"])
def test_a_long_capture_is_left_alone(tmp_path, timing):
    recording = hazard(tmp_path, "slow_capture", env={"XFERTRACE_TIMING": timing})
    replayed = recording.rows("SELECT device_bytes FROM copies WHERE bytes = 2000 ORDER BY start")
    # Between samples, only a stack's first four copies are timed.
    timed = 7 if timing == "device" else 4
    assert (len(replayed), replayed[:timed]) == (7, [{"device_bytes": 2000}] * timed)
    assert total(recording.report())[0] == 6008


@pytest.mark.parametrize("attempt", range(3))
def test_an_exit_while_other_threads_copy(tmp_path, attempt):
    assert total(hazard(tmp_path, "exit_amid_threads", status=3).report())[0] >= 10_000


def test_device_times_arrive_while_the_program_is_idle(tmp_path):
    with running(tmp_path, program("hazards"), "hanging"):
        await_timed_copies(tmp_path, 1000)


def test_opencl_times_arrive_while_the_program_is_idle(tmp_path, nvidia_opencl):
    with running(tmp_path, BIN / "opencl_scenarios", "hanging", env=nvidia_opencl):
        await_timed_copies(tmp_path, 10)


@pytest.mark.parametrize("name", ["torch_profiler", "torch_profiler_first"])
def test_torch_profiler_gets_all_its_events(tmp_path, name):
    recording = record(tmp_path, *script(name, "torch"))
    assert recording.stdout == "20\n"
    assert recording.sizes() == [("HtoD", 4004)] * 21
    assert warns(recording.report(), "own profiler")


@pytest.mark.parametrize("when", ["first", "later"])
def test_jax_profiler_gets_all_its_events(tmp_path, when):
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    command = (*script("jax_profiler", "jax"), when)
    recording = record(tmp_path, *command, env=env)
    assert int(recording.stdout) == int(execute(*command, env=env).stdout) >= 20
    assert recording.sizes() == [("HtoD", 400_004)] * 21
    assert warns(recording.report(), "own profiler")


@pytest.mark.skipif(not NSYS, reason="needs nsys, or GPU_TEST_NSYS")
def test_under_nsys_both_record(tmp_path):
    run = (sys.executable, "-m", "xfertrace", "run", "-o", tmp_path, program("hazards"), "reset")
    execute(NSYS, "profile", "-t", "cuda", "-o", tmp_path / "theirs", *run)
    [theirs] = tmp_path.glob("theirs.*")
    assert theirs.stat().st_size > 10_000
    report = Recording(tmp_path).report()
    assert (total(report), report["complete"]) == ((20, 30_000), True)
    assert warns(report, "No device times for 20 copies")


def test_training_with_a_graph_and_workers_gives_the_same_bits(tmp_path):
    command = script("training", "torch")
    untraced = execute(*command).stdout
    assert len(set(untraced.split())) == 61
    assert xfertrace("run", "-o", tmp_path, *command).stdout == untraced
    report = Recording(tmp_path).report()
    assert_whole(report)
    assert (by_size(report)[32 * 101 * 4]["name"], len(report["processes"])) == ("batch", 1)
    assert by_size(report)[32 * 101 * 4]["copies"] == 60


@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_null_arguments_get_the_answers_that_they_would_untraced(tmp_path, nvidia_opencl, api):
    assert_nulls_get_the_drivers_answers(tmp_path, api, nvidia_opencl)
