"""A cache on disk of what earlier commands computed. Losing any of it only costs time.

An entry is a directory, named by a digest of the traces' bytes, the options and this build of
xfertrace. Its manifest has a checksum of each of its files, to detect damage. It also has the size
and times of other files that the result depends on, such as sources, to detect changes.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from xfertrace import interruption, native, scratch
from xfertrace.trace.jobs import TraceFile

MOST_BYTES = 4 << 30
# Counting each entry as at least this bounds their number.
_LEAST_BYTES = 256 << 10
_LARGE_BYTES = 16 << 20
_SECONDS_BETWEEN_PRUNINGS = 60
_MANIFEST, _DATA, _PRUNED = "manifest.json", "data", ".pruned"
# XFERTRACE_CACHE may name a directory that holds other files. Only names of this form are deleted.
_OURS = re.compile(r"[0-9a-f]{64}(\.draft-\w+)?")


def _root() -> Path | None:
    if chosen := os.environ.get("XFERTRACE_CACHE"):
        return None if chosen == "off" else Path(chosen)
    for base in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):  # noqa: PTH111
        if Path(base).is_absolute():
            return Path(base, "xfertrace")
    return None


def _state(path: str) -> list[int] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@functools.cache
def _build() -> list[object]:
    """Identifies this build by the state of its files, as a version number would not change when a
    checkout is edited."""
    directories = sys.modules["xfertrace"].__path__
    files = (path for directory in directories for path in Path(directory).rglob("*"))
    names = sorted(str(path) for path in files if path.suffix in (".py", ".sql", ".so"))
    return [(name, _state(name)) for name in names]


@contextlib.contextmanager
def _locked(directory: Path, how: int) -> Iterator[None]:
    """Readers share the lock, so that nothing is deleted while in use."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(descriptor).st_uid != os.geteuid():
            raise PermissionError(f"{directory} is another user's")
        try:
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            pass  # Some network file systems have no locks.
        yield
    finally:
        os.close(descriptor)


def _remove(directory: Path) -> None:
    with contextlib.suppress(OSError), _locked(directory, fcntl.LOCK_EX), interruption.postponed():
        shutil.rmtree(directory)


def _size(directory: Path) -> int:
    return max(sum(file.stat().st_size for file in directory.iterdir()), _LEAST_BYTES)


def _prune(root: Path, added_bytes: int) -> None:
    """Deletes the least recently used entries until the cache fits its limit. A job adds an entry
    for each rank, so after a small addition this runs at most once a minute."""
    mark, now = root / _PRUNED, time.time()
    is_recent = mark.exists() and 0 <= now - mark.stat().st_mtime < _SECONDS_BETWEEN_PRUNINGS
    if is_recent and added_bytes < _LARGE_BYTES:
        return
    mark.touch()
    entries = []
    for path in root.iterdir():
        if _OURS.fullmatch(path.name):
            with contextlib.suppress(OSError):
                entries.append((path.stat().st_mtime, _size(path), path))
    total = 0
    for used, size, path in sorted(entries, reverse=True):
        total += size
        is_abandoned = path.suffix and now - used > 3600
        if total > MOST_BYTES or is_abandoned:
            _remove(path)


class Entry:
    """One cached result.

    `options` is whatever the result depends on besides the traces' bytes, such as their snapshots,
    or their paths if the result names them. Different options must have different reprs.
    """

    def __init__(self, kind: str, traces: Iterable[TraceFile], options: object = None) -> None:
        self._path: Path | None = None
        if root := _root():
            with contextlib.suppress(OSError):
                key = repr((kind, [trace.checksum for trace in traces], options, _build()))
                self._path = root / hashlib.sha256(key.encode(errors="replace")).hexdigest()

    def load(self) -> bytes | None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            return (self._open(held) / _DATA).read_bytes()
        return None

    def store(self, data: bytes, depends_on: Iterable[Path] = ()) -> None:
        """Stores `data`, which stays valid until a file of `depends_on` changes, appears or is
        removed."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            self._make(held, lambda draft: (draft / _DATA).write_bytes(data), depends_on)

    @contextlib.contextmanager
    def files(self, fill: Callable[[Path], object]) -> Iterator[Path]:
        """Yields the entry's directory, after calling `fill` to write its files if it is not cached
        yet. If the cache cannot be used, a temporary directory is filled instead."""
        with contextlib.ExitStack() as held:
            try:
                try:
                    directory = self._open(held)
                except OSError:
                    directory = self._make(held, fill, ())
            except OSError:
                held.close()
                directory = held.enter_context(scratch.directory())
                fill(directory)
            yield directory

    def _place(self) -> Path:
        if not self._path:
            raise FileNotFoundError("there is no cache")
        return self._path

    def _open(self, held: contextlib.ExitStack) -> Path:
        path = self._place()
        with contextlib.ExitStack() as lock:
            lock.enter_context(_locked(path, fcntl.LOCK_SH))
            try:
                manifest = json.loads((path / _MANIFEST).read_bytes())
                states = {name: _state(name) for name in manifest["depends_on"]}
                is_valid = states == manifest["depends_on"] and manifest["files"] == {
                    file.name: native.digest_of(file)
                    for file in path.iterdir()
                    if file.name != _MANIFEST
                }
            except (ValueError, LookupError, TypeError, RecursionError):
                is_valid = False
            if not is_valid:
                raise FileNotFoundError(f"{path} is stale or damaged")
            with contextlib.suppress(OSError):
                os.utime(path)
            held.push(lock.pop_all())
        return path

    def _make(
        self, held: contextlib.ExitStack, fill: Callable[[Path], object], depends_on: Iterable[Path]
    ) -> Path:
        path = self._place()
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        draft = held.enter_context(scratch.directory(path.parent, f"{path.name}.draft-"))
        held.enter_context(_locked(draft, fcntl.LOCK_SH))
        fill(draft)
        if (size := _size(draft)) > MOST_BYTES:
            return draft
        manifest = {
            "files": {file.name: native.digest_of(file) for file in draft.iterdir()},
            "depends_on": {str(file.absolute()): _state(str(file)) for file in depends_on},
        }
        (draft / _MANIFEST).write_text(json.dumps(manifest))
        _prune(path.parent, size)
        _remove(path)
        try:
            with interruption.postponed():
                return draft.rename(path)
        except OSError:
            return draft  # Another command is using the same entry.
