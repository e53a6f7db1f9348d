"""However ranks are started, one launch is one job."""

import re
import shlex
import shutil
import sys

import pytest

from support.jobs import APP, ONCE, PRELOAD, jobs_in, ranks_script, start_node, type_at_prompt
from support.tracing import BIN, STAND_IN, Recording, execute, record, xfertrace
from xfertrace.installation import recorder_library
from xfertrace.trace.jobs import select

RUN = (sys.executable, "-m", "xfertrace", "run")
MPIRUN = (
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "oob_tcp_if_include", "lo", "-n"),
)
needs_open_mpi = pytest.mark.skipif(not shutil.which("orterun"), reason="needs Open MPI")

SLURM = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 1}
LONE_TASK = SLURM | {"SLURM_STEP_NUM_TASKS": 1, "SLURM_PROCID": 0}
TORCHRUN = "TORCHELASTIC_RUN_ID=none MASTER_ADDR=node0 MASTER_PORT=29500 WORLD_SIZE=4 RANK"
HYDRA = "MPI_LOCALNRANKS=2 PMI_SIZE=4 PMI_RANK"
OPEN_MPI_5 = "PMIX_NAMESPACE=prterun-box-1@1 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK"
ASK_AS_RUN = "from xfertrace.rank import rank_among_several as ask; print(ask())"


@needs_open_mpi
def test_run_under_mpirun_is_one_job_with_one_line_and_no_report(tmp_path):
    done = execute(*MPIRUN, 4, *RUN, "-o", tmp_path, "--", *ONCE, env=STAND_IN)
    assert re.fullmatch(f"xfertrace: .* run: xfertrace report {tmp_path}\n", done.stderr)
    assert jobs_in(tmp_path) == [[0, 1, 2, 3]]
    report = Recording(tmp_path).report()
    [row] = report["arrays"]
    assert (row["copies"], row["bytes"], row["spread"]["ranks"]) == (4, 4000, 4)
    assert (report["complete"], report["warnings"]) == (True, [])


@needs_open_mpi
def test_two_launches_of_a_bare_preload_are_two_jobs(tmp_path):
    preload = ("-x", f"LD_PRELOAD={recorder_library()}", "-x", f"XFERTRACE_OUTPUT={tmp_path}")
    done = execute(*MPIRUN, 3, *preload, *ONCE, env=STAND_IN)
    assert re.fullmatch(f"xfertrace: .* run: xfertrace report {tmp_path}\n", done.stderr)
    record(tmp_path, *MPIRUN, 2, *ONCE, env=STAND_IN)
    assert jobs_in(tmp_path) == [[0, 1, 2], [0, 1]]


@needs_open_mpi
def test_run_around_mpirun_reports_once(tmp_path):
    text = xfertrace("run", "-o", tmp_path, "--", *MPIRUN, 2, *ONCE, env=STAND_IN).stderr
    assert text.count("(2 ranks) ran") == text.count("HtoD arrays") == 1
    assert jobs_in(tmp_path) == [[0, 1]]


@pytest.mark.parametrize(
    "variables", [TORCHRUN, HYDRA, OPEN_MPI_5], ids=["torchrun", "hydra", "open_mpi_5"]
)
@pytest.mark.parametrize("outer", [{}, SLURM], ids=["alone", "in_a_slurm_step"])
def test_nodes_join_and_a_second_launch_at_the_same_address_stays_apart(tmp_path, variables, outer):
    for ranks in ((0, 1), (2, 3), (2, 3), (0, 1)):
        start_node(tmp_path, variables, ranks, "--control-port", "node0:4000", env=outer)
    assert jobs_in(tmp_path) == [[0, 1, 2, 3]] * 2


def test_nodes_of_other_launches_do_not_join(tmp_path):
    start_node(tmp_path, HYDRA, (0, 1), "--control-port", "node0:4000")
    start_node(tmp_path, HYDRA, (2, 3), "--control-port", "node0:4001")
    assert jobs_in(tmp_path) == [[0, 1], [2, 3]]
    assert "Of 4 ranks, there is no trace of 0-1." in select([tmp_path]).notes[-1]


