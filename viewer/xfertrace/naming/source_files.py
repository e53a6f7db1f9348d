"""Reads the program's source files, and judges whether each is what was built or run."""

import contextlib
import functools
import hashlib
from collections.abc import Mapping
from importlib.util import decode_source
from pathlib import Path

from xfertrace.naming import plain_files
from xfertrace.naming.binary import Binaries, Binary, Module
from xfertrace.naming.declarations import DeclarationList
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
        self._matches: dict[tuple[Module, str], bool | None] = {}
        self._agrees: dict[tuple[str, DeclarationList], bool] = {}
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
            is_current = modified <= started
        elif not (binary := binaries.get(frame.module)):
            return None
        elif (matches := self._matches_checksum(frame, binary)) is not None:
            is_current = matches
        else:
            # A copy or a checkout makes a file newer without changing it.
            is_current = modified <= frame.module.modified or self._has_variables(frame, binary)
        if not is_current:
            raise StaleSourceError(
                f"{printable(frame.file)} has changed since the program was built or run, so no "
                "name is taken from it."
            )
        return content

    def doubt_about(self, frame: Frame, binaries: Binaries) -> str | None:
        """For a compiled frame's source that `read` has accepted: why it may still not be what the
        compiler saw. A name from it then needs to be confirmed."""
        assert frame.module
        assert frame.file
        source, binary = self.source(frame.file), binaries.get(frame.module)
        if source.renumbers_lines:
            reason = "has a #line directive"
        elif not binary or self._matches_checksum(frame, binary):
            return None
        elif any(
            self._modified(file) > frame.module.modified
            for file in {frame.file, *source.macro_files}
        ):
            reason = "is newer than the program"
        elif not self._has_variables(frame, binary):
            reason = "does not match the program's debug information"
        else:
            return None
        return f"{printable(frame.file)} {reason}, so only confirmed names are taken from it."

    def _modified(self, file: str) -> int:
        found = self._find(file)
        return found[1] if found else 0

    def _matches_checksum(self, frame: Frame, binary: Binary) -> bool | None:
        """None if the compiler recorded none."""
        assert frame.module
        assert frame.file
        key = frame.module, frame.file
        if key not in self._matches:
            recorded = binary.checksum(frame.address - 1, frame.file)
            own = hashlib.md5(self._read_as_it_is(frame.file), usedforsecurity=False)
            self._matches[key] = own.hexdigest() == recorded if recorded else None
        return self._matches[key]

    def _has_variables(self, frame: Frame, binary: Binary) -> bool:
        """Whether the frame has code on its line, and its variables are on the lines that the DWARF
        gives. Nearly every edit moves or renames some."""
        assert frame.file
        source = self.source(frame.file)
        lists = binary.declarations(frame.address - 1, frame.level).own_lists
        for own in lists:
            if (frame.file, own) not in self._agrees:
                variables = (d for d in own.declarations if d.file == frame.file and d.is_written)
                self._agrees[frame.file, own] = all(
                    source.has_name(d.name, d.line) for d in variables
                )
        has_code = source.statements_at(frame.line or 0) or source.directive_at(frame.line or 0)
        return bool(has_code) and all(self._agrees[frame.file, own] for own in lists)

    def _read_as_it_is(self, file: str) -> bytes:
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
        return [self.mapped(Path(file)) for file in self._read]

    def _find(self, file: str) -> tuple[bytes, int] | None:
        if file not in self._read:
            self._read[file] = self._load(self.mapped(Path(file)))
        return self._read[file]

    def mapped(self, path: Path) -> Path:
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
