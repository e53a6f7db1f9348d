"""Shows a status again and again: on the whole screen of a terminal, or else as plain frames."""

import itertools
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich.text import Text

from xfertrace.model.top import Status
from xfertrace.output.report.screen import Screen
from xfertrace.output.top.frame import frame
from xfertrace.output.top.terminal import Terminal, is_in_foreground

# How soon a resized terminal is drawn again.
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Display:
    refresh: Callable[[], Status]
    # The command's argument, as the user would type it.
    trace: str
    interval: float
    # None is no limit, and so is 0 for `most_rows`.
    iterations: int | None
    most_rows: int

    def run(self) -> None:
        screen = Screen(sys.stdout)
        is_screen = sys.stdout.isatty() and not screen.is_dumb_terminal
        if is_screen and self.iterations is None and is_in_foreground(sys.stdout.fileno()):
            self._fill_terminal(screen)
        else:
            self._print_frames(screen)

    def _next_refresh(self, began: float) -> float:
        """A slow refresh is followed by as long a pause, to leave the processor to the job."""
        now = time.monotonic()
        return max(began + self.interval, now + (now - began))

    def _print_frames(self, screen: Screen) -> None:
        numbers: Iterable[int] = range(self.iterations) if self.iterations else itertools.count()
        due = 0.0
        for number in numbers:
            time.sleep(max(due - time.monotonic(), 0))
            began, status = time.monotonic(), self.refresh()
            due = self._next_refresh(began)
            if number:
                screen.print()
            for line in frame(status, self.trace, screen, self.most_rows, is_screen=False):
                screen.show(line)
            if status.has_ended:
                return

    def _fill_terminal(self, screen: Screen) -> None:
        terminal = Terminal(screen)
        with terminal.taken():
            terminal.fit()
            terminal.draw([Text(f"Reading {self.trace}", no_wrap=True)])
            due, shown = 0.0, None
            while True:
                if (began := time.monotonic()) >= due:
                    status, shown = self.refresh(), None
                    due = self._next_refresh(began)
                terminal.fit()
                if shown != screen.size:
                    terminal.draw(frame(status, self.trace, screen, self.most_rows, is_screen=True))
                    shown = screen.size
                if terminal.is_asked_to_quit(min(max(due - time.monotonic(), 0), _POLL_SECONDS)):
                    return
