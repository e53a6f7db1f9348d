"""Python's half of viewer/supervisor, the native `xfertrace` command that starts this process."""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_VARIABLE = "_XFERTRACE_SUPERVISOR"
# Added to the statuses 1 and 2, so that it can tell them from those of Python or a library.
_DELIBERATE = 100


@dataclass(frozen=True)
class Descriptors:
    # Descriptor 2 only collects what libraries write, and this is the real standard error.
    errors: int
    scratch_list: int
    # Negative for any command but `run`.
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
        # A signal that comes while the plan is made is the program's.
        if not awaits_plan():
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    return _given


def exit_code(status: int) -> int:
    return status + _DELIBERATE if _given and status else status


def _packed(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def note_scratch(path: Path, if_empty: bool = False) -> None:
    """The supervisor removes it if this process crashes."""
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
