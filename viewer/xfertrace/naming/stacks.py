"""Recorded stacks as functions, files and lines."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from xfertrace.naming.binary import Binaries, Binary, Module, Opener, SourceFrame
from xfertrace.naming.definitions import Definitions, Key
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.places import is_users, user_path
from xfertrace.naming.python.positions import position_of
from xfertrace.naming.side_file import SideFile
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.tail_calls import missing_frames
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row

_INTERPRETER = re.compile(r"(lib)?python\d")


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
    """Inserts the Python frames at the interpreter's innermost native frame. That puts them outside
    the extension modules that the script called, and inside any program that embeds Python."""
    inside = (i for i, f in enumerate(frames) if f.module and _INTERPRETER.match(f.module.name))
    index = next(inside, len(frames))
    frames[index:index] = python


class Stacks:
    """The symbolised stacks of a set of processes. `side_files` and `start_times` have one entry
    for each process, and the times are on the wall clock."""

    def __init__(
        self,
        definitions: Definitions,
        side_files: Sequence[SideFile],
        start_times: Sequence[int],
        source_map: Mapping[str, str],
        opener: Opener = Binary,
    ) -> None:
        self.definitions = definitions
        self.side_files = side_files
        self.start_times = start_times
        self.binaries = Binaries(opener)
        self.files = SourceFiles(source_map, self.binaries)
        self.modules = definitions.modules
        # Each file and line of compiled code that a stack passes through.
        self.lines_run: set[tuple[str | None, int | None]] = set()
        self._frames: dict[Key, list[Frame]] = {}
        self._inlined: dict[tuple[int, int, int], list[Frame]] = {}
        self._jumps: dict[tuple[int, int, int, str | None], list[int]] = {}
        self._paths: dict[Key, list[Frame]] = {}
        # Most frames occur in many stacks, so these caches let stacks share the objects.
        self._steps: dict[tuple[int, int, int, str | None, int], tuple[list[Frame], str]] = {}
        self._python: dict[tuple[int, int, int], Frame | None] = {}
        self.resolve_new()

    @classmethod
    def of(
        cls, database: Database, source_map: Mapping[str, str], opener: Opener = Binary
    ) -> "Stacks":
        files = [process.file for process in database.processes]
        side_files = [SideFile(file) for file in files]
        start_times = [file.wall_time for file in files]
        return cls(Definitions.of(database), side_files, start_times, source_map, opener)

    def resolve_new(self) -> None:
        """Symbolises the stacks that were added since the last call. This includes those that the
        current report does not use, so that the side file has them before the binaries are rebuilt.
        """
        newest_first = reversed(self.definitions.stacks)
        new = list(itertools.takewhile(lambda stack: stack not in self._frames, newest_first))
        for stack in reversed(new):
            row = self.definitions.stacks[stack]
            self._frames[stack] = self._walk(stack)
            calls = zip(row["python_code"], row["python_instructions"], strict=False)
            if python := [frame for call in calls if (frame := self._in_python(stack[0], *call))]:
                _insert_python(self._frames[stack], python)

    def _recorded(self, stack: Key) -> Iterable[tuple[int, int]]:
        """The module's id and the return address of each native frame."""
        row = self.definitions.stacks.get(stack)
        return zip(row["modules"], row["addresses"], strict=False) if row else ()

    def calls(self, stack: Key) -> list[tuple[Module | None, int]]:
        """The module and an address within the call instruction, for each recorded frame."""
        return [
            (self.modules.get((stack[0], module)), address - 1)
            for module, address in self._recorded(stack)
        ]

    def frames(self, stack: Key) -> list[Frame]:
        """Innermost first, inlined calls included. Empty if the stack's definition was lost."""
        return self._frames.get(stack, [])

    def user_path(self, stack: Key) -> list[Frame]:
        """Returns the user's call site and its callers. The list is cached, so do not change it."""
        if stack not in self._frames:
            return []
        if stack not in self._paths:
            self._paths[stack] = user_path(self._frames[stack])
        return self._paths[stack]

    def _in_python(self, process: int, code: int, instruction: int) -> Frame | None:
        key = (process, code, instruction)
        if key not in self._python:
            frame = _python_frame(self.definitions.python_code.get((process, code)), instruction)
            self._python[key] = frame and self._with_text(process, frame)
        return self._python[key]

    def _with_text(self, process: int, frame: Frame) -> Frame:
        if not frame.file or not frame.line or not is_users(frame):
            return frame
        side_file = self.side_files[process]
        text = side_file.source_line(frame)
        if text is None and (text := self.files.line_of(frame, self.start_times[process])):
            side_file.add_source_line(frame, text)
        return dataclasses.replace(frame, text=text)

    def _walk(self, stack: Key) -> list[Frame]:
        frames: list[Frame] = []
        inner = None
        for index, (module, address) in enumerate(self._recorded(stack)):
            key = (stack[0], module, address, inner, index)
            if key not in self._steps:
                self._steps[key] = self._step(*key)
            own, inner = self._steps[key]
            frames += own
        return frames

    def _step(
        self, process: int, module: int, address: int, inner: str | None, index: int
    ) -> tuple[list[Frame], str]:
        """Expands one recorded frame. `inner` is the function of the next frame inward.

        Returns the frames of any tail calls that led to `inner`, followed by this frame's own, and
        the function name to pass as `inner` for the next frame outward.
        """
        key = (process, module, address, inner)
        if key not in self._jumps:
            self._jumps[key] = self._find_jumps(*key)
        frames = [frame for jump in self._jumps[key] for frame in self._at(process, module, jump)]
        frames += [dataclasses.replace(f, index=index) for f in self._at(process, module, address)]
        return frames, (frames[-1].function or "?").rpartition("::")[2]

    def _at(self, process: int, module: int, address: int) -> list[Frame]:
        key = (process, module, address)
        if key not in self._inlined:
            self._inlined[key] = [self._with_text(process, f) for f in self._resolve(*key)]
            self.lines_run |= {(frame.file, frame.line) for frame in self._inlined[key]}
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
            # A return address may already belong to the next line, so look up the byte before it.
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
            if side_file.path and side_file.problem:
                yield f"{printable(side_file.path)} {side_file.problem}, and was not used."
