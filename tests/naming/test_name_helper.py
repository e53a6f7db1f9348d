"""The process that names the arrays of notify lines must not touch the program."""

import contextlib
import os
import re
import sys
import time
from pathlib import Path

import pytest

from support.names import NAMED_PROGRAMS
from support.tracing import STAND_IN, record

ENV = STAND_IN | {"PYTHONPATH": NAMED_PROGRAMS / "site-packages", "XFERTRACE_NOTIFY": 2}

OBSERVER = """
import os, select, signal, torch
signals = []
signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
reader, writer = os.pipe()
os.set_inheritable(writer, True)
before = os.listdir("/proc/self/fd")
images = torch.Tensor(1001)
images.cuda()
assert os.listdir("/proc/self/fd") == before
os.close(writer)
assert select.select([reader], [], [], 30)[0], "the helper holds the pipe"
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print(len(signals), os.getpid())
"""

# The helper cannot start before the first copy has returned.
IMPATIENT = """
import pathlib, time, torch
first, later = torch.Tensor(1), torch.Tensor(2)
first.cuda()
open("gate", "w").close()
for _ in range(600):
    if "variable=later" not in pathlib.Path("errors").read_text():
        time.sleep(0.1)
        later.cuda()
"""


def run(directory, text, **env):
    (directory / "train.py").write_text(text)
    return record(directory, sys.executable, directory / "train.py", env=ENV | env)


def helpers_of(pid):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"serve-names\0{pid}\0".encode() in file.read_bytes():
                found.append(file)
    return found


def test_the_program_sees_no_child_signal_or_descriptor_and_the_helper_ends_with_it(tmp_path):
    recording = run(tmp_path, OBSERVER)
    signals, pid = recording.stdout.split()
    assert signals == "0"
    assert (
        "file=train.py function=<module> line=9 device=? threadid=1 variable=images "
        in recording.stderr
    )
    deadline = time.monotonic() + 60
    while helpers_of(pid) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not helpers_of(pid)


def test_a_forked_child_has_a_helper_of_its_own(tmp_path):
    script = (
        "import os, torch\na, b = torch.Tensor(1), torch.Tensor(2)\na.cuda()\nif os.fork():\n"
        " os.wait()\nelse:\n b.cuda()\n"
    )
    assert re.findall(r"variable=(\S+)", run(tmp_path, script).stderr) == ["a", "b"]


@pytest.mark.parametrize("python", ["/no/such/python", "/bin/false"])
def test_without_a_helper_there_is_one_warning_and_the_lines_go_on(tmp_path, python):
    script = "import torch\ntorch.Tensor(1).cuda()\ntorch.Tensor(2).cuda()\n"
    errors = run(tmp_path, script, XFERTRACE_PYTHON=python).stderr
    assert errors.count("notify lines will have no names") == 1
    assert len(re.findall(r"file=\? function=\? line=\? .* variable=\? ", errors)) == 2


def test_the_program_goes_on_without_a_late_helper_and_has_names_once_it_catches_up(tmp_path):
    late = tmp_path / "late"
    late.write_text(f'#!/bin/sh\ncat {tmp_path}/gate\nexec {sys.executable} "$@"\n')
    late.chmod(0o700)
    os.mkfifo(tmp_path / "gate")
    (tmp_path / "train.py").write_text(IMPATIENT)
    command = ("sh", "-c", 'exec "$0" train.py 2>errors', sys.executable)
    record(tmp_path, *command, env=ENV | {"XFERTRACE_PYTHON": late}, cwd=tmp_path)
    errors = (tmp_path / "errors").read_text()
    assert errors.count("the program has waited long enough") == 1
    variables = re.findall(r"variable=(\S+)", errors)
    assert variables == ["?"] * (len(variables) - 1) + ["later"]
