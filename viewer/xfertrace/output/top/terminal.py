"""Takes over the terminal, and gives it back as it was however the command ends."""

import contextlib
import os
import select
import signal
import termios
import tty
from collections.abc import Iterator, Sequence
from typing import Any

from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from xfertrace import interruption
from xfertrace.output.report.screen import Screen

_KEYBOARD = 0
_TAKE = f"{Control.alt_screen(True)}{Control.show_cursor(False)}".encode()
_GIVE_BACK = f"\x1b[0m{Control.show_cursor(True)}{Control.alt_screen(False)}".encode()
_ERASE_LINE = str(Control((ControlType.ERASE_IN_LINE, 2)))


def is_in_foreground(descriptor: int) -> bool:
    """A background job would be stopped for changing the terminal's modes."""
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False


def _read_keys_at_once() -> None:
    """Ctrl+Z becomes a key too. As a signal it would stop the supervisor at once, and the shell
    would have the terminal before this process could give it back."""
    tty.setcbreak(_KEYBOARD, termios.TCSANOW)
    modes = termios.tcgetattr(_KEYBOARD)
    modes[tty.CC][termios.VSUSP] = os.fpathconf(_KEYBOARD, "PC_VDISABLE")
    termios.tcsetattr(_KEYBOARD, termios.TCSANOW, modes)


class Terminal:
    """It writes to the descriptor itself, as a signal's handler cannot use a stream that the
    interrupted code is in."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._descriptor = screen, screen.file.fileno()
        self._modes: list[Any] | None = None
        self._is_taken = False

    def _write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._descriptor, data) :]

    def _take(self) -> None:
        if self._is_taken or not is_in_foreground(self._descriptor):
            return
        with interruption.postponed():
            self._is_taken = True
            if is_in_foreground(_KEYBOARD):
                self._modes = termios.tcgetattr(_KEYBOARD)
                _read_keys_at_once()
            self._write(_TAKE)

    def _give_back(self) -> None:
        # The terminal may have hung up.
        with contextlib.suppress(OSError, termios.error):
            if self._is_taken:
                self._write(_GIVE_BACK)
            if self._modes:
                termios.tcsetattr(_KEYBOARD, termios.TCSANOW, self._modes)
        self._is_taken, self._modes = False, None

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        with interruption.undoing(self._give_back):
            self._take()
            yield

    def fit(self) -> None:
        """Gives the screen the terminal's present size, if that has one."""
        columns, lines = os.get_terminal_size(self._descriptor)
        self._screen.size = (columns or 80, lines or 24)

    def draw(self, lines: Sequence[Text]) -> None:
        self._take()
        if not self._is_taken:
            return
        with self._screen.capture() as captured:
            for line in lines:
                self._screen.show(line)
        # Each line is erased as it is written, since clearing the screen first would flicker.
        drawn = captured.get().splitlines()
        drawn += [""] * (self._screen.height - len(drawn))
        text = f"{Control.home()}{_ERASE_LINE}" + f"\r\n{_ERASE_LINE}".join(drawn)
        self._write(text.encode(self._screen.encoding, "replace"))

    def is_asked_to_quit(self, seconds: float) -> bool:
        """Waits at most that long for a key."""
        if not select.select([_KEYBOARD] if self._modes else [], [], [], seconds)[0]:
            return False
        keys = os.read(_KEYBOARD, 1024)
        if self._modes and self._modes[tty.CC][termios.VSUSP] in keys:
            self._give_back()
            os.killpg(os.getpgrp(), signal.SIGTSTP)
        return not keys or b"q" in keys.lower()
