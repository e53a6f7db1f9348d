"""Recorded stacks as functions, files and lines."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Iterable, Mapping

from xfertrace.naming.binary import Binaries, Binary, Module, Opener, SourceFrame
from xfertrace.naming.definitions import Definitions
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.insides import Insides
from xfertrace.naming.places import (
    entry_package,
    is_library_code,
    is_mine_by,
    is_users,
    is_users_module,
    is_users_source,
    user_path,
)
from xfertrace.naming.python.positions import position_of
from xfertrace.naming.scopes import Scopes
from xfertrace.naming.side_file import SideFile
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.tail_calls import missing_frames
from xfertrace.naming.vendored import Vendored
from xfertrace.naming.wrappers import is_wrapper
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row
from xfertrace.trace.ownership import Claim, Ownership

_INTERPRETER = re.compile(r"(lib)?python\d")


def _python_frame(code: Row | None, instruction: int) -> Frame | None:
    position = code and position_of(
        instruction, code["line_table"], code["first_line"], code["minor_version"]
    )
    if not code or not position:
        return None
    file = os.fsdecode(os.path.normpath(code["file"]))
    place = printable(code["function"]), file, position.line
    return Frame(None, instruction, *place, position=position, first_line=code["first_line"])


def _insert_python(frames: list[Frame], python: list[Frame]) -> None:
    """Inserts the Python frames at the interpreter's innermost native frame. That puts them outside
    the extension modules that the script called, and inside any program that embeds Python."""
    inside = (i for i, f in enumerate(frames) if f.module and _INTERPRETER.match(f.module.name))
    index = next(inside, len(frames))
    frames[index:index] = python


class Stacks:
    """The symbolised stacks of one process, which began at `started` on the wall clock."""

    def __init__(
        self,
        definitions: Definitions,
        side_file: SideFile,
        started: int,
        files: SourceFiles,
        opener: Opener = Binary,
        ownership: Ownership | None = None,
    ) -> None:
        self.definitions = definitions
        self.side_file = side_file
        self.started = started
        self.binaries = Binaries(opener)
        self.files = files
        self.ownership = ownership or Ownership()
        self.scopes = Scopes(self.binaries, files, Insides(self.is_users_source))
        self._vendored = Vendored(files, self._file_of_main)
        # The uses of --mine and --library that cover any of the process's code.
        self.claims_met: set[Claim] = set()
        self.modules = definitions.modules
        # Each file and line of compiled code that a stack passes through.
        self.lines_run: set[tuple[str | None, int | None]] = set()
        self._frames: dict[int, list[Frame]] = {}
        self._paths: dict[int, list[Frame]] = {}
        # Most frames occur in many stacks, so these caches let stacks share the objects.
        self._step = functools.cache(self._expand)
        self._at = functools.cache(self._resolve)
        self._jumps = functools.cache(self._find_jumps)
        self._in_python = functools.cache(self._resolve_python)
        self._source_owners: dict[str, bool] = {}
        self.resolve_new()

    def resolve_new(self) -> None:
        """Symbolises the stacks that were added since the last call. This includes those that the
        current report does not use, so that the side file has them before the binaries are rebuilt.
        """
        newest_first = reversed(self.definitions.stacks)
        new = list(itertools.takewhile(lambda stack: stack not in self._frames, newest_first))
        for stack in reversed(new):
            self._frames[stack] = self._walk(stack)
            if python := list(filter(None, self.python_frames(stack))):
                _insert_python(self._frames[stack], python)
            self.user_path(stack)

    def is_claimed_as_mine(self, path: str | bytes | None) -> bool | None:
        """What --mine or --library says of a source file or a binary, if either covers it."""
        claims = self.ownership.claims_on(os.fsdecode(path)) if path else []
        self.claims_met.update(claim for claim, _ in claims)
        return is_mine_by(claims)

    def is_users_source(self, file: str) -> bool:
        """For the file that declares a variable or a class."""
        if file not in self._source_owners:
            is_mine = self.is_claimed_as_mine(file)
            is_usually_mine = is_users_source(file) and not self._vendored.has(file)
            self._source_owners[file] = is_usually_mine if is_mine is None else is_mine
        return self._source_owners[file]

    def _file_of_main(self) -> str | None:
        programs = (
            module
            for module in self.modules.values()
            if module.is_program and is_users_module(module)
        )
        binary = next(map(self.binaries.get, programs), None)
        return binary.file_of_main if binary else None

    def _is_wrapper(self, frame: Frame) -> bool:
        """Whether the frame is in a thin wrapper of the user's own."""
        if not frame.module or not frame.file or not is_users(frame):
            return False
        return self.side_file.fact("wrapper", frame, lambda: is_wrapper(frame, self.scopes))

    def _recorded(self, stack: int) -> Iterable[tuple[int, int]]:
        """The module's id and the return address of each native frame."""
        row = self.definitions.stacks.get(stack)
        return zip(row["modules"], row["addresses"], strict=False) if row else ()

    def calls(self, stack: int) -> list[tuple[Module | None, int]]:
        """The module and an address within the call instruction, for each recorded frame."""
        return [
            (self.modules.get(module), address - 1) for module, address in self._recorded(stack)
        ]

    def frames(self, stack: int) -> list[Frame]:
        """Innermost first, inlined calls included. Empty if the stack's definition was lost."""
        return self._frames.get(stack, [])

    def user_path(self, stack: int) -> list[Frame]:
        """Returns the user's call site, past any thin wrappers, and its callers. The list is
        cached, so do not change it."""
        if stack not in self._frames:
            return []
        if stack not in self._paths:
            path = user_path(self._frames[stack])
            # A binary without lines is taken for a library if the code that calls it has them.
            first = next((at for at, frame in enumerate(path) if frame.file and frame.module), 0)
            if all(frame.module not in (None, path[first].module) for frame in path[:first]):
                path = path[first:]
            while path[1:] and path[1].module and path[1].file and self._is_wrapper(path[0]):
                path = path[1:]
            self._paths[stack] = path
        return self._paths[stack]

    def python_frames(self, stack: int) -> list[Frame | None]:
        """One for each that was recorded, innermost first. None stands for one that is unknown."""
        if not (row := self.definitions.stacks.get(stack)):
            return []

        def frames(entry: str | None) -> list[Frame | None]:
            calls = zip(row["python_code"], row["python_instructions"], strict=False)
            return [self._in_python(*call, entry) for call in calls]

        usual = frames(None)
        return frames(entry) if (entry := entry_package(list(filter(None, usual)))) else usual

    def at_line(self, frame: Frame, line: int) -> Frame:
        """Returns the frame as it would be on another line of its file."""
        return self._with_text(dataclasses.replace(frame, line=line, text=None))

    def line_above(self, frame: Frame) -> str | None:
        """The text of the line before that of a frame of the user's."""
        return self.at_line(frame, (frame.line or 1) - 1).text

    def _resolve_python(self, code: int, instruction: int, entry: str | None) -> Frame | None:
        if not (frame := _python_frame(self.definitions.python_code.get(code), instruction)):
            return None
        is_mine = self.is_claimed_as_mine(frame.file)
        if is_mine is None and entry and f"{frame.file}/".startswith(f"{entry}/"):
            is_mine = True
        return self._with_text(dataclasses.replace(frame, is_mine=is_mine))

    def _with_text(self, frame: Frame) -> Frame:
        if not frame.file or not frame.line or not is_users(frame):
            return frame
        text = self.side_file.source_line(frame)
        if text is None and (text := self.files.line_of(frame, self.binaries, self.started)):
            self.side_file.add_source_line(frame, text)
        return dataclasses.replace(frame, text=text)

    def _walk(self, stack: int) -> list[Frame]:
        frames: list[Frame] = []
        inner = None
        for index, (module, address) in enumerate(self._recorded(stack)):
            own, inner = self._step(module, address, inner, index)
            frames += own
        return frames

    def _expand(
        self, module: int, address: int, inner: str | None, index: int
    ) -> tuple[list[Frame], str]:
        """Expands one recorded frame. `inner` is the function of the next frame inward.

        Returns the frames of any tail calls that led to `inner`, followed by this frame's own, and
        the function name to pass as `inner` for the next frame outward.
        """
        frames = [f for jump in self._jumps(module, address, inner) for f in self._at(module, jump)]
        frames += [dataclasses.replace(f, index=index) for f in self._at(module, address)]
        return frames, (frames[-1].function or "?").rpartition("::")[2]

    def _find_jumps(self, module_id: int, address: int, inner: str | None) -> list[int]:
        if not (module := self.modules.get(module_id)):
            return []
        if self.side_file.had_frames(module, address):
            return self.side_file.tail_calls(module, address, inner)
        binary = self.binaries.get(module)
        if jumps := missing_frames(binary, address, inner) if binary else []:
            self.side_file.add_tail_calls(module, address, inner, jumps)
        return jumps

    def _resolve(self, module_id: int, address: int) -> list[Frame]:
        module = self.modules.get(module_id)
        found = self.side_file.frames(module, address) if module else None
        if module and found is None and (binary := self.binaries.get(module)):
            # A return address may already belong to the next line, so look up the byte before it.
            found = binary.frames(address - 1)
            self.side_file.add_frames(module, address, found)
        frames = []
        for level, source in enumerate(found or [SourceFrame()]):
            function = source.function and plain_name(source.function)
            place = function, source.file, source.line
            frame = Frame(module, address, *place, level=level, column=source.column)
            is_mine = self.is_claimed_as_mine(source.file)
            if is_mine is None and module and not is_library_code(source.file, function):
                is_mine = self.is_claimed_as_mine(module.path)
                # Without lines, a package's extension would hide the Python line that calls it.
                is_mine = None if is_mine and not source.file else is_mine
            if is_mine is None and self._is_vendored(frame):
                is_mine = False
            frames.append(self._with_text(dataclasses.replace(frame, is_mine=is_mine)))
            self.lines_run.add((source.file, source.line))
        return frames

    def _is_vendored(self, frame: Frame) -> bool:
        file = frame.file
        if not file or not is_users(frame):
            return False
        return self.side_file.fact("vendored", frame, lambda: self._vendored.has(file))

    def warnings(self) -> Iterable[str]:
        if self.side_file.path and self.side_file.problem:
            yield f"{printable(self.side_file.path)} {self.side_file.problem}, and was not used."


def stacks_of(
    database: Database, source_map: Mapping[str, str], opener: Opener | None = None
) -> list[Stacks]:
    """For each process. They share what they read of sources and binaries."""
    files, opener = SourceFiles(source_map), opener or functools.cache(Binary)
    return [
        Stacks(
            Definitions.of(p), SideFile(p.file), p.file.wall_time, files, opener, p.file.ownership
        )
        for p in database.processes
    ]
