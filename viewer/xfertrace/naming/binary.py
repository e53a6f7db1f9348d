"""The executables and libraries of a traced process, and look-ups in their symbols and DWARF."""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xfertrace import native
from xfertrace.naming import plain_files
from xfertrace.naming.declarations import Declaration, DeclarationList, Declarations
from xfertrace.naming.symbols import plain_name
from xfertrace.naming.types import Member, Type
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
    column: int = 0


@dataclass(frozen=True)
class Located:
    """A variable at a place where the recorder found a pointer."""

    name: str
    type: Type
    # Where the place is in the variable, or None if it holds the variable's address.
    offset: int | None
    is_parameter: bool
    # The index in `Binary.frames` of the frame that declares it, or -1 for a static variable.
    level: int
    file: str
    line: int
    # The function in which a static variable is declared, if it is in one.
    function: str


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
        self._types: dict[int, Type] = {}
        self._located: dict[object, list[Located]] = {}
        self._is_folded: dict[int, bool] = {}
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

        def add(kind: int, name: bytes, file: bytes, line: int, *typed: Any) -> None:
            place = native.Declared(kind), printable(name), _path(file), line
            found.append(Declaration(*place, self.type(typed[0]), *typed[1:]))

        callback = native.DeclarationCallback(add)
        self._library.xft_binary_declarations_in(self._handle, number, callback)
        return DeclarationList(found)

    def frames(self, address: int) -> list[SourceFrame]:
        """Returns a frame for each inlined call at the address, innermost first, and then one for
        the function that contains them."""
        frames = []

        def add(function: bytes, file: bytes, line: int, column: int) -> None:
            place = _path(file) or None, line or None, max(column, 0)
            frames.append(SourceFrame(printable(function) or None, *place))

        self._library.xft_binary_frames(self._handle, address, native.FrameCallback(add))
        return frames

    def variables_at(
        self, place: native.Place, offset: int, address: int, depths: Mapping[int, int]
    ) -> list[Located]:
        """`address` is in the call of the place's frame, and `depths` has that frame's anchors."""
        key = (place, offset, address, *depths.items())
        if key not in self._located:
            found = self._located[key] = []

            def add(name: bytes, kind: int, at: int, *origin: Any) -> None:
                is_parameter, level, file, line, function = origin
                held = printable(name), self.type(kind), None if at < 0 else at, is_parameter
                found.append(Located(*held, level, _path(file), line, printable(function)))

            anchors = native.Depths(*(depths.get(number, 0) for number in range(native.REGISTERS)))
            sighted = native.SightedPlace(place, offset, address, anchors)
            callback = native.HolderCallback(add)
            self._library.xft_binary_holders(self._handle, ctypes.byref(sighted), callback)
        return self._located[key]

    def is_in_sight(self, address: int, level: int, variable: str) -> bool:
        """Whether a local of `frames(address)[level]` was in a place that the recorder searches."""
        name = variable.encode()
        return bool(self._library.xft_binary_is_in_sight(self._handle, address, level, name))

    def type(self, number: int) -> Type:
        if number not in self._types:
            found = self._types[number] = Type(self.type)

            def describe(kind: int, name: bytes, file: bytes, *rest: Any) -> None:
                found.kind, found.name, found.file = (
                    native.TypeKind(kind),
                    printable(name),
                    _path(file),
                )
                found.size, found.target_id, found.declares_subscript, found.declares_arrow = rest

            def add(name: bytes, *rest: Any) -> None:
                found.members.append(Member(printable(name), *rest))

            if number:
                callbacks = native.TypeCallback(describe), native.MemberCallback(add)
                self._library.xft_binary_type(self._handle, number, *callbacks)
        return self._types[number]

    def has_types(self, address: int) -> bool:
        return bool(self._library.xft_binary_has_types(self._handle, address))

    def is_folded(self, address: int) -> bool:
        """Whether several functions share this code, so that the DWARF may be another one's."""
        if address not in self._is_folded:
            names: list[bytes] = []
            self._library.xft_binary_symbols(
                self._handle, address, native.SymbolCallback(names.append)
            )
            # A constructor's variants and a template's instances all have the same source.
            sources = {plain_name(printable(name)).partition(".")[0] for name in names}
            is_described_twice = self._library.xft_binary_is_folded(self._handle, address)
            self._is_folded[address] = len(sources) > 1 or is_described_twice
        return self._is_folded[address]

    @functools.cached_property
    def file_of_main(self) -> str | None:
        address = self._library.xft_binary_address_of(self._handle, b"main")
        return self.frames(address)[-1].file if address else None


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
