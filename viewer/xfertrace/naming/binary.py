"""A module of a traced process, and what its file says of an address."""

import ctypes
import os
import weakref
from dataclasses import dataclass
from pathlib import Path

from xfertrace import native
from xfertrace.text import printable
from xfertrace.trace.database import Row


@dataclass(frozen=True)
class Module:
    """Equal for the same build of the same file, in any process."""

    path: bytes
    build_id: str
    file_size: int
    modified: int
    is_program: bool

    @classmethod
    def from_row(cls, row: Row) -> "Module":
        build_id = row["build_id"].hex()
        size, modified = (0, 0) if build_id else (row["file_size"], row["modified"])
        return cls(row["path"], build_id, size, modified, row["is_program"])

    @property
    def name(self) -> str:
        return printable(self.path.rpartition(b"/")[2])


@dataclass(frozen=True)
class SourceFrame:
    function: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Holder:
    """An expression whose value was the pointer."""

    expression: str
    is_parameter: bool


class StaleBinaryError(Exception):
    """The file that ran is gone. The message completes a sentence that starts with its name."""


class Binary:
    def __init__(self, module: Module) -> None:
        self._library = native.library()
        path = Path(os.fsdecode(module.path))
        # A trace may name anything, and opening a device can have effects.
        self._handle = self._library.xft_binary_open(module.path) if os.path.isfile(path) else None  # noqa: PTH113
        if not self._handle:
            raise StaleBinaryError("cannot be read")
        weakref.finalize(self, self._library.xft_binary_close, self._handle)
        if module.build_id:
            is_same = self._library.xft_binary_build_id(self._handle).decode() == module.build_id
        else:
            status = path.stat()
            is_same = (status.st_size, status.st_mtime_ns) == (module.file_size, module.modified)
        if not is_same:
            raise StaleBinaryError("has changed since the run")

    def frames(self, address: int) -> list[SourceFrame]:
        """One for each inlined call at the address and one for its function, innermost first."""
        frames = []

        def add(function: bytes, file: bytes, line: int) -> None:
            path = printable(os.path.normpath(file)) if file else None
            frames.append(SourceFrame(printable(function) or None, path, line or None))

        self._library.xft_binary_frames(self._handle, address, native.FrameCallback(add))
        return frames

    def holders(self, place: native.SightedPlace) -> list[Holder]:
        holders = []

        def add(expression: bytes, is_parameter: bool) -> None:
            holders.append(Holder(printable(expression), is_parameter))

        self._library.xft_binary_holders(
            self._handle, ctypes.byref(place), native.HolderCallback(add)
        )
        return holders


class Binaries:
    """Opens each module's file once, and remembers those that could not be used."""

    def __init__(self) -> None:
        self._opened: dict[Module, Binary | None] = {}
        self.stale: dict[Module, str] = {}

    def get(self, module: Module) -> Binary | None:
        if module not in self._opened:
            try:
                self._opened[module] = Binary(module)
            except StaleBinaryError as error:
                self._opened[module] = None
                self.stale[module] = str(error)
        return self._opened[module]
