"""`report --scheduler`, against a real Dask scheduler and workers on the loopback address."""

import contextlib
import dataclasses
import json
import os
import signal
import socket
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import dask
import distributed
import pytest

from support.ranks import write_job
from support.tracing import Recording, execute, warns, xfertrace
from xfertrace import XfertraceError
from xfertrace.analysis.summary.cluster import _outcomes
from xfertrace.output.report.build import build_report
from xfertrace.trace.jobs import select

# Each also serves HTTP, and by default on every interface.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
IMPATIENT = {"distributed.comm.timeouts.connect": "1s"}


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Cluster:
    def __init__(self, directory, ending):
        self._directory, self._ending = directory, ending
        file = directory / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = ending.enter_context(distributed.Client(self.address, set_as_default=False))
        self.workers = {}

    def _start(self, *arguments):
        # Without a cache, each result is a worker's own.
        env = os.environ | {"XFERTRACE_CACHE": "off", "TMPDIR": str(self._directory)}
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, env=env, cwd=self._directory)
        self._ending.callback(process.wait)
        self._ending.callback(process.kill)
        return process

    def resize(self, count):
        while len(self.workers) > count:
            self.workers.popitem()[1].kill()
        while len(self.workers) < count:
            process = self._start("worker", self.address, "--no-nanny", "--nthreads", "1")
            self.workers[process.pid] = process
        until(lambda: len(self.client.nthreads()) == count)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as ending:
        yield Cluster(tmp_path_factory.mktemp("cluster"), ending)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"))


def report_on(address, selection):
    return dataclasses.asdict(build_report(selection, scheduler=address))


def test_a_cluster_without_workers_is_named(cluster, job):
    cluster.resize(0)
    message = f"cluster at {cluster.address} failed: it has had no worker"
    with dask.config.set(IMPATIENT), pytest.raises(XfertraceError, match=message):
        report_on(cluster.address, select([job]))


def test_the_result_is_the_local_one(cluster, job):
    cluster.resize(2)
    # The workers have another working directory.
    local, remote = (
        xfertrace("report", job.name, "--json", *flags, cwd=job.parent)
        for flags in ((), ("--scheduler", cluster.address))
    )
    assert json.loads(remote.stdout)["totals"]["HtoD"]["copies"] == 130
    assert (remote.stdout, remote.stderr) == (local.stdout, "")


def test_the_result_is_the_same_when_a_worker_is_killed(cluster, job):
    cluster.resize(2)
    address, pid = cluster.client.run(os.getpid).popitem()
    victim = cluster.workers.pop(pid)
    # Stopped, it is sure to die with files that it was given and has not done.
    victim.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        remote = pool.submit(report_on, cluster.address, select([job]))
        try:
            until(lambda: cluster.client.processing()[address])
        finally:
            victim.kill()
        assert remote.result() == Recording(job).report()


def test_a_file_that_a_worker_cannot_read_is_named(cluster, tmp_path):
    cluster.resize(1)
    selection = select(Recording(write_job(tmp_path)).files[1:3])
    (tmp_path / "rank2.xft").unlink()
    report = report_on(cluster.address, selection)
    assert (report["complete"], [p["rank"] for p in report["processes"]]) == (False, [1])
    assert warns(report, "rank2.xft: No such file or directory, for a worker on")


def test_an_unreachable_scheduler_is_named(job):
    # Bound but not listening, the port stays closed and ours.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        env = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
        done = xfertrace("report", job, "--scheduler", address, env=env, status=2)
    [line] = done.stderr.splitlines()
    assert line.startswith(f"xfertrace: cannot reach the Dask scheduler at {address}: ")


def test_an_empty_address_is_refused(job):
    with pytest.raises(XfertraceError, match="takes an address"):
        report_on("", select([job]))


def test_without_dask_the_extra_is_named(job):
    script = "import sys; sys.modules['distributed'] = None; from xfertrace.cli import main; main()"
    command = (sys.executable, "-c", script, "report", job, "--scheduler", "")
    assert "pip install 'xfertrace[cluster]'" in execute(*command, status=2).stderr


def test_a_file_that_kills_its_workers_does_not_take_its_batch_with_it(cluster):
    def task(batch):
        # The scheduler reports this once several workers have died on one task.
        if "fatal" in batch.values():
            raise distributed.KilledWorker("summarise", types.SimpleNamespace(address="gone"), 3)
        return {number: f"read {file}" for number, file in batch.items()}

    cluster.resize(1)
    with distributed.Client(cluster.address) as client:
        outcomes = list(_outcomes(client, task, [{0: "a", 1: "fatal"}, {2: "b"}], patience=30))
    assert {number: text for outcome in outcomes for number, text in outcome.items()} == {
        0: "read a",
        1: "each worker that read it died",
        2: "read b",
    }
