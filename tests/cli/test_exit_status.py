"""Any error in a command gives one line and status 2, and no way of ending leaves files behind."""

import os
import resource
import shutil
import signal
import sys
from subprocess import PIPE

import pytest

from support.constructed import MEGABYTE, Machine
from support.processes import await_true, descendants, started, state_of
from support.tracing import BIN, COMMAND, MODULE, STAND_IN, execute

FAILING_GATE = ("diff", "before", "after", "--fail-over", 5)
ENDLESS_QUERY = ("query", "after", "SELECT sum(range) FROM copies, range(1000000000000000)")


def write_trace(path, copies, **process):
    machine = Machine(job=path.parent.name.encode(), **process)
    for _ in range(copies):
        machine.copy("grid", MEGABYTE)
    path.parent.mkdir(exist_ok=True)
    machine.write(path)


class Place:
    """A directory with two traces, which is also the commands' TMPDIR and holds their cache."""

    def __init__(self, directory):
        self.directory = directory
        write_trace(directory / "before/one.xft", 1)
        write_trace(directory / "after/one.xft", 2)
        env = {"TMPDIR": directory, "XFERTRACE_CACHE": directory / "cache", **STAND_IN}
        self.options = {"cwd": directory, "env": env}

    def execute(self, *command, **options):
        return execute(*command, **self.options | options)

    def redirected(self, redirection, *command, **options):
        return self.execute("sh", "-c", f'exec "$@" {redirection}', "sh", *command, **options)

    def started(self, *command):
        return started(*command, stdout=PIPE, stderr=PIPE, **self.options)

    def leftovers(self):
        """Whole entries of the cache, and side files, are meant to stay."""
        drafts = self.directory.glob("cache/*draft*")
        kept = {"before", "after", "cache"}
        others = (path for path in self.directory.iterdir() if path.name not in kept)
        return [*drafts, *others, *self.directory.glob("*/.xfertrace-*")]


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


def with_patch(patch):
    """Returns a command that runs these Python statements and then xfertrace's command line."""
    return sys.executable, "-c", f"{patch}\nfrom xfertrace.entry_point import main; main()"


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.parametrize(
    "command",
    [
        (*COMMAND, *FAILING_GATE),
        (*MODULE, *FAILING_GATE, "--json"),
        (*COMMAND, "report", "after"),
        (*COMMAND, "query", "after", "FROM copies, range(10000)", "--csv"),
        (*COMMAND, "view", "after", "--no-browser"),
        (*COMMAND, "doctor"),
        (*COMMAND, "lib"),
        (*COMMAND, "run", "--help"),
    ],
    ids=["diff", "diff_as_module", "report", "query", "view", "doctor", "lib", "help"],
)
def test_output_on_a_full_disk(place, command):
    done = place.redirected(">/dev/full", *command, status=2)
    assert done.stderr == "xfertrace: standard output: No space left on device\n"
    assert place.leftovers() == []


def test_a_failed_gate_is_still_status_1_and_a_closed_stderr_is_no_error(place):
    assert (
        '"failed"' in place.redirected("2>&-", *COMMAND, *FAILING_GATE, "--json", status=1).stdout
    )


def test_closed_output(place):
    done = place.redirected(">&-", *COMMAND, "lib", status=2)
    assert done.stderr == "xfertrace: standard output: Bad file descriptor\n"


def test_a_closed_pipe_is_an_error_for_a_caller_that_ignores_sigpipe(place):
    def close_the_reader():
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        reading, writing = os.pipe()
        os.dup2(writing, 1)
        os.close(reading)

    done = place.execute(*COMMAND, "lib", preexec_fn=close_the_reader, status=2)
    assert done.stderr == "xfertrace: cannot write: Broken pipe\n"


def test_help_for_a_reader_that_has_gone_ends_quietly(place):
    def close_the_reader():
        reading, writing = os.pipe()
        os.dup2(writing, 1)
        os.close(reading)

    done = place.execute(
        *COMMAND, "run", "--help", preexec_fn=close_the_reader, status=-signal.SIGPIPE
    )
    assert done.stderr == ""


def test_run_exits_as_the_program_did_if_its_report_cannot_be_written(place):
    command = (*COMMAND, "run", "-o", "after", BIN / "lifetimes", "failing")
    place.redirected("2>/dev/full", *command, status=7)
    assert place.leftovers() == []


def test_no_room_for_tables_fails_the_command_and_not_one_of_its_files(place):
    write_trace(place.directory / "after/two.xft", 1, pid=2)
    no_room = limited(resource.RLIMIT_FSIZE, 100)
    done = place.execute(*COMMAND, "report", "after", preexec_fn=no_room, status=2)
    advice = "(File too large); set TMPDIR to a larger disk"
    assert (done.stdout, done.stderr) == ("", f"xfertrace: cannot keep temporary tables {advice}\n")
    assert place.leftovers() == []


