"""Starts programs that run on, die or meet errors, and watches them while they run."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.tracing import BUILD, Recording, environment_with, record_on_stand_in
from xfertrace import XfertraceError
from xfertrace.installation import recorder_library


def disk(*traits):
    """The settings for a file system with these traits of tests/stand_in/disk.cpp."""
    preload = f"{recorder_library()} {BUILD}/stand_in/libdisk.so"
    return {"LD_PRELOAD": preload, "STAND_IN_DISK": " ".join(traits)}


def on_each_disk(test):
    return pytest.mark.parametrize("traits", [(), ("network",)], ids=["mapped", "buffered"])(test)


def live(directory, scenario, **options):
    return record_on_stand_in(directory, "lifetimes", scenario, **options)


@contextlib.contextmanager
def running(directory, *command, env=None):
    """Starts a process, and kills it when the block ends if it is still running."""
    settings = {"LD_PRELOAD": recorder_library(), "XFERTRACE_OUTPUT": directory} | (env or {})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def started(*command, env=None, preexec_fn=None, **options):
    """Starts a process in a session of its own, and kills its process group when the block ends."""

    def prepare():
        # The tests themselves may be a background job, or run under nohup.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)
        if preexec_fn:
            preexec_fn()

    options |= {"env": environment_with(env), "start_new_session": True, "preexec_fn": prepare}
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def _status_fields(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return [None, None]


def state_of(pid):
    """The letter that `ps` shows, or None if the process is gone."""
    return _status_fields(pid)[0]


def descendants(pid):
    everyone = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    children = [child for child in everyone if _status_fields(child)[1] == str(pid)]
    return [each for child in children for each in (child, *descendants(child))]


def await_true(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def await_count(directory, query, count):
    """Reads the growing trace until the query's `found` is that many."""
    row = None
    for _ in range(120):
        time.sleep(0.5)
        with contextlib.suppress(XfertraceError):
            [row] = Recording(directory).rows(query)
            if row["found"] == count:
                return
    pytest.fail(f"{query} never gave {count}: {row}")


def await_timed_copies(directory, count):
    await_count(directory, "SELECT count(device_start) AS found FROM copies", count)
