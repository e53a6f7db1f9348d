"""Switching recording in a running job."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from support.constructed import Machine
from support.processes import await_true, disk, on_each_disk, state_of
from support.tracing import Recording, xfertrace
from support.windows import record_words, serving, sizes
from xfertrace import XfertraceError
from xfertrace.trace.switching import Command, switch

JOB = {"XFERTRACE_JOB": "one"}
PATIENCE = 60


def reached(place, command):
    outcome = switch(place, command, PATIENCE)
    assert outcome.silent == []
    return len(outcome.reached)


def test_all_ranks_are_switched_and_later_ones_follow(tmp_path):
    with contextlib.ExitStack() as stack:

        def new_rank():
            return stack.enter_context(serving(tmp_path, "manual", JOB))

        first, second = new_rank(), new_rank()
        first.do("upload 1")
        assert xfertrace("start", tmp_path).stdout == "Recording is on in 2 processes.\n"
        first.do("upload 2")
        second.do("upload 3")
        third = new_rank()
        third.do("upload 4")
        assert xfertrace("stop", tmp_path).stdout == "Recording is off in 3 processes.\n"
        for rank in (first, second, third, new_rank()):
            rank.do("upload 5")
        assert sizes(Recording(tmp_path)) == [2, 3, 4]
    assert not list(tmp_path.glob("*.xft.switch"))


@on_each_disk
def test_a_job_that_records_everything_can_be_paused(tmp_path, traits):
    with serving(tmp_path, "all", disk(*traits)) as server:
        server.do("upload 1")
        assert reached(tmp_path, Command.STOP) == 1
        server.do("upload 2")
        # The window is in the file by the time that the command returns.
        assert list(Recording(tmp_path).copies()) == [1]
        assert reached(tmp_path, Command.START) == 1
        server.do("upload 3")
        server.end()
    assert sizes(Recording(tmp_path)) == [1, 3]


def test_a_command_overrules_the_program_and_reaches_one_file_alone(tmp_path):
    with (
        serving(tmp_path, "profiler-api", JOB) as chosen,
        serving(tmp_path, "manual", JOB) as other,
    ):
        [file] = tmp_path.glob(f"*-{chosen.process.pid}-*.xft")
        assert reached(file, Command.START) == 1
        chosen.do("stop upload 1")
        other.do("upload 2")
        assert reached(file, Command.STOP) == 1
        chosen.do("start upload 3")
    assert sizes(Recording(tmp_path)) == [1]


def test_after_exec_the_new_program_follows_its_job_and_the_old_is_not_waited_for(tmp_path):
    with serving(tmp_path, "manual", JOB) as server:
        reached(tmp_path, Command.START)
        print("upload 1 exec", file=server.process.stdin, flush=True)
        [old] = Recording(tmp_path).files
        await_true(lambda: old.name not in Path(f"/proc/{server.process.pid}/maps").read_text())
        server.do("set-up upload 2")
        assert reached(tmp_path, Command.STOP) == 1
        server.do("upload 3")
    assert sizes(Recording(tmp_path)) == [1, 2]


def test_each_start_records_for_the_duration(tmp_path):
    def lengths():
        return Recording(tmp_path).rows("SELECT finish - start AS ns FROM raw.windows WHERE finish")

    with serving(tmp_path, "manual", {"XFERTRACE_DURATION": 0.05}):
        for count in (1, 2):
            reached(tmp_path, Command.START)
            await_true(lambda count=count: len(lengths()) == count)
    assert lengths() == 2 * [{"ns": 50_000_000}]


def test_a_stop_holds_for_later_ranks_but_not_for_a_later_run(tmp_path):
    with serving(tmp_path, "all", JOB) as server:
        reached(tmp_path, Command.STOP)
        record_words(tmp_path, "all", "set-up upload 1", env=JOB)
        server.end()
    record_words(tmp_path, "all", "set-up upload 2", env=JOB)
    assert sizes(Recording(tmp_path)) == [2]
    stats = Recording(tmp_path).rows("SELECT has_windows FROM process_stats ORDER BY exit_time")
    assert [row["has_windows"] for row in stats] == [True, True, False]


def _writable_by_others(path):
    path.chmod(0o620)


def _of_another_user(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, 65534, -1)


def _linked(path):
    path.with_name("second").hardlink_to(path)


def _symbolic(path):
    path.symlink_to(path.rename(path.with_name("real")))


def _cut(path):
    path.write_text("sta")


def _pipe(path):
    path.unlink()
    os.mkfifo(path, 0o600)


@pytest.mark.parametrize(
    "spoil", [_writable_by_others, _of_another_user, _linked, _symbolic, _cut, _pipe]
)
def test_only_a_file_that_is_the_owners_alone_is_obeyed(tmp_path, spoil):
    request = tmp_path / "request"
    request.touch(0o600)
    request.write_text("start\n")
    spoil(request)
    with serving(tmp_path, "manual") as server:
        [file] = Recording(tmp_path).files
        request = request.rename(f"{file}.switch")
        server.do("sleep 250 upload 1")
        assert os.path.lexists(request)
        # The owner's own command replaces it.
        assert reached(tmp_path, Command.START) == 1
        server.do("upload 2")
    assert sizes(Recording(tmp_path)) == [2]


def test_a_process_that_does_not_answer_is_named_and_left_as_it_was(tmp_path):
    with serving(tmp_path, "manual") as server:
        server.process.send_signal(signal.SIGSTOP)
        await_true(lambda: state_of(server.process.pid) == "T")
        done = xfertrace("start", tmp_path, "--timeout", 0.5, status=2)
        assert f"no answer in 0.5 s from pid {server.process.pid}" in done.stderr
        assert list(tmp_path.iterdir()) == Recording(tmp_path).files


def test_errors_when_there_is_nothing_to_switch(tmp_path):
    def problem(place):
        with pytest.raises(XfertraceError) as caught:
            switch(place, Command.START, 0.1)
        return str(caught.value)

    assert "No such file" in problem(tmp_path / "missing")
    assert "no running process" in problem(tmp_path)
    record_words(tmp_path, "manual", "set-up")
    with serving(tmp_path, "manual"):
        pass
    assert "no running process" in problem(tmp_path)
    assert sorted(tmp_path.iterdir()) == Recording(tmp_path).files
    Machine(job_switch=b"../victim").write(tmp_path / "strange.xft", has_exited=False)
    assert "too old" in problem(tmp_path / "strange.xft")
    if os.geteuid() == 0:
        os.chown(tmp_path / "strange.xft", 65534, -1)
        assert "only the trace's owner" in problem(tmp_path / "strange.xft")
