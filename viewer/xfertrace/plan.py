"""Hands the program of `xfertrace run` to the native supervisor, which runs it and then the report.

The plan says what to run, and with which variables. viewer/supervisor/plan.h describes its items.
"""

import os
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from xfertrace import supervisor
from xfertrace.exit_status import is_own_process
from xfertrace.installation import supervisor_program, witness_program
from xfertrace.run_environment import exit_as, run_to_end
from xfertrace.text import printable

# The report must import the same modules as this process. `python -m` is not used, because it would
# search the working directory first.
_VIEWER = "import sys; sys.path[:] = {!a}; from xfertrace.entry_point import main; main()"
# Python sets LC_CTYPE to one of these when it starts in the C locale (PEP 538).
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


def _shell_variables(program: str) -> Iterator[tuple[str, str]]:
    """A shell sets `_` to the path of the command that it starts. If that was xfertrace, this
    yields the value that the program would have had without it."""
    started = os.environ.get("_", "")
    if Path(started).name == "xfertrace" or started == sys.executable:
        yield "_", shutil.which(program) or program


def _restore_locale() -> None:
    if os.environ.get("LC_CTYPE") not in _COERCED_LOCALES:
        return
    # The kernel still has the environment with which this process was started.
    for entry in Path("/proc/self/environ").read_bytes().split(b"\0"):
        name, _, value = entry.partition(b"=")
        if name == b"LC_CTYPE":
            os.environb[name] = value
            return
    del os.environ["LC_CTYPE"]


def _become(command: Sequence[str]) -> NoReturn:
    _restore_locale()
    # Python ignores these signals from its start, so whether its caller did is no longer known. The
    # default is the likelier state.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], list(command))


def carry_out(
    command: Sequence[str],
    variables: Mapping[str, str],
    report: Sequence[str] | None,
    scratch: Path | None,
) -> NoReturn:
    """Has the supervisor run `command`. `report` has the arguments of the xfertrace command to run
    afterwards. The supervisor removes the directory `scratch` when the program has ended, so this
    process hands over without running its own clean-ups."""
    settings = {**dict(_shell_variables(command[0])), **variables}
    reporter = [sys.executable, "-c", _VIEWER.format(sys.path), *report] if report else []
    plan = [
        f"name={printable(command[0])}",
        f"witness={witness_program()}",
        *(f"set={name}={value}" for name, value in settings.items()),
        *(f"report={word}" for word in reporter),
        *([f"scratch={scratch}"] if scratch else []),
        "--",
        *command,
    ]
    if supervisor.awaits_plan():
        supervisor.send_plan(plan)
        os._exit(0)
    start = [str(supervisor_program()), "--follow-plan"]
    if is_own_process():
        _become([*start, *plan])
    exit_as(run_to_end([*start, f"caller={os.getpid()}", *plan], os.environ))
