"""The executables and libraries of a traced process, and look-ups in their symbols and DWARF."""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from xfertrace import native
from xfertrace.naming import plain_files
from xfertrace.naming.declarations import Declaration, DeclarationList, Declarations
from xfertrace.text import printable
from xfertrace.trace.database import Row


def module_name(path: bytes) -> str:
    return printable(path.rpartition(b"/")[2])


@dataclass(frozen=True)
class Module:
    """An executable or library. The same build at the same path compares equal across processes."""

    path: bytes
    build_id: str
    is_program: bool
    # The file's size and modification time, if it has no build id.
    stamp: tuple[int, int] | None = None
    modified: int = field(default=0, compare=False)

    @classmethod
    def from_row(cls, row: Row) -> "Module":
        stamp = None if row["build_id"] else (row["file_size"], row["modified"])
        return cls(row["path"], row["build_id"].hex(), row["is_program"], stamp, row["modified"])

    @functools.cached_property
    def name(self) -> str:
        return module_name(self.path)


@dataclass(frozen=True)
class SourceFrame:
    function: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Holder:
    """A variable or member, such as `grid.rho`, that held the copied pointer at the time of the
    call."""

    expression: str
    is_parameter: bool
    # The index in `Binary.frames` of the frame that declares it, or -1 for a static variable.
    level: int
    file: str
    line: int
    # The function in which a static variable is declared, if it is in one.
    function: str = ""


class StaleBinaryError(Exception):
    """The file that ran is gone or has changed. The message is worded to follow the file's name."""


def _path(file: bytes) -> str:
    return os.fsdecode(os.path.normpath(file)) if file else ""


def _debug_files(module: Module, link: bytes | None) -> Iterator[bytes]:
    """Yields the paths at which GDB would look for the module's separate debug file."""
    system, directory = b"/usr/lib/debug", module.path.rpartition(b"/")[0]
    yield system + f"/.build-id/{module.build_id[:2]}/{module.build_id[2:]}.debug".encode()
    if link:
        for place in (directory, directory + b"/.debug", system + directory):
            yield place + b"/" + link


class Binary:
    def __init__(self, module: Module) -> None:
        self._library = native.library()
        self._lists: dict[int, DeclarationList] = {}
        self._code = self._handle = self._open(module.path)
        if not self._handle:
            raise StaleBinaryError("cannot be read")
        status = Path(os.fsdecode(module.path)).stat()
        stamp = module.stamp and (status.st_size, status.st_mtime_ns)
        if self._build_id(self._handle) != module.build_id or stamp != module.stamp:
            raise StaleBinaryError("has changed since the run")
        if module.build_id and not self._library.xft_binary_has_dwarf(self._handle):
            link = self._library.xft_binary_debug_link(self._handle)
            opened = filter(None, map(self._open, _debug_files(module, link)))
            matching = (file for file in opened if self._build_id(file) == module.build_id)
            self._handle = next(matching, self._handle)

    def _open(self, path: bytes) -> int | None:
        try:
            plain_files.status_of(Path(os.fsdecode(path)))
        except OSError:
            return None
        handle: int | None = self._library.xft_binary_open(path)
        weakref.finalize(self, self._library.xft_binary_close, handle)
        return handle

    def _build_id(self, handle: int) -> str:
        return str(self._library.xft_binary_build_id(handle).decode())

    def symbol(self, address: int) -> str:
        return printable(self._library.xft_binary_symbol(self._handle, address))

    def checksum(self, address: int, file: str) -> str | None:
        """Returns the MD5 of source `file` from the compilation unit that covers `address`, or None
        if the compiler recorded none."""
        found = self._library.xft_binary_checksum(self._handle, address, os.fsencode(file))
        return str(found.decode()) or None

    def tail_calls_behind(self, address: int) -> list[tuple[int, str]]:
        """Takes a return address, and lists the tail calls in the function that was called there,
        each as its address and its callee's name."""
        found = []
        add = native.TailCallback(lambda site, callee: found.append((site, printable(callee))))
        self._library.xft_binary_tail_calls(self._code, self._handle, address, add)
        return found

    def declarations(self, address: int, level: int) -> Declarations:
        """Returns the declarations that are visible from `frames(address)[level]`."""
        numbers: list[int] = []
        add = native.ListCallback(numbers.append)
        self._library.xft_binary_declaration_lists(self._handle, address, level, add)
        for number in numbers:
            if number not in self._lists:
                self._lists[number] = self._read_list(number)
        return Declarations([self._lists[number] for number in numbers])

    def _read_list(self, number: int) -> DeclarationList:
        found = []

        def add(kind: int, name: bytes, file: bytes, line: int, is_number: bool) -> None:
            declared = native.Declared(kind)
            found.append(Declaration(declared, printable(name), _path(file), line, is_number))

        callback = native.DeclarationCallback(add)
        self._library.xft_binary_declarations_in(self._handle, number, callback)
        return DeclarationList(found)

    def frames(self, address: int) -> list[SourceFrame]:
        """Returns a frame for each inlined call at the address, innermost first, and then one for
        the function that contains them."""
        frames = []

        def add(function: bytes, file: bytes, line: int) -> None:
            frames.append(
                SourceFrame(printable(function) or None, _path(file) or None, line or None)
            )

        self._library.xft_binary_frames(self._handle, address, native.FrameCallback(add))
        return frames

    def holders(self, place: native.SightedPlace) -> list[Holder]:
        holders = []

        def add(
            text: bytes, is_parameter: bool, level: int, file: bytes, line: int, function: bytes
        ) -> None:
            holders.append(
                Holder(printable(text), is_parameter, level, _path(file), line, printable(function))
            )

        self._library.xft_binary_holders(
            self._handle, ctypes.byref(place), native.HolderCallback(add)
        )
        return holders


Opener = Callable[[Module], Binary]


class Binaries:
    """Opens each module's file once, and remembers those that could not be used."""

    def __init__(self, opener: Opener = Binary) -> None:
        self._opener = opener
        self._opened: dict[Module, Binary | None] = {}
        self.stale: dict[Module, str] = {}

    def get(self, module: Module) -> Binary | None:
        if module not in self._opened:
            try:
                self._opened[module] = self._opener(module)
            except StaleBinaryError as error:
                self._opened[module] = None
                self.stale[module] = str(error)
        return self._opened[module]