def test_a_run_on_each_node_is_one_job_under_either_id(tmp_path):
    start_node(tmp_path, TORCHRUN, (2, 3), env={"XFERTRACE_JOB": "second"})
    start_node(tmp_path, TORCHRUN, (0, 1), env={"XFERTRACE_JOB": "first"})
    for job in (None, "first", "second"):
        files = select([tmp_path], job).files
        assert [(file.job, file.rank) for file in files] == [("first", rank) for rank in range(4)]


def test_a_forked_child_keeps_the_job_and_the_rank(tmp_path):
    env = {"TORCHELASTIC_RUN_ID": "none", "RANK": 1, "WORLD_SIZE": 2}
    assert record(tmp_path, BIN / "lifetimes", "forking", env=STAND_IN | env).stderr == ""
    assert jobs_in(tmp_path) == [[1, 1]]


def test_a_launcher_that_queries_the_gpus_leaves_no_trace_but_its_workers_do(tmp_path):
    (launcher := tmp_path / "torchrun").symlink_to(ONCE[0])
    recording = record(tmp_path, launcher, "threads", env=STAND_IN)
    assert (recording.files, recording.stderr) == ([], "")
    record(tmp_path, launcher, "once", env=STAND_IN | {"TORCHELASTIC_RUN_ID": "none", "RANK": 0})
    assert jobs_in(tmp_path) == [[0]]


def test_a_requeued_slurm_job_is_another_job(tmp_path):
    for restarts in (0, 1):
        record(tmp_path, *ONCE, env=STAND_IN | SLURM | {"SLURM_RESTART_COUNT": restarts})
    assert jobs_in(tmp_path) == [[1], [1]]


def test_steps_from_an_interactive_slurm_shell_are_jobs_but_the_shell_is_not(tmp_path):
    """The shell is rank 0 of `srun -n 2 --pty bash`, and the steps inherit its SLURM_PTY_PORT."""
    # slurmstepd does not have the variables of the shell that `srun` was typed into.
    sruns = [
        shlex.join(["env", "-u", "SLURM_PROCID", "sh", "-c", ranks_script(variables, (0, 1))])
        for variables in ("SLURM_STEP_ID=1 SLURM_PROCID", "SLURM_STEP_ID=2 SLURM_PROCID")
    ]
    env = SLURM | {"SLURM_PROCID": 0, "SLURM_PTY_PORT": 40000}
    type_at_prompt(tmp_path, *[f"{PRELOAD} {APP}"] * 2, *sruns, env=env)
    assert jobs_in(tmp_path) == [[0], [0], [0, 1], [0, 1]]
    assert select([tmp_path]).completeness_warnings == []


def test_a_batch_script_is_not_the_step_that_submitted_it(tmp_path):
    stepd = ("bash", "-c", 'exec -a "slurmstepd: [8.batch]" sh -c "$0"')
    env = STAND_IN | {"XFERTRACE_OUTPUT": tmp_path, "SLURM_STEP_NUM_TASKS": 2}
    execute(*stepd, ranks_script("SLURM_JOB_ID=8 SLURM_PROCID", (0, 0)), env=env)
    assert jobs_in(tmp_path) == [[0], [0]]


@pytest.mark.parametrize(
    ("variables", "is_counted"),
    [
        ("PALS_APID=a$ID PMI_SIZE=4 PALS_RANKID", True),
        ("PALS_APID=a$ID PALS_WORLD_SIZE=4 PALS_RANKID", True),
        ("PALS_APID=a$ID PALS_RANKID", False),
        ("ALPS_APP_ID=$ID ALPS_APP_PE", False),
        ("FLUX_JOB_ID=f$ID FLUX_JOB_SIZE=4 FLUX_TASK_RANK", True),
        ("PMIX_NAMESPACE=$ID JSM_NAMESPACE_SIZE=4 JSM_NAMESPACE_RANK", True),
        ("PMIX_NAMESPACE=n$ID PMIX_RANK", False),
    ],
    ids=["pals", "pals_with_size", "pals_with_pmix", "alps", "flux", "jsrun", "pmix"],
)
def test_launches_with_ids_stay_apart_though_they_run_together(tmp_path, variables, is_counted):
    for launch, ranks in ((1, (0, 1)), (2, (2, 3)), (1, (2, 3)), (2, (0, 1))):
        start_node(tmp_path, variables, ranks, env={"ID": launch})
    assert jobs_in(tmp_path) == [[0, 1, 2, 3]] * 2
    assert any("how many ranks" in note for note in select([tmp_path]).notes) != is_counted


