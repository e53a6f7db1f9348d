"""Under `xfertrace run`, a program gets the signals and inherits the state that it would alone."""

import contextlib
import fcntl
import os
import pty
import signal
import sys
import termios
from signal import SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGRTMIN, SIGSTOP, SIGTERM, SIGUSR1
from subprocess import PIPE

import pytest

from support.processes import await_true, descendants, started, state_of
from support.tracing import BIN, COMMAND, MODULE, PROGRAMS, STAND_IN, execute

LOG = (sys.executable, "-IS", PROGRAMS / "signal_log.py")
SIGNALS = [SIGTERM, SIGINT, SIGUSR1, SIGHUP, SIGQUIT, SIGRTMIN]
RANK = {"PMI_RANK": "1", "PMI_SIZE": "2"}
DOCUMENTED = (
    *("XFERTRACE_", "LD_PRELOAD=", "OPENCL_LAYERS=", "ASAN_OPTIONS="),
    *("CUDA_INJECTION64_PATH=", "NVTX_INJECTION64_PATH="),
)
SCRIPT = (sys.executable, "-c", "from xfertrace.cli import main; main()")
on_each_entry = pytest.mark.parametrize("entry", [COMMAND, MODULE], ids=["command", "module"])


class Job:
    """`run` in a session of its own, with signal_log.py as its program."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.program = int(process.stdout.readline())

    def next_signal(self):
        return signal.Signals[self.process.stdout.readline().strip()]

    def later_signals(self):
        """Signals are passed on in order, so none can still be on its way after this one."""
        os.kill(self.pid, signal.SIGPWR)
        rest = self.process.stdout.read().split()
        assert self.process.wait(60) == 7
        return rest

    @contextlib.contextmanager
    def held_up(self):
        """The program then takes its own signal first, and a second one could not merge with it."""
        os.kill(self.pid, SIGSTOP)
        await_true(lambda: state_of(self.pid) == "T")
        yield
        os.kill(self.pid, SIGCONT)


@contextlib.contextmanager
def logging(directory, *flags, entry=COMMAND, **options):
    with started(*entry, "run", "-o", directory, *LOG, *flags, stdout=PIPE, **options) as process:
        yield Job(process)


@on_each_entry
def test_a_signal_to_the_group_arrives_once(tmp_path, entry):
    with logging(tmp_path, entry=entry) as job:
        with job.held_up():
            for number in SIGNALS:
                os.killpg(job.pid, number)
                assert job.next_signal() == number
        assert job.later_signals() == []


@pytest.mark.parametrize("order", [1, -1], ids=["parents_first", "children_first"])
def test_a_signal_to_each_process_of_a_step_arrives_once(tmp_path, order):
    with logging(tmp_path) as job:
        step = [job.pid, *descendants(job.pid)][::order]
        for number in SIGNALS:
            for pid in step:
                os.kill(pid, number)
            assert job.next_signal() == number
        assert job.later_signals() == []


@on_each_entry
def test_a_signal_to_run_alone_arrives(tmp_path, entry):
    with logging(tmp_path, entry=entry) as job:
        # What the group got just before must not be taken for the same signal.
        os.killpg(job.pid, SIGINT)
        assert job.next_signal() == SIGINT
        os.kill(job.pid, signal.SIGUSR2)
        assert job.next_signal() == signal.SIGUSR2
        sent = [*SIGNALS, SIGRTMIN, signal.SIGALRM, signal.SIGCHLD, signal.SIGWINCH]
        for number in sent:
            os.kill(job.pid, number)
        assert sorted(job.next_signal() for _ in sent) == sorted(sent)
        assert job.later_signals() == []


def test_a_program_that_makes_its_own_group_still_gets_the_jobs_signals(tmp_path):
    with logging(tmp_path, "--own-group") as job:
        os.killpg(job.pid, SIGTERM)
        assert job.next_signal() == SIGTERM
        with job.held_up():
            for pid in [job.pid, *descendants(job.pid)]:
                os.kill(pid, SIGUSR1)
            assert job.next_signal() == SIGUSR1
        assert job.later_signals() == []


def test_a_script_that_calls_the_command_line_passes_on_a_termination(tmp_path):
    with logging(tmp_path, entry=SCRIPT) as job:
        os.kill(job.pid, SIGTERM)
        assert job.next_signal() == SIGTERM
        os.kill(job.program, signal.SIGPWR)
        assert job.process.wait(60) == 7


def test_killing_run_kills_the_program_and_leaves_no_process(tmp_path):
    with logging(tmp_path) as job:
        others = descendants(job.pid)
        assert job.program in others
        job.process.kill()
        await_true(lambda: {state_of(pid) for pid in others} <= {None, "Z"})


def test_a_rank_is_the_launchers_own_child(tmp_path):
    with logging(tmp_path, env=RANK) as job:
        assert (job.program, descendants(job.pid)) == (job.pid, [])


@contextlib.contextmanager
def on_terminal(*command, columns=100, env=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, bytes([24, 0, columns, 0, 0, 0, 0, 0]))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {"TERM": "xterm", "COLUMNS": "", "NO_COLOR": 1} | (env or {})

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    with (
        open(ours, "r+b", buffering=0) as terminal,  # noqa: PTH123
        started(*command, env=env, preexec_fn=take_terminal, **streams),
    ):
        os.close(theirs)
        yield terminal


def read_until(terminal, text):
    """Reads until `text` appears, and returns what came before it."""
    seen = b""
    while not seen.endswith(text.encode()):
        seen += terminal.read(1)
    return seen.decode().removesuffix(text)


def test_a_shell_interrupts_stops_and_continues_the_program(tmp_path):
    script = 'set -m; "$@"; echo "stopped with $?"; read; fg >/dev/null; echo "ended with $?"'
    shell = ("bash", "-c", script, "bash", *COMMAND, "run", "-o", tmp_path, *LOG)
    with on_terminal(*shell) as terminal:
        program = int(read_until(terminal, "\r\n"))
        terminal.write(b"\x03")
        read_until(terminal, "SIGINT")
        terminal.write(b"\x1a")
        read_until(terminal, f"stopped with {128 + signal.SIGTSTP}")
        assert state_of(program) == "T"
        terminal.write(b"\n")
        os.kill(os.getpgid(program), signal.SIGPWR)
        assert "SIGINT" not in read_until(terminal, "ended with ")
        assert read_until(terminal, "\r\n") == "7"


def test_the_report_fits_the_terminal(tmp_path):
    def longest_line(*command):
        with on_terminal("sh", "-c", '"$@"; echo END', "sh", *command, env=STAND_IN) as terminal:
            lines = read_until(terminal, "END").partition("To see this again")[0].splitlines()
        return max(map(len, lines))

    after_run = longest_line(*COMMAND, "run", "-o", tmp_path, BIN / "driver_forms")
    assert after_run == longest_line(*COMMAND, "report", tmp_path)


def test_run_goes_on_when_the_stopped_program_alone_is_continued(tmp_path):
    with logging(tmp_path) as job:
        os.kill(job.program, SIGSTOP)
        await_true(lambda: state_of(job.pid) == "T")
        os.kill(job.program, SIGCONT)
        assert job.later_signals() == []


def test_a_pipe_that_the_program_closes_is_closed(tmp_path):
    command = (*COMMAND, "run", "-o", tmp_path, "sh", "-c", "exec >&-; read line; exit $line")
    with started(*command, stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout.read() == ""
        print(5, file=process.stdin, flush=True)
        assert process.wait(60) == 5


def unusual_state(ignored):
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, [SIGUSR1, SIGTERM, SIGRTMIN])
    os.dup2(1, 9)
    os.close(0)
    os.umask(0o137)


PYTHON_IGNORES = [signal.SIGPIPE, signal.SIGXFSZ]
OTHERS = [SIGHUP, SIGINT, signal.SIGCHLD]


@pytest.mark.parametrize(
    ("entry", "env", "ignored"),
    [
        (COMMAND, {}, []),
        (COMMAND, {}, PYTHON_IGNORES + OTHERS),
        (COMMAND, RANK, PYTHON_IGNORES + OTHERS),
        (MODULE, {}, OTHERS),
    ],
    ids=["default", "ignored", "rank", "module"],
)
def test_dispositions_masks_and_descriptors_are_inherited(tmp_path, entry, env, ignored):
    state = ("grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status")
    options = {"env": env, "preexec_fn": lambda: unusual_state(ignored), "close_fds": False}
    for command in (state, ("ls", "/proc/self/fd")):
        alone, traced = (
            execute(*prefix, *command, **options).stdout
            for prefix in ((), (*entry, "run", "-o", tmp_path))
        )
        assert traced == alone != ""


@on_each_entry
@pytest.mark.parametrize("locale", [["LANG=C"], ["LC_CTYPE=C"]], ids=["LANG", "LC_CTYPE"])
def test_only_the_documented_variables_differ(tmp_path, entry, locale):
    given = [*locale, f"PATH={os.environ['PATH']}", "not a name=\udce9", "EMPTY="]
    command = ("env", "-i", *given, *entry, "run", "-o", tmp_path, "cp", "/proc/self/environ")
    execute(*command, tmp_path / "environ")
    seen = os.fsdecode((tmp_path / "environ").read_bytes()).split("\0")[:-1]
    assert [each for each in seen if not each.startswith(DOCUMENTED)] == given


def test_a_last_signal_to_the_parent_reaches_the_caller(tmp_path):
    script = 'trap "echo got" USR1; "$@" sh -c \'kill -USR1 $PPID\'; true'
    assert execute("sh", "-c", script, "sh", *COMMAND, "run", "--", cwd=tmp_path).stdout == "got\n"
