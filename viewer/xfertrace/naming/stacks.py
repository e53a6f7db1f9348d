"""Recorded stacks as functions, files and lines."""

import dataclasses
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from xfertrace.naming.binary import Binaries, Module, SourceFrame
from xfertrace.naming.python.positions import Position, position_of
from xfertrace.naming.side_file import SideFile
from xfertrace.naming.tail_calls import missing_frames
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row

# The process, and the stack's id in it.
StackId = tuple[int, int]

_INTERPRETER = re.compile(r"(lib)?python\d")


@dataclass(frozen=True)
class Frame:
    module: Module | None
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None
    # Which recorded frame it is in (None for a tail call), and how many inlined calls lie in it.
    index: int | None = None
    level: int = 0
    # Of a Python frame, which has no module.
    position: Position | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the copies that a compiler makes of one line."""
        if self.file and self.line:
            return self.function, self.file, self.line
        return self.module, self.address

    @property
    def where(self) -> str:
        if self.file and self.line:
            return f"{printable(PurePosixPath(self.file).name)}:{self.line}"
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


def _python_frame(code: Row | None, instruction: int) -> Frame | None:
    position = code and position_of(
        instruction, code["line_table"], code["first_line"], code["minor_version"]
    )
    if not code or not position:
        return None
    file = os.fsdecode(os.path.normpath(code["file"]))
    return Frame(
        None, instruction, printable(code["function"]), file, position.line, position=position
    )


def _insert_python(frames: list[Frame], python: list[Frame]) -> None:
    """After the extension modules that the script called, and before whatever embeds Python."""
    inside = (i for i, f in enumerate(frames) if f.module and _INTERPRETER.match(f.module.name))
    index = next(inside, len(frames))
    frames[index:index] = python


class Stacks:
    def __init__(self, database: Database) -> None:
        self.binaries = Binaries()
        self.side_files = [SideFile(process.file.path) for process in database.processes]
        self.modules = {
            (row["process"], row["id"]): Module.from_row(row)
            for row in database.rows("SELECT * FROM raw.modules")
        }
        rows = database.rows("SELECT * FROM raw.stacks")
        self._recorded = {
            (row["process"], row["id"]): list(zip(row["modules"], row["addresses"], strict=False))
            for row in rows
        }
        self._inlined: dict[tuple[int, int, int], list[Frame]] = {}
        self._jumps: dict[tuple[int, int, int, str | None], list[int]] = {}
        # Every stack, and not only those of this report, as the binaries may soon be gone.
        self._frames = {stack: self._walk(stack) for stack in self._recorded}
        code = {(c["process"], c["id"]): c for c in database.rows("FROM raw.python_code")}
        for row in rows:
            calls = zip(row["python_code"], row["python_instructions"], strict=False)
            python = [_python_frame(code.get((row["process"], c)), at) for c, at in calls]
            _insert_python(self._frames[row["process"], row["id"]], list(filter(None, python)))

    def calls(self, stack: StackId) -> list[tuple[Module | None, int]]:
        """The module and an address within the call instruction, for each recorded frame."""
        return [
            (self.modules.get((stack[0], module)), address - 1)
            for module, address in self._recorded.get(stack, [])
        ]

    def frames(self, stack: StackId) -> list[Frame]:
        """Innermost first, inlined calls included. Empty if the stack's definition was lost."""
        return self._frames.get(stack, [])

    def all_frames(self) -> Iterable[Frame]:
        return (frame for inlined in self._inlined.values() for frame in inlined)

    def _walk(self, stack: StackId) -> list[Frame]:
        frames: list[Frame] = []
        for index, (module, address) in enumerate(self._recorded[stack]):
            inner = (frames[-1].function or "?").rpartition("::")[2] if frames else None
            key = (stack[0], module, address, inner)
            if key not in self._jumps:
                self._jumps[key] = self._find_jumps(*key)
            for jump in self._jumps[key]:
                frames += self._at(stack[0], module, jump)
            frames += [
                dataclasses.replace(f, index=index) for f in self._at(stack[0], module, address)
            ]
        return frames

    def _at(self, process: int, module: int, address: int) -> list[Frame]:
        key = (process, module, address)
        if key not in self._inlined:
            self._inlined[key] = self._resolve(*key)
        return self._inlined[key]

    def _find_jumps(
        self, process: int, module_id: int, address: int, inner: str | None
    ) -> list[int]:
        module, side_file = self.modules.get((process, module_id)), self.side_files[process]
        if not module:
            return []
        if side_file.had_frames(module, address):
            return side_file.tail_calls(module, address, inner)
        binary = self.binaries.get(module)
        if jumps := missing_frames(binary, address, inner) if binary else []:
            side_file.add_tail_calls(module, address, inner, jumps)
        return jumps

    def _resolve(self, process: int, module_id: int, address: int) -> list[Frame]:
        module = self.modules.get((process, module_id))
        side_file = self.side_files[process]
        found = side_file.frames(module, address) if module else None
        if module and found is None and (binary := self.binaries.get(module)):
            # A return address belongs to the line after the call.
            found = binary.frames(address - 1)
            side_file.add_frames(module, address, found)
        return [
            Frame(
                module, address, f.function and plain_name(f.function), f.file, f.line, None, level
            )
            for level, f in enumerate(found or [SourceFrame()])
        ]

    def warnings(self) -> Iterable[str]:
        for side_file in self.side_files:
            if side_file.problem:
                yield f"{printable(side_file.path)} {side_file.problem}, and was not used."
