"""`xfertrace top` on running programs, in a pipe and in a terminal."""

import shlex
import shutil
import subprocess
import sys

import pytest

from support.processes import await_true, running, started
from support.tracing import COMMAND, PROGRAMS, STAND_IN, execute, xfertrace

ON_REQUEST = (sys.executable, PROGRAMS / "on_request.py")


def upload(program, copies):
    print(copies, file=program.stdin, flush=True)
    assert program.stdout.readline() == "done\n"


class Terminal:
    """A shell in tmux, with a server of its own."""

    def __init__(self, directory):
        self._directory = directory

    def tmux(self, *arguments):
        command = ("tmux", "-u", "-f", "/dev/null", "-S", "socket", *arguments)
        return execute(*command, cwd=self._directory, env={"LC_ALL": "C.UTF-8"}).stdout

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def await_screen(self, *texts, without="\0"):
        def shows():
            screen[:] = [self.tmux("capture-pane", "-p")]
            return all(text in screen[0] for text in texts) and without not in screen[0]

        screen = []
        try:
            await_true(shows)
        finally:
            print(*screen)

    def assert_restored(self, status):
        self.await_screen("earlier output", without="q quits")
        self.type('echo "status $? $(stty -g | cmp - modes && echo same)"', "Enter")
        self.await_screen(f"status {status} same")
        assert self.tmux("display", "-p", "#{cursor_flag} #{alternate_on}") == "1 0\n"


@pytest.fixture
def terminal(tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    own = Terminal(tmp_path)
    (tmp_path / "tmp").mkdir()
    # Unlike bash, this shell does not mend the terminal's modes itself.
    own.tmux("new", "-d", "-x", "100", "-y", "20", "env TMPDIR=$PWD/tmp sh -i")
    top = shlex.join(map(str, (*COMMAND, "top", "out", "--last", "600", "-d", "0.3")))
    own.type(f"stty -g > modes; clear; echo earlier' 'output; {top}", "Enter")
    yield own
    own.tmux("kill-server")


def test_a_job_is_followed_on_a_terminal_from_before_its_start_until_it_is_killed(
    terminal, tmp_path
):
    terminal.await_screen("Waiting for a trace in out", without="earlier output")
    with running(tmp_path / "out", *ON_REQUEST, env=STAND_IN) as program:
        upload(program, 10)
        terminal.await_screen("running", "on_request.py:11", "pageable")
        terminal.tmux("resize-window", "-x", "40", "-y", "5")
        terminal.await_screen("<module>", "of time", without="pageable")
        terminal.tmux("resize-window", "-x", "100", "-y", "20")
        program.kill()
        terminal.await_screen("killed", "xfertrace report out", "on_request.py:11")
    terminal.type("q")
    terminal.assert_restored(0)
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".xft"]


def test_the_terminal_is_given_back_on_suspension_and_interruption(terminal, tmp_path):
    terminal.await_screen("q quits")
    terminal.type("C-z")
    terminal.assert_restored(148)
    terminal.type("fg", "Enter")
    terminal.await_screen("q quits")
    terminal.type("C-c")
    terminal.assert_restored(0)
    assert not list((tmp_path / "tmp").iterdir())


def test_a_pipe_gets_plain_frames_until_the_job_ends(tmp_path):
    top = (*COMMAND, "top", tmp_path, "--last", "600", "--interval", "0.2")
    with running(tmp_path, *ON_REQUEST, env=STAND_IN) as program:
        upload(program, 10)
        with started(*top, stdout=subprocess.PIPE) as watcher:
            assert "running" in watcher.stdout.readline()
            program.stdin.close()
            text = watcher.stdout.read()
            assert watcher.wait() == 0
    assert "\x1b" not in text
    assert "<module> (on_request.py:11)  HtoD" in text.partition("The job has ended")[2]


def test_the_number_of_frames_can_be_bounded(tmp_path):
    text = xfertrace("top", tmp_path / "later", "-n", "3", "-d", "0.1").stdout
    assert text.count("Waiting for a trace") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((".", "--last", "nan"), "--last takes 0.1 to 3600 seconds"),
        (("missing.xft",), "missing.xft: No such file"),
        (("/dev/null",), "not a regular file"),
    ],
)
def test_bad_input_is_an_error(tmp_path, arguments, message):
    assert message in xfertrace("top", *arguments, status=2, cwd=tmp_path).stderr


def test_an_armed_job_is_shown_once_it_is_started(tmp_path):
    top = (*COMMAND, "top", tmp_path, "--last", "600", "--interval", "0.3")
    with running(tmp_path, *ON_REQUEST, env=STAND_IN | {"XFERTRACE_CAPTURE": "manual"}) as program:
        upload(program, 10)
        with started(*top, stdout=subprocess.PIPE) as watcher:
            assert "armed" in watcher.stdout.readline()
            assert "xfertrace start" in watcher.stdout.readline()
            xfertrace("start", tmp_path)
            upload(program, 10)
            program.stdin.close()
            assert "on_request.py:11" in watcher.stdout.read()
