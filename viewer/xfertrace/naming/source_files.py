"""Reads the program's source files, and rejects any that has changed since the build or the run."""

import contextlib
import functools
import hashlib
from collections.abc import Mapping
from importlib.util import decode_source
from pathlib import Path

from xfertrace.naming import plain_files
from xfertrace.naming.binary import Binaries, Module
from xfertrace.naming.frame import Frame
from xfertrace.naming.macros import Macros
from xfertrace.naming.python.script import Script
from xfertrace.naming.source.calls import Source
from xfertrace.naming.source.tokens import decoded
from xfertrace.text import printable

_LARGEST = 16 << 20
_LONGEST_LINE = 200


class StaleSourceError(Exception):
    """The message is a sentence for the user."""


class SourceFiles:
    """The ranks of a job share one of these, so that each file is read and parsed only once."""

    def __init__(self, path_map: Mapping[str, str]) -> None:
        self.is_mapped = bool(path_map)
        self._path_map = path_map
        self._read: dict[str, tuple[bytes, int] | None] = {}
        self._lines: dict[str, list[str]] = {}
        self._is_as_compiled: dict[tuple[Module, str], bool] = {}
        macros = Macros(self._read_as_it_is)
        # Each takes a file that `read` has accepted.
        self.source = functools.cache(
            lambda file: Source(file, self._read_as_it_is(file), macros.of(file))
        )
        self.script = functools.cache(lambda file: Script(self._read_as_it_is(file)))

    def read(self, frame: Frame, binaries: Binaries, started: int = 0) -> bytes | None:
        """Returns a frame's source, or None if it is missing. Raises StaleSourceError if it has
        changed. For a Python frame, `started` must be the wall-clock time at which its process
        began."""
        if not frame.file or not (found := self._find(frame.file)):
            return None
        content, modified = found
        if not frame.module:
            is_current: bool | None = modified <= started
        elif not (binary := binaries.get(frame.module)):
            return None
        elif (is_current := self._is_as_compiled.get((frame.module, frame.file))) is None:
            if checksum := binary.checksum(frame.address - 1, frame.file):
                is_current = hashlib.md5(content, usedforsecurity=False).hexdigest() == checksum
            else:
                is_current = modified <= frame.module.modified
            self._is_as_compiled[frame.module, frame.file] = is_current
        if not is_current:
            raise StaleSourceError(
                f"{printable(frame.file)} has changed since the program was built or run, so no "
                "name is taken from it."
            )
        return content

    def _read_as_it_is(self, file: str) -> bytes:
        """Does not check whether the file has changed. An edit to a header can at worst lose a
        name, and never gives a wrong one."""
        found = self._find(file)
        return found[0] if found else b""

    def line_of(self, frame: Frame, binaries: Binaries, started: int) -> str | None:
        if not frame.file or not frame.line or frame.line < 0:
            return None
        with contextlib.suppress(StaleSourceError, LookupError, SyntaxError, UnicodeError):
            if content := self.read(frame, binaries, started):
                if frame.file not in self._lines:
                    # A Python file may declare its encoding, and only Python frames lack a module.
                    decode = decoded if frame.module else decode_source
                    self._lines[frame.file] = decode(content).split("\n")
                line = " ".join(self._lines[frame.file][frame.line - 1].split())
                return printable(line[:_LONGEST_LINE]) or None
        return None

    def paths_tried(self) -> list[Path]:
        return [self._mapped(Path(file)) for file in self._read]

    def _find(self, file: str) -> tuple[bytes, int] | None:
        if file not in self._read:
            self._read[file] = self._load(self._mapped(Path(file)))
        return self._read[file]

    def _mapped(self, path: Path) -> Path:
        for old, new in self._path_map.items():
            if path.is_relative_to(old):
                return Path(new, path.relative_to(old))
        return path

    @staticmethod
    def _load(path: Path) -> tuple[bytes, int] | None:
        try:
            return plain_files.read(path, _LARGEST)
        except OSError:
            return None
