"""How a command ends. Any error gives one line and status 2, because 1 means a failed diff gate.

Imports fail too when memory is short, so this module needs only the standard library.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from xfertrace import interruption, streams, supervisor
from xfertrace.errors import NO_MEMORY, DeliberateExit, XfertraceError, shortage_in
from xfertrace.text import printable

ERROR_STATUS = 2

_is_own_process = False


def is_own_process() -> bool:
    """False if a script has called the command line, and may want to go on after it."""
    return _is_own_process


def _has_working_directory() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return False
    return True


def _reason(error: BaseException) -> str:
    if isinstance(error, XfertraceError):
        return str(error)
    if isinstance(error, MemoryError):
        return NO_MEMORY
    if isinstance(error, FileNotFoundError) and not _has_working_directory():
        return "the working directory no longer exists"
    if shortage := shortage_in(str(error)):
        return str(shortage)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = str(error).strip().partition("\n")[0]
    return f"unexpected {type(error).__name__}: {text} (PYTHONDEVMODE=1 shows where)"


def _print_error(error: BaseException) -> None:
    # Standard error may be what failed, and then the status has to say it all.
    with contextlib.suppress(OSError, MemoryError):
        if sys.flags.dev_mode:
            sys.__excepthook__(type(error), error, error.__traceback__)
        print(f"xfertrace: {printable(_reason(error))}", file=sys.stderr, flush=True)


def _abandon(error: BaseException | None) -> None:
    """Cleans up, reports the error and ends the process at once. This is needed for errors in
    threads and callbacks, which no caller can catch: the command would wait for ever for the dead
    thread, or go on without the callback's work."""
    try:
        interruption.undo_all()
        if error:
            _print_error(error)
    finally:
        os._exit(supervisor.exit_code(ERROR_STATUS))


def _on_unraisable(event: "sys.UnraisableHookArgs") -> None:
    if isinstance(event.exc_value, MemoryError):
        _abandon(event.exc_value)
    sys.__unraisablehook__(event)


def _status_of(command: Callable[[], object]) -> int:
    try:
        command()
    except DeliberateExit as ending:
        return int(ending.code or 0)
    except SystemExit as ending:
        # Typer and Rich both turn a closed pipe into an exit.
        if isinstance(ending.__context__, BrokenPipeError):
            raise ending.__context__ from None
        return ERROR_STATUS if ending.code else 0
    return 0


def run_and_exit(command: Callable[[], object], owns_process: bool) -> NoReturn:
    """Runs the command and exits with its status. If `owns_process` is false, an error raises
    SystemExit, which a calling script can catch, instead of ending the process at once."""
    global _is_own_process
    _is_own_process = owns_process
    callers_streams = sys.stdout, sys.stderr
    try:
        if threading.current_thread() is threading.main_thread():
            interruption.install_handlers()
        if owns_process:
            threading.excepthook = lambda event: _abandon(event.exc_value)
            sys.unraisablehook = _on_unraisable
        given = supervisor.connect()
        streams.prepare(given.errors if given else 2)
        status = _status_of(command)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has closed the pipe, as `| head` does. Die by SIGPIPE, as other Unix tools do.
        interruption.die_by(signal.SIGPIPE)
    except Exception as error:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        (_abandon if owns_process else _print_error)(error)
        status = ERROR_STATUS
    finally:
        if not owns_process:
            interruption.remove_handlers()
            sys.stdout, sys.stderr = callers_streams
    sys.exit(supervisor.exit_code(status))
