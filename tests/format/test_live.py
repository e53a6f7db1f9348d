"""Reading a trace while its program is writing it."""

import contextlib
import os
import select
import subprocess
import sys

import pytest

from support.processes import disk, on_each_disk, running
from support.tracing import PROGRAMS, STAND_IN, Recording, total, warns
from xfertrace import api
from xfertrace.output.diff.sides import choose_sides
from xfertrace.output.report.build import build_report
from xfertrace.trace import jobs
from xfertrace.trace.decoding import decode

COPIES = 12_000


def returned_so_far(file):
    count = 0
    for tables, condition in decode(file):
        assert (condition.damaged_parts, condition.is_cut) == (0, False)
        count += len(tables["returns"].to_pylist())
    return count


@on_each_disk
def test_a_growing_file_is_never_damaged_and_never_shrinks(tmp_path, traits):
    is_buffered = "network" in traits
    env = os.environ | STAND_IN | disk(*traits) | {"XFERTRACE_OUTPUT": tmp_path}
    command = (sys.executable, PROGRAMS / "growing.py", str(COPIES))
    recording = Recording(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=env, **pipes) as program:
        assert program.stdout.readline() == b"started\n"
        [file] = recording.files
        counts = [returned_so_far(file)]
        while not select.select([program.stdout], [], [], 0.01)[0]:
            counts.append(returned_so_far(file))
        assert program.stdout.readline() == b"done\n"
        assert counts == sorted(counts)
        if not is_buffered:
            report = recording.report()
            assert total(report) == (COPIES, 100 * COPIES)
            assert not report["complete"]
            assert warns(report, "still running")
    assert program.returncode == 0
    report = recording.report()
    assert total(report) == (COPIES, 100 * COPIES)
    assert report["complete"]


@contextlib.contextmanager
def job_of_two(directory):
    """Yields a function that has each process make so many copies."""
    command = (sys.executable, PROGRAMS / "on_request.py")
    env = STAND_IN | {"XFERTRACE_JOB": "live"}

    def upload(copies):
        for process in processes:
            print(copies, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

    with contextlib.ExitStack() as held:
        processes = [held.enter_context(running(directory, *command, env=env)) for _ in range(2)]
        yield upload


def growing_after_each_choice(upload, copies):
    def choose(*arguments):
        selection = jobs.select(*arguments)
        upload(copies)
        return selection

    return choose


# The later copies fit into the chunk that was being written, or need new ones.
@pytest.mark.parametrize("later", [3, 6000])
def test_all_tables_of_a_running_job_show_the_moment_when_it_was_chosen(
    tmp_path, monkeypatch, later
):
    monkeypatch.setattr("xfertrace.trace.tabulation.CACHED_FROM_BYTES", 0)
    with job_of_two(tmp_path) as upload:
        upload(10)
        with monkeypatch.context() as patch:
            patch.setattr(api, "select", growing_after_each_choice(upload, later))
            early = api.open(tmp_path)
        # The files are as they were when that one read them, but the cache must not serve this.
        late = api.open(tmp_path)
    for trace, copies in ((early, 20), (late, 20 + 2 * later)):
        assert trace.copies.num_rows == sum(trace.arrays["copies"].to_pylist()) == copies
        assert trace.report.totals["HtoD"].copies == copies
        assert not any("damaged" in text or "cut" in text for text in trace.report.warnings)


def test_a_running_job_does_not_differ_from_itself(tmp_path):
    with job_of_two(tmp_path) as upload:
        upload(10)
        choose = growing_after_each_choice(upload, 5)
        sides = choose_sides(choose, [tmp_path], [tmp_path], None, None)
        assert [build_report(side).totals["HtoD"].copies for side in sides] == [20, 20]