def test_open_mpi_5_may_repeat_its_namespace_and_its_launchers_pid(tmp_path):
    """Both repeat in each run of a container. Only the port of the PMIx server differs."""
    runs = (
        ranks_script(f"PMIX_SERVER_URI4=tcp4://127.0.0.1:{port} {OPEN_MPI_5}", range(4))
        for port in (40001, 40002)
    )
    execute("sh", "-c", "; ".join(runs), env=STAND_IN | {"XFERTRACE_OUTPUT": tmp_path})
    assert jobs_in(tmp_path) == [[0, 1, 2, 3]] * 2
    assert select([tmp_path]).completeness_warnings == []


@needs_open_mpi
def test_an_mpi_program_that_no_launcher_started_has_no_rank(tmp_path):
    program = (
        "from ctypes import *; mpi = CDLL('libmpi.so.40', RTLD_GLOBAL); mpi.MPI_Init(None, None); "
        "CDLL('libcuda.so.1').cuInit(0); mpi.MPI_Finalize()"
    )
    env = {"OMPI_MCA_ess_singleton_isolated": 0, "OMPI_MCA_oob_tcp_if_include": "lo"}
    record(tmp_path, sys.executable, "-c", program, env=STAND_IN | env)
    assert (jobs_in(tmp_path), select([tmp_path]).notes) == ([[None]], [])


@pytest.mark.parametrize(
    ("env", "rank", "is_one_of_several"),
    [
        ({}, None, False),
        (SLURM, 1, True),
        (SLURM | {"SLURM_PTY_PORT": 1}, 1, True),
        ({"SLURM_JOB_ID": 7, "SLURM_PROCID": 0}, 0, False),
        (SLURM | {"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8}, 5, True),
        (SLURM | {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}, 0, False),
        (SLURM | {"MPI_LOCALNRANKS": 4, "PMI_RANK": 6, "PMI_SIZE": 8}, 6, True),
        (SLURM | {"TORCHELASTIC_RUN_ID": "none", "RANK": 7, "WORLD_SIZE": 8}, 7, True),
        ({"MPI_LOCALNRANKS": 4, "PMI_ID": 3}, 3, True),
        ({"PMI_RANK": 2, "PMI_SIZE": 8}, 2, True),
        ({"PALS_APID": "a-1", "PALS_RANKID": 0}, 0, True),
        ({"PALS_APID": "a-1", "PALS_RANKID": 0, "PMI_SIZE": 1}, 0, False),
        ({"PMIX_NAMESPACE": "n", "PMIX_RANK": 0}, 0, True),
        (SLURM | {"PRTE_LAUNCHED": 1, "PMIX_NAMESPACE": "n", "PMIX_RANK": 3}, 3, True),
        (SLURM | {"FLUX_JOB_ID": "f1", "FLUX_TASK_RANK": 4, "FLUX_JOB_SIZE": 8}, 4, True),
        # Slurm's MPI plugins, in a step of one task.
        (LONE_TASK | {"PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_RANK": 0}, 0, False),
        (LONE_TASK | {"PALS_APID": "7.0", "PALS_RANKID": 0}, 0, False),
        # A Kubernetes pod sets these for every shell in it, with no launcher.
        ({"RANK": 1, "WORLD_SIZE": 2}, 1, False),
        ({"RANK": "first", "OMPI_COMM_WORLD_RANK": -1, "PMI_RANK": "1x"}, None, False),
    ],
)
def test_the_innermost_launcher_gives_the_rank(tmp_path, env, rank, is_one_of_several):
    record(tmp_path, *ONCE, env=STAND_IN | env)
    assert jobs_in(tmp_path) == [[rank]]
    answer = execute(sys.executable, "-c", ASK_AS_RUN, env=env).stdout
    assert answer == f"{rank if is_one_of_several else None}\n"
