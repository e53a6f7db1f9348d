"""Python's half of viewer/supervisor, the native `xfertrace` command that starts this process."""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_VARIABLE = "_XFERTRACE_SUPERVISOR"
# This is added to our statuses 1 and 2, so that the supervisor can tell them from an exit that
# Python or a library made.
_DELIBERATE = 100


@dataclass(frozen=True)
class Descriptors:
    # The real standard error. Descriptor 2 is a file in which the supervisor collects what
    # libraries write.
    errors: int
    scratch_list: int
    # The pipe to which `run` writes its plan. It is negative for other commands.
    plan: int


_given: Descriptors | None = None


def connect() -> Descriptors | None:
    """Takes over what the supervisor has handed on, if it started this process. Install the
    signal handlers first."""
    global _given
    if text := os.environ.pop(_VARIABLE, None):
        numbers = list(map(int, text.split()))
        for number in numbers:
            if number >= 0:
                os.set_inheritable(number, False)
        _given = Descriptors(*numbers)
        # A signal that comes while `run` makes its plan is meant for the program, so it stays
        # blocked.
        if not awaits_plan():
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    return _given


def exit_code(status: int) -> int:
    return status + _DELIBERATE if _given and status else status


def _packed(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def note_scratch(path: Path, if_empty: bool = False) -> None:
    """Tells the supervisor to remove `path` if this process crashes."""
    if _given:
        word = f"{path.absolute()}{'/' if if_empty else ''}"
        with contextlib.suppress(OSError):
            os.write(_given.scratch_list, _packed([word]))


def awaits_plan() -> bool:
    return _given is not None and _given.plan >= 0


def send_plan(words: Iterable[str]) -> None:
    assert _given
    with os.fdopen(_given.plan, "wb") as pipe:
        pipe.write(_packed(words))
