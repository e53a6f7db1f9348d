"""Threads, children and orderly exits."""

import sys

import pytest

from support.expectations import assert_whole
from support.processes import disk, live, on_each_disk
from support.protobuf import parse
from support.tracing import BIN, PROGRAMS, STAND_IN, record, record_on_stand_in, total


@on_each_disk
@pytest.mark.parametrize(
    ("scenario", "copies"),
    [
        ("storm", 50_000),
        ("threads", 12_800),
        ("at_exit", 3),
        ("keeps_errno", 1),
        ("keeps_dlerror", 2),
        ("cancelled", 2000),
        ("crowd", 6400),
        ("churn", 1000),
        ("awaits_signal", 2),
        ("joined_at_exit", 3),
    ],
)
def test_every_copy_is_recorded_and_timed(tmp_path, scenario, copies, traits):
    recording = live(tmp_path, scenario, env=disk(*traits))
    report = recording.report()
    assert total(report)[0] == copies
    assert_whole(report)
    [process] = (p for chunk in parse(recording.files[0]).chunks for p in chunk.processes)
    assert process.buffered == bool(traits)


def test_threads_are_told_apart_and_reuse_chunks(tmp_path):
    recording = live(tmp_path, "threads")
    per_thread = recording.rows("SELECT thread, count(*) AS copies FROM copies GROUP BY ALL")
    assert [row["copies"] for row in per_thread] == [200] * 64
    assert len({chunk.first_call >> 40 for chunk in parse(recording.files[0]).chunks[1:]}) <= 17


def test_the_process_ends_with_the_programs_last_thread(tmp_path):
    report = live(tmp_path, "main_thread_ends").report()
    assert total(report) == (1, 1000)
    assert_whole(report)


@on_each_disk
def test_an_exit_while_other_threads_copy(tmp_path, traits):
    report = live(tmp_path, "exit_amid_threads", env=disk(*traits), status=3).report()
    assert total(report)[0] >= 1000
    assert report["complete"]


@pytest.mark.parametrize("scenario", ["exit_amid_threads", "exit_amid_launches"])
@pytest.mark.parametrize("env", [{"XFERTRACE_CAPTURE": "manual"}, {"XFERTRACE_TIMING": "sampled"}])
def test_an_exit_also_holds_threads_whose_calls_are_not_recorded(tmp_path, scenario, env):
    assert live(tmp_path, scenario, env=env, status=3).files


def copies_by_process(recording):
    counts = recording.rows("SELECT count(*) AS n FROM copies GROUP BY process ORDER BY process")
    return [row["n"] for row in counts]


@on_each_disk
def test_a_forked_child_has_its_own_file_in_the_same_job(tmp_path, traits):
    assert copies_by_process(live(tmp_path, "forking", env=disk(*traits))) == [10, 5]


@pytest.mark.parametrize(
    ("scenario", "copies"), [("replacing", [3, 5]), ("spawning", [10, 5]), ("daemonising", [3, 5])]
)
def test_each_process_that_a_program_starts_has_its_own_file(tmp_path, scenario, copies):
    assert copies_by_process(record_on_stand_in(tmp_path, "children", scenario)) == copies


def test_a_child_forked_amid_busy_threads_inherits_no_lock_and_no_records(tmp_path):
    recording = record_on_stand_in(tmp_path, "children", "forking_amid_threads")
    _, *children = sorted(recording.files, key=lambda file: file.stat().st_size, reverse=True)
    for child in children:
        assert sum(len(call.copies) for c in parse(child).chunks for call in c.calls) == 5
    assert len(children) == 2


def test_a_child_is_not_forked_while_the_recorder_holds_the_linkers_lock(tmp_path):
    assert copies_by_process(record_on_stand_in(tmp_path, "children", "forking_amid_a_walk")) == [
        10
    ]


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_python_multiprocessing(tmp_path, method):
    script = PROGRAMS / "with_multiprocessing.py"
    recording = record(tmp_path, sys.executable, script, method, env=STAND_IN)
    assert sorted(copies_by_process(recording)) == [1, 2, 3]


def test_the_children_of_a_traced_shell_are_one_job(tmp_path):
    twice = f"{BIN}/lifetimes once; {BIN}/lifetimes once; true"
    assert total(record(tmp_path, "sh", "-c", twice, env=STAND_IN).report()) == (2, 2000)


def test_the_launcher_gives_the_job_and_the_rank(tmp_path):
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2}
    for rank in (0, 1):
        recording = live(tmp_path, "once", env=step | {"SLURM_PROCID": rank})
    processes = recording.report()["processes"]
    assert [(p["job"], p["rank"]) for p in processes] == [("slurm-7.0", 0), ("slurm-7.0", 1)]


@pytest.mark.parametrize("extra", [{}, {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PTY_PORT": 1}])
def test_two_runs_in_one_interactive_slurm_step_are_two_jobs(tmp_path, extra):
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1} | extra
    live(tmp_path, "once", env=step)
    assert total(live(tmp_path, "once", env=step).report()) == (1, 1000)


def test_a_signal_handler_may_exit_while_the_recorder_holds_a_lock(tmp_path):
    report = live(tmp_path, "interrupted").report()
    assert report["complete"]
    assert 1 < total(report)[0] < 50_000


def test_a_program_that_reuses_every_descriptor_keeps_its_files_clean(tmp_path):
    recording = live(tmp_path, "closing", env={"XFERTRACE_NOTIFY": 2}, cwd=tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("*.dat")] == [b"", b""]
    assert total(recording.report())[0] == 50_001


def test_a_coroutines_stack_is_walked(tmp_path):
    [row] = live(tmp_path, "coroutine").report()["arrays"]
    assert row["sites"][0]["function"] == "upload"
