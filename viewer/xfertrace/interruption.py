"""Ending at once on SIGINT, SIGTERM or SIGHUP, and leaving nothing behind.

An exception would not do that. It waits for other threads, it can strike in the midst of a
clean-up, and DuckDB and ctypes swallow it. So whatever must be undone is registered here, and the
signal's handler undoes it. Only the command line installs that handler, and not the Python API.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class _State:
    # In the order of their registration.
    actions: dict[object, Callable[[], object]] = field(default_factory=dict)
    # How many `postponed` blocks the thread that holds the lock is in.
    depth: int = 0
    waiting_signal: int | None = None
    is_expected: bool = False


_lock = threading.RLock()
_state = _State()


def die_by(number: int) -> NoReturn:
    """Ends the process by a signal rather than with a status. A shell aborts its script on Ctrl+C
    only if the command died by that signal."""
    with contextlib.suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    # `run` makes its plan with all signals blocked.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def undo_all() -> None:
    """Runs all registered clean-ups, for a process that is about to end. The lock is never
    released, so that no other thread can register one afterwards."""
    _lock.acquire()
    # This postpones any further signal for good.
    _state.depth += 1
    for action in reversed(list(_state.actions.values())):
        with contextlib.suppress(Exception):
            action()


def _on_signal(number: int, _frame: object = None) -> None:
    with _lock:
        if _state.depth:
            _state.waiting_signal = number
            return
        is_expected = _state.is_expected
        undo_all()
        if is_expected:
            os._exit(0)
        die_by(number)


def install_handlers() -> None:
    """Installs the handlers, except for signals that are ignored (as under nohup) or handled
    already."""
    for number in SIGNALS:
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, _on_signal)


def remove_handlers() -> None:
    for number in SIGNALS:
        if signal.getsignal(number) is _on_signal:
            is_interrupt = number == signal.SIGINT
            signal.signal(number, signal.default_int_handler if is_interrupt else signal.SIG_DFL)


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """Defers interruptions until the block ends. Use it for a few quick steps that
    belong together."""
    with _lock:
        _state.depth += 1
        try:
            yield
        finally:
            _state.depth -= 1
            if _state.waiting_signal:
                _on_signal(_state.waiting_signal)


@contextlib.contextmanager
def undoing(action: Callable[[], object]) -> Iterator[None]:
    """The action runs when the block ends or the process is interrupted, and so may run twice."""
    key = object()
    with _lock:
        _state.actions[key] = action
    try:
        yield
    finally:
        try:
            action()
        finally:
            with _lock:
                del _state.actions[key]


@contextlib.contextmanager
def expected() -> Iterator[None]:
    """Makes an interruption in this block exit with status 0, since that is how a server is
    stopped."""
    _state.is_expected = True
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        _state.is_expected = False
