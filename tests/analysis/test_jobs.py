"""A run is one job, and a report on what may be less or more than a job is not complete."""

import os
import shlex
import sys

import pytest

from support.constructed import MEGABYTE, MILLISECOND
from support.jobs import APP, ONCE, PRELOAD, jobs_in, start_node, type_at_prompt
from support.ranks import start_rank
from support.tracing import STAND_IN, Recording, execute, record, total, warns
from xfertrace.installation import recorder_library
from xfertrace.trace.jobs import select

STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID"
SPAWN = f"import subprocess; subprocess.run({list(map(str, ONCE))}, cwd='sub')"


@pytest.mark.parametrize(
    "command",
    [
        ("sh", "-c", f"{APP}; cd sub; {APP}; true"),
        ("bash", "-c", f"{APP}; cd sub; exec {APP}"),
        ("sh", "-c", f"{APP}; {shlex.join([sys.executable, '-c', SPAWN])}"),
        (sys.executable, "-c", f"{SPAWN}; {SPAWN}"),
    ],
    ids=["sh", "bash", "both", "python"],
)
def test_relative_paths_mean_the_same_to_a_child_in_another_directory(tmp_path, command):
    (tmp_path / "sub").mkdir()
    (tmp_path / "cupti.so").symlink_to(STAND_IN["XFERTRACE_CUPTI"])
    record("after", *command, env=STAND_IN | {"XFERTRACE_CUPTI": "./cupti.so"}, cwd=tmp_path)
    report = Recording(tmp_path / "after").report()
    assert (len(report["processes"]), total(report)) == (2, (2, 2000))
    assert (report["complete"], report["warnings"]) == (True, [])


def test_without_an_output_directory_the_report_says_where_children_write(tmp_path):
    note = "XFERTRACE_OUTPUT was not set"
    record("", *ONCE, env=STAND_IN, cwd=tmp_path)
    assert note not in "".join(select([tmp_path]).notes)
    record("", "sh", "-c", f"{APP}; true", env=STAND_IN, cwd=tmp_path)
    assert note in "".join(select([tmp_path]).notes)


def test_each_command_at_a_prompt_is_a_job(tmp_path):
    type_at_prompt(tmp_path, APP, f"sh -c '{APP}; {APP}'", env={"LD_PRELOAD": recorder_library()})
    assert jobs_in(tmp_path) == [[None], [None, None]]


def test_a_process_group_of_its_own_does_not_take_a_command_out_of_its_script(tmp_path):
    record(tmp_path, "sh", "-c", f"{APP}; timeout 600 {APP}; true", env=STAND_IN)
    assert jobs_in(tmp_path) == [[None, None]]


def assert_split_in_two(directory):
    first, second = select([directory]).found_jobs
    for job, other in ((first, second), (second, first)):
        [warning] = select([directory], job).completeness_warnings
        assert f"this job and {other} may be parts of one run" in warning.text
    assert select([directory], "all").completeness_warnings == []


def test_a_child_that_starts_after_its_parent_has_gone_makes_both_parts_incomplete(tmp_path):
    # The orphan keeps the output pipe open, so `record` waits for it too.
    late = f"until [ $(cut -d ' ' -f 4 /proc/$orphan/stat) != $$ ]; do sleep 0.05; done; exec {APP}"
    script = f"{APP}; (orphan=$BASHPID; {late}) &"
    record(tmp_path, "bash", "-c", script, env=STAND_IN, start_new_session=True)
    assert_split_in_two(tmp_path)


def test_so_does_a_child_that_may_not_look_at_its_parent(tmp_path):
    without_privileges = "setpriv --bounding-set -all --inh-caps -all" * (os.geteuid() == 0)
    commands = (APP, f"exec {without_privileges} {APP}")
    # That is prctl(PR_SET_DUMPABLE, 0), which setuid implies.
    script = "import ctypes, os; os.system({!r}); ctypes.CDLL(None).prctl(4, 0); os.system({!r})"
    record(tmp_path, sys.executable, "-c", script.format(*commands), env=STAND_IN)
    assert_split_in_two(tmp_path)


def test_two_runs_that_got_one_id_are_not_a_complete_job(tmp_path):
    for _ in range(2):
        start_node(tmp_path, STEP, (0, 1))
    report = Recording(tmp_path).report()
    assert not report["complete"]
    assert warns(report, "has ranks 0-1 more than once")


def test_a_task_that_runs_the_program_twice_is_one_rank(tmp_path):
    for rank in (0, 1):
        script = f"{STEP}={rank} sh -c '{PRELOAD} {APP}; {PRELOAD} {APP}'"
        execute("sh", "-c", script, env=STAND_IN | {"XFERTRACE_OUTPUT": tmp_path})
    assert (jobs_in(tmp_path), select([tmp_path]).notes) == ([[0, 0, 1, 1]], [])


def test_launches_that_the_user_has_made_one_job_are_complete(tmp_path):
    for _ in range(2):
        start_node(tmp_path, STEP, (0, 1), env={"XFERTRACE_JOB": "both"})
    selection = select([tmp_path])
    assert selection.completeness_warnings == []
    assert "is the sum of several launches" in selection.notes[0]


def write_ranks(directory, ranks, delay=0, **process):
    for rank in ranks:
        machine = start_rank(rank, **process)
        machine.work(delay)
        machine.copy("rho", MEGABYTE)
        machine.write(directory / f"{process.get('job', b'').decode()}{rank}.xft")


@pytest.mark.parametrize(
    ("ranks", "count", "warning"),
    [
        ((0, 1, 2), 3, None),
        ((0, 2), 3, "Of 3 ranks, there is no trace of 1."),
        ((0, 2), 0, "Of at least 3 ranks, there is no trace of 1."),
        ((0, 1, 2), 0, "does not say how many ranks it started"),
    ],
)
def test_ranks_that_may_be_missing_give_a_note(tmp_path, ranks, count, warning):
    write_ranks(tmp_path, ranks, rank_count=count, launch=b"launch")
    selection = select([tmp_path])
    assert [warning in note for note in selection.notes] == [True] * (warning is not None)
    assert selection.completeness_warnings == []


def test_nodes_of_two_launches_at_one_time_and_address_may_be_mixed(tmp_path):
    for number, ranks in enumerate([(0, 1), (2, 3), (0, 1), (2, 3)]):
        own = {"job": b"node%d-" % number, "host": b"node%d" % number, "launch": b"address"}
        write_ranks(tmp_path, ranks, delay=1000 * MILLISECOND, **own)
    assert any(
        "may mix the nodes of both" in warning.text
        for warning in select([tmp_path]).completeness_warnings
    )
