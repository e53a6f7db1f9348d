"""Temporary files and directories, which are removed however the command ends."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from xfertrace import interruption, supervisor

# Another thread may still be adding files to a directory that is being removed.
_ATTEMPTS = 5

_reserved: set[Path] = set()


def _remove_if_empty(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
    # Unlike rmtree, this needs no descriptor, and those may have run out.
    _remove_if_empty(path)
    for _ in range(_ATTEMPTS):
        if os.path.lexists(path):
            shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def reserved(parent: Path, prefix: str) -> Iterator[Path]:
    """Yields an unused path, and removes whatever is there when the block ends, so rename a file to
    keep it. Create the file in an `interruption.postponed` block, so that a signal's clean-up
    cannot run just before it appears."""
    path = parent / f"{prefix}{os.urandom(8).hex()}"
    # The supervisor's list only grows, and it removes a directory with all that is in it.
    if parent not in _reserved:
        supervisor.note_scratch(path)
    _reserved.add(path)
    try:
        with interruption.undoing(functools.partial(_remove, path)):
            yield path
    finally:
        _reserved.remove(path)


@contextlib.contextmanager
def parents_of(path: Path) -> Iterator[None]:
    """Creates the missing parent directories of `path`, and later removes any that are
    still empty."""
    with contextlib.ExitStack() as made:
        with interruption.postponed():
            for missing in reversed([parent for parent in path.parents if not parent.exists()]):
                missing.mkdir()
                supervisor.note_scratch(missing, if_empty=True)
                remove = functools.partial(_remove_if_empty, missing)
                made.enter_context(interruption.undoing(remove))
        yield


def default_parent() -> Path:
    # The first call of gettempdir writes a test file, which an interruption would leave behind.
    with interruption.postponed():
        return Path(tempfile.gettempdir())


@contextlib.contextmanager
def directory(parent: Path | None = None, prefix: str = "xfertrace-") -> Iterator[Path]:
    """An empty directory that only this user can enter, by default in TMPDIR."""
    with reserved(parent or default_parent(), prefix) as path:
        with interruption.postponed():
            path.mkdir(0o700)
        yield path


@contextlib.contextmanager
def gathered() -> Iterator[None]:
    """Puts the block's temporary files in one directory, for a command that makes them without
    end."""
    with directory() as path:
        usual, tempfile.tempdir = tempfile.tempdir, str(path)
        try:
            yield
        finally:
            tempfile.tempdir = usual
