"""The side file, which stores a trace's resolved frames and names next to the trace. Once the
program is edited or rebuilt, they could not be worked out again."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xfertrace import scratch
from xfertrace.naming import plain_files
from xfertrace.naming.binary import Module, SourceFrame
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name, Naming
from xfertrace.text import printable
from xfertrace.trace.jobs import TraceFile

VERSION = 1

_LARGEST = 256 << 20
_LAST_LINE, _LAST_ADDRESS = 2**31 - 1, 2**64 - 1
# The most inlined calls at one address, or tail calls after one call, that a file may list.
_LONGEST_LIST = 1024
# Names from labels and mapped files are not stored, because the trace itself has them.
_STORED_KINDS = ("directive", "symbol", "source", "value", "allocation", "python")


def _build(module: Module) -> str:
    return module.build_id or ":".join(map(str, (module.name, *(module.stamp or ()))))


def _key(module: Module, address: int) -> str:
    return f"{_build(module)}+{address:#x}"


def _line_key(frame: Frame) -> str:
    return f"{_build(frame.module) if frame.module else ''}@{frame.file}:{frame.line}"


def _tail_key(module: Module, address: int, inner: str | None) -> str:
    return f"{_key(module, address)}>{inner or ''}"


def _number(stored: object, highest: int) -> int:
    if type(stored) is not int or not 0 <= stored <= highest:
        raise ValueError(stored)
    return stored


def _list(stored: object) -> list[Any]:
    if not isinstance(stored, list) or len(stored) > _LONGEST_LIST:
        raise ValueError(stored)
    return stored


def _frame(stored: dict[str, Any]) -> SourceFrame:
    function, file, line = stored["function"], stored["file"], stored["line"]
    return SourceFrame(
        None if function is None else printable(function),
        None if file is None else os.fsdecode(file.encode("utf-8", "surrogateescape")),
        None if line is None else _number(line, _LAST_LINE),
        _number(stored.get("column", 0), _LAST_LINE),
    )


def _name(stored: dict[str, Any] | None) -> Name | None:
    if not stored:
        return None
    if stored["named_by"] not in _STORED_KINDS:
        raise ValueError(stored)
    texts = {key: printable(stored[key]) for key in ("text", "named_by", "function", "file")}
    return Name(
        **texts,
        line=_number(stored.get("line", 0), _LAST_LINE),
        is_last_resort=bool(stored.get("is_last_resort")),
        is_partial=bool(stored.get("is_partial")),
        is_collection=bool(stored.get("is_collection")),
        part=printable(stored.get("part", "")),
    )


def _naming(stored: dict[str, Any]) -> Naming:
    doubt, buffer = (
        None if text is None else printable(text)
        for text in (stored["doubt"], stored.get("buffer"))
    )
    return Naming(
        _name(stored["source"]),
        _name(stored["target"]),
        doubt,
        tuple(map(printable, _list(stored.get("aliases", [])))),
        _number(stored.get("extent", 0), _LAST_ADDRESS),
        buffer,
        bool(stored.get("is_current")),
    )


class SideFile:
    def __init__(self, trace: TraceFile | None, is_read_only: bool = False) -> None:
        """Without a trace, nothing is read or saved."""
        self.path = trace and trace.side_file
        # Identifies the process. It is None if the trace is too damaged to say which that was.
        self._identity = (
            {"pid": trace.pid, "start_time": trace.start_time} if trace and trace.pid else None
        )
        self._is_read_only = is_read_only
        self.problem: str | None = None
        self._frames: dict[str, list[SourceFrame]] = {}
        self._tail_calls: dict[str, list[int]] = {}
        self._namings: dict[str, Naming] = {}
        self._lines: dict[str, str] = {}
        self._facts: dict[str, bool] = {}
        self._others: dict[str, Any] = {}
        self._is_dirty = False
        try:
            if self.path:
                self._read(self.path)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.problem = "cannot be read"

    def _read(self, path: Path) -> None:
        stored = json.loads(plain_files.read(path, _LARGEST)[0])
        if (version := _number(stored["version"], _LAST_LINE)) != VERSION:
            self.problem = f"has version {version}, which needs a newer xfertrace"
            return
        frames = {key: list(map(_frame, _list(found))) for key, found in stored["frames"].items()}
        namings = {key: _naming(found) for key, found in stored.get("names", {}).items()}
        tail_calls = {
            key: [_number(address, _LAST_ADDRESS) for address in _list(found)]
            for key, found in stored.get("tail_calls", {}).items()
        }
        lines = {key: printable(text) for key, text in stored.get("lines", {}).items()}
        facts = {key: bool(value) for key, value in stored.get("facts", {}).items()}
        if stored.get("trace") not in (None, self._identity):
            if not self._identity:
                self.problem = "may be another trace's"
                return
            # The side file belongs to an earlier trace of the same file name. Frames and tail calls
            # are keyed by the binary's build, so only they are still valid.
            namings, lines = {}, {}
        # These are assigned last, so that a file with an error anywhere is not used at all.
        self._frames, self._namings, self._tail_calls = frames, namings, tail_calls
        self._lines, self._facts, self._others = lines, facts, stored

    def fact(self, topic: str, frame: Frame, find: Callable[[], bool | None]) -> bool:
        """Something about a frame's code that takes the binary or the sources to find out. `find`
        gives None if those are missing."""
        key = f"{topic}:{_key(frame.module, frame.address) if frame.module else ''}/{frame.level}"
        if key not in self._facts and (found := find()) is not None:
            self._facts[key] = found
            self._is_dirty = True
        return self._facts.get(key, False)

    def source_line(self, frame: Frame) -> str | None:
        return self._lines.get(_line_key(frame))

    def add_source_line(self, frame: Frame, text: str) -> None:
        self._lines[_line_key(frame)] = text
        self._is_dirty = True

    def tail_calls(self, module: Module, address: int, inner: str | None) -> list[int]:
        return self._tail_calls.get(_tail_key(module, address, inner), [])

    def add_tail_calls(
        self, module: Module, address: int, inner: str | None, sites: list[int]
    ) -> None:
        self._tail_calls[_tail_key(module, address, inner)] = sites
        self._is_dirty = True

    def naming(self, key: str) -> Naming | None:
        return self._namings.get(key)

    def add_naming(self, key: str, naming: Naming) -> None:
        self._is_dirty |= self._namings.get(key) != naming
        self._namings[key] = naming

    def frames(self, module: Module, address: int) -> list[SourceFrame] | None:
        return self._frames.get(_key(module, address))

    def had_frames(self, module: Module, address: int) -> bool:
        """Whether an earlier report resolved the address, and with it any tail calls."""
        return _key(module, address) in self._others.get("frames", ())

    def add_frames(self, module: Module, address: int, frames: list[SourceFrame]) -> None:
        self._frames[_key(module, address)] = frames
        self._is_dirty = True

    @property
    def is_unsaved(self) -> bool:
        return self._is_dirty and not self.problem

    def save(self) -> None:
        """A file that could not be read is left as it is, and a read-only directory is no error."""
        if not self.path or self._is_read_only or not self.is_unsaved:
            return
        known = {
            "trace": self._identity,
            "frames": self._frames,
            "tail_calls": self._tail_calls,
            "names": self._namings,
            "lines": self._lines,
            "facts": self._facts,
        }
        text = json.dumps({**self._others, "version": VERSION, **known}, default=vars)
        with (
            contextlib.suppress(OSError),
            scratch.directory(self.path.parent, ".xfertrace-") as directory,
        ):
            draft = Path(directory, "names")
            draft.touch(0o600)
            draft.write_text(text)
            draft.replace(self.path)
            self._is_dirty = False
