"""Worker processes on this machine, which end with the command and leave no files."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import loky

from xfertrace import imports, interruption, scratch

# Workers whose parent was killed end after this long.
_IDLE_SECONDS = 10
# How long a worker has to remove its unfinished cache entries before it is killed.
_ENDING_SECONDS = 3
# loky's tracker removes the semaphores of a pool that was interrupted, and would warn of that.
_QUIET_TRACKER = "ignore:resource_tracker"


def _prepare_worker(directory: Path) -> None:
    imports.decline_unused()
    # The parent removes this directory, and so also the files of a worker that was killed.
    tempfile.tempdir = str(directory)
    interruption.install_handlers()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, interruption.SIGNALS)


@contextlib.contextmanager
def _starting_processes() -> Iterator[None]:
    """A new process inherits the blocked signals, so none reaches it before it has its handlers."""
    with interruption.postponed():
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, interruption.SIGNALS)
        sys.warnoptions.append(_QUIET_TRACKER)
        try:
            yield
        finally:
            sys.warnoptions.remove(_QUIET_TRACKER)
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


class _Pool(Executor):
    def __init__(self, workers: int, directory: Path) -> None:
        self._others = set(multiprocessing.active_children())
        with _starting_processes():
            self._pool = loky.ProcessPoolExecutor(
                workers, timeout=_IDLE_SECONDS, initializer=_prepare_worker, initargs=[directory]
            )

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        # loky starts its workers when it is first given work.
        with _starting_processes():
            future: Future[Any] = self._pool.submit(function, *arguments, **named)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait)

    def end_workers(self) -> None:
        workers: set[BaseProcess] = set(multiprocessing.active_children()) - self._others
        for worker in workers:
            worker.terminate()
        deadline = time.monotonic() + _ENDING_SECONDS
        for worker in workers:
            worker.join(max(deadline - time.monotonic(), 0))
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, signal.SIGKILL)


@contextlib.contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """After an error, it does not wait for the work that is under way."""
    with scratch.directory() as directory:
        pool = _Pool(workers, directory)
        with interruption.undoing(pool.end_workers):
            yield pool
            pool.shutdown()