def test_no_room_for_an_export_keeps_the_old_file(place):
    (old := place.directory / "after/page.html").write_text("old")
    no_room = limited(resource.RLIMIT_FSIZE, 20_000)
    done = place.execute(*COMMAND, "view", "after", "-o", old, preexec_fn=no_room, status=2)
    assert done.stderr == f"xfertrace: {old}: cannot write (File too large)\n"
    assert (old.read_text(), place.leftovers()) == ("old", [])


def test_too_little_memory(place):
    too_little = limited(resource.RLIMIT_AS, 64 << 20)
    done = place.execute(*COMMAND, *FAILING_GATE, preexec_fn=too_little, status=2)
    [line] = done.stderr.splitlines()
    assert "memory" in line


def test_an_error_that_nobody_expected(place):
    patch = "import xfertrace.commands.diff as diff; diff.build_diff = lambda *_: 1 / 0"
    [line] = place.execute(*with_patch(patch), *FAILING_GATE, status=2).stderr.splitlines()
    assert line.startswith("xfertrace: unexpected ZeroDivisionError: division by zero")


def await_scratch(place, count):
    await_true(lambda: len(list(place.directory.glob("xfertrace-*"))) >= count)


def test_a_viewer_that_is_killed_for_its_memory(place):
    with place.started(*COMMAND, *ENDLESS_QUERY) as process:
        await_scratch(place, 3)
        [viewer] = descendants(process.pid)
        os.kill(viewer, signal.SIGKILL)
        [line] = process.stderr.read().splitlines()
        assert (process.wait(), place.leftovers()) == (2, [])
        assert "ended unexpectedly (Killed)" in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_query(place, number):
    with place.started(*COMMAND, *ENDLESS_QUERY) as process:
        await_scratch(place, 3)
        process.send_signal(number)
        assert (*process.communicate(timeout=60), process.returncode) == ("", "", -number)
    assert place.leftovers() == []


def test_an_interruption_while_python_starts(place):
    site = place.directory / "sitecustomize.py"
    site.write_text("import os, signal; os.kill(os.getpid(), signal.SIGINT)")
    place.options["env"]["PYTHONPATH"] = site.parent
    with place.started(*COMMAND, "lib") as process:
        assert (*process.communicate(timeout=60), process.returncode) == ("", "", -signal.SIGINT)


PAUSE = "import time; pause = lambda *_: (print('paused', flush=True), time.sleep(600))\n"
WHILE_EXPORTING = "import xfertrace.commands.export as export; export.write_csv = pause"
WHILE_CACHING = "import xfertrace.cache as cache; cache._prune = pause"


@pytest.mark.parametrize(
    ("moment", "number"),
    [(WHILE_EXPORTING, signal.SIGTERM), (WHILE_CACHING, signal.SIGHUP)],
    ids=["exporting", "caching"],
)
def test_an_interrupted_export(place, moment, number):
    export = ("export", "after", "--format", "csv", "-o", "new/tables/")
    with place.started(*with_patch(PAUSE + moment), *export) as process:
        assert process.stdout.readline() == "paused\n"
        assert place.leftovers() != []
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == ("", -number)
    assert place.leftovers() == []


def test_an_export_that_crashes_leaves_no_new_directory(place):
    site = place.directory / "after/sitecustomize.py"
    site.write_text("import os, duckdb; duckdb.connect = lambda *_, **__: os.abort()")
    place.options["env"]["PYTHONPATH"] = site.parent
    export = (*COMMAND, "export", "after", "--format", "csv", "-o", "new/tables/")
    done = place.execute(*export, preexec_fn=limited(resource.RLIMIT_CORE, 0), status=2)
    [line] = done.stderr.splitlines()
    assert "ended unexpectedly (Aborted)" in line
    assert place.leftovers() == []


def test_an_interrupted_report_ends_its_workers(place):
    for pid in range(2, 20):
        write_trace(place.directory / f"after/{pid}.xft", 1, pid=pid)
    moment = (
        "import loky; loky.cpu_count = lambda: 2\n"
        "import xfertrace.analysis.summary.workers as workers\n"
        "workers.as_completed = lambda futures: pause(next(iter(futures)).result())"
    )
    with place.started(*with_patch(PAUSE + moment), "report", "after") as process:
        assert process.stdout.readline() == "paused\n"
        workers = descendants(process.pid)
        assert len(workers) >= 2
        process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", -signal.SIGTERM)
    await_true(lambda: {state_of(pid) for pid in workers} <= {None, "Z"})
    assert place.leftovers() == []


def test_a_copy_of_the_command_says_what_it_lacks_and_a_link_works(place):
    copy = shutil.copy(COMMAND[0], place.directory)
    assert "xfertrace-python is missing" in execute(copy, "lib", status=2).stderr
    (script := place.directory / "xfertrace-python").write_text("#!/no/such/python\n")
    script.chmod(0o700)
    complaint = f"xfertrace: cannot run {script}: No such file or directory\n"
    assert execute(copy, "lib", status=2).stderr == complaint
    (link := place.directory / "link").symlink_to(COMMAND[0])
    assert execute(link, "lib").stdout.endswith("libxfertrace.so\n")
