"""Recorded stacks as functions, files and lines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from xfertrace.naming.binary import Binaries, Module, SourceFrame
from xfertrace.naming.side_file import SideFile
from xfertrace.text import printable
from xfertrace.trace.database import Database

# The process, and the stack's id in it.
StackId = tuple[int, int]


@dataclass(frozen=True)
class Frame:
    module: Module | None
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the copies that a compiler makes of one line."""
        if self.file and self.line:
            return self.function, self.file, self.line
        return self.module, self.address

    @property
    def where(self) -> str:
        if self.file and self.line:
            return f"{PurePosixPath(self.file).name}:{self.line}"
        return f"{self.module.name + '+' if self.module else ''}{self.address:#x}"

    def __str__(self) -> str:
        return f"{self.function} ({self.where})" if self.function else self.where


def plain_name(function: str) -> str:
    """Drop a C++ name's return type, template arguments and parameters."""
    name = re.sub(r" \[clone .*|\[abi:\w+\]|\(anonymous namespace\)::", "", function)
    operator = re.search(r"\boperator(\(\)|\[\]|[^\w\s(]+| \w+)", name)
    name = name.replace(operator[0], "\0") if operator else name
    dropped = 1
    while dropped:
        name, dropped = re.subn(r"<[^<>]*>|\([^()]*\)( const)?", "", name)
    name = name.strip().rpartition(" ")[2]
    return (name.replace("\0", operator[0]) if operator else name) or function


class Stacks:
    def __init__(self, database: Database) -> None:
        self.binaries = Binaries()
        self._side_files = [SideFile(process.file.path) for process in database.processes]
        self.modules = {
            (row["process"], row["id"]): Module.from_row(row)
            for row in database.rows("SELECT * FROM raw.modules")
        }
        self._recorded = {
            (row["process"], row["id"]): list(zip(row["modules"], row["addresses"], strict=False))
            for row in database.rows("SELECT * FROM raw.stacks")
        }
        self._frames: dict[tuple[int, int, int], list[Frame]] = {}
        # Every stack, and not only those of this report, as the binaries may soon be gone.
        for stack in self._recorded:
            self.frames(stack)
        for side_file in self._side_files:
            side_file.save()

    def calls(self, stack: StackId) -> list[tuple[Module | None, int]]:
        """The module and an address within the call instruction, for each recorded frame."""
        return [
            (self.modules.get((stack[0], module)), address - 1)
            for module, address in self._recorded.get(stack, [])
        ]

    def frames(self, stack: StackId) -> list[Frame]:
        """Innermost first, inlined calls included. Empty if the stack's definition was lost."""
        frames = []
        for module, address in self._recorded.get(stack, []):
            key = (stack[0], module, address)
            if key not in self._frames:
                self._frames[key] = self._resolve(*key)
            frames += self._frames[key]
        return frames

    def _resolve(self, process: int, module_id: int, address: int) -> list[Frame]:
        module = self.modules.get((process, module_id))
        side_file = self._side_files[process]
        found = side_file.frames(module, address) if module else None
        if module and found is None and (binary := self.binaries.get(module)):
            # A return address belongs to the line after the call.
            found = binary.frames(address - 1)
            side_file.add_frames(module, address, found)
        return [
            Frame(module, address, f.function and plain_name(f.function), f.file, f.line)
            for f in found or [SourceFrame()]
        ]

    def warnings(self) -> Iterable[str]:
        for module, problem in self.binaries.stale.items():
            yield f"{printable(module.path)} {problem}, so places in it are shown as addresses."
        for side_file in self._side_files:
            if side_file.problem:
                yield f"{printable(side_file.path)} {side_file.problem}, and was not used."
