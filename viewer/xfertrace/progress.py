"""Progress bars on a terminal, for steps that turn out to be long."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from xfertrace import interruption

DELAY_SECONDS = 1.0
_FRAME_SECONDS = 0.1
_ERASING_SECONDS = 5


@dataclass(eq=False)
class Step:
    """Without a `total`, its bar only shows that work goes on."""

    description: str
    total: float | None
    done: float = 0
    began: float = field(default_factory=time.monotonic)

    def advance(self, amount: float = 1) -> None:
        self.done += amount


# The steps in progress, outermost first.
_steps: list[Step] = []
_is_hidden = threading.Event()


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """For a command that draws on the terminal itself."""
    _is_hidden.set()
    try:
        yield
    finally:
        _is_hidden.clear()


def _is_watched() -> bool:
    # A worker shares its parent's terminal, so only the parent draws bars.
    workers = sys.modules.get("multiprocessing")
    is_worker = threading.current_thread() is not threading.main_thread() or (
        workers and workers.parent_process()
    )
    return not is_worker and sys.stderr is not None and sys.stderr.isatty()


def _draw(has_ended: threading.Event) -> None:
    if has_ended.wait(DELAY_SECONDS):
        return
    # Short commands do not pay for these imports.
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def bars() -> Table:
        table = Table.grid(padding=(0, 1))
        for shown in list(_steps):
            share = f"{min(shown.done / shown.total, 1):4.0%}" if shown.total else ""
            bar = ProgressBar(shown.total or None, shown.done, width=30)
            table.add_row(
                Text(shown.description), bar, share, f"{time.monotonic() - shown.began:.0f} s"
            )
        return table

    with Live(
        console=Console(stderr=True),
        get_renderable=bars,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        while not has_ended.wait(_FRAME_SECONDS):
            live.refresh()


@contextlib.contextmanager
def _drawing() -> Iterator[None]:
    has_ended = threading.Event()

    def draw() -> None:
        # The terminal may have hung up, and the command can do without its bars.
        with contextlib.suppress(OSError):
            _draw(has_ended)

    def erase() -> None:
        has_ended.set()
        # The wait has a limit because this can run in a signal handler. That may have interrupted
        # an import which the drawing thread is waiting for.
        thread.join(_ERASING_SECONDS)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    # The bars hide the cursor, which an interruption must bring back.
    with interruption.undoing(erase):
        yield


@contextlib.contextmanager
def step(description: str, total: float | None = None) -> Iterator[Step]:
    """Steps may nest. The bars are gone when the outermost ends, so print nothing before that."""
    own = Step(description, total)
    with contextlib.ExitStack() as ending:
        if _is_watched() and not _is_hidden.is_set():
            if not _steps:
                ending.enter_context(_drawing())
            _steps.append(own)
            ending.callback(_steps.remove, own)
        yield own
