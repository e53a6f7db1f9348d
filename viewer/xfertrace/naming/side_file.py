"""What was resolved for a trace, kept beside it because a rebuild destroys the evidence."""

import contextlib
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

from xfertrace.naming.binary import Module, SourceFrame
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name, Naming
from xfertrace.text import printable

VERSION = 1


def _build(module: Module) -> str:
    return module.build_id or ":".join(map(str, (module.name, *(module.stamp or ()))))


def _key(module: Module, address: int) -> str:
    return f"{_build(module)}+{address:#x}"


def _line_key(frame: Frame) -> str:
    return f"{_build(frame.module) if frame.module else ''}@{frame.file}:{frame.line}"


def _tail_key(module: Module, address: int, inner: str | None) -> str:
    return f"{_key(module, address)}>{inner or ''}"


def _frame(stored: dict[str, Any]) -> SourceFrame:
    function, file, line = stored["function"], stored["file"], stored["line"]
    return SourceFrame(function and printable(function), file and str(file), line and int(line))


def _name(stored: dict[str, Any] | None) -> Name | None:
    if not stored:
        return None
    texts = {key: printable(stored[key]) for key in ("text", "named_by", "function", "file")}
    return Name(**texts, line=int(stored.get("line", 0)))


def _naming(stored: dict[str, Any]) -> Naming:
    doubt = stored["doubt"] and printable(stored["doubt"])
    return Naming(_name(stored["source"]), _name(stored["target"]), doubt)


class SideFile:
    def __init__(self, trace: Path | None) -> None:
        """Without a trace, nothing is read or saved."""
        self.path = trace and trace.with_name(trace.name + ".names")
        self.problem: str | None = None
        self._frames: dict[str, list[SourceFrame]] = {}
        self._tail_calls: dict[str, list[int]] = {}
        self._namings: dict[str, Naming] = {}
        self._lines: dict[str, str] = {}
        self._others: dict[str, Any] = {}
        self._has_news = False
        try:
            if self.path:
                self._read(self.path)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            self.problem = "cannot be read"

    def _read(self, path: Path) -> None:
        stored = json.loads(path.read_bytes())
        if stored["version"] != VERSION:
            self.problem = f"has version {stored['version']}, which needs a newer xfertrace"
            return
        self._frames = {key: list(map(_frame, frames)) for key, frames in stored["frames"].items()}
        self._namings = {key: _naming(found) for key, found in stored.get("names", {}).items()}
        tail_calls = stored.get("tail_calls", {})
        self._tail_calls = {key: list(map(int, found)) for key, found in tail_calls.items()}
        self._lines = {key: printable(text) for key, text in stored.get("lines", {}).items()}
        self._others = stored

    def source_line(self, frame: Frame) -> str | None:
        return self._lines.get(_line_key(frame))

    def add_source_line(self, frame: Frame, text: str) -> None:
        self._lines[_line_key(frame)] = text
        self._has_news = True

    def tail_calls(self, module: Module, address: int, inner: str | None) -> list[int]:
        return self._tail_calls.get(_tail_key(module, address, inner), [])

    def add_tail_calls(
        self, module: Module, address: int, inner: str | None, sites: list[int]
    ) -> None:
        self._tail_calls[_tail_key(module, address, inner)] = sites
        self._has_news = True

    def naming(self, key: str) -> Naming | None:
        return self._namings.get(key)

    def add_naming(self, key: str, naming: Naming) -> None:
        self._has_news |= self._namings.get(key) != naming
        self._namings[key] = naming

    def frames(self, module: Module, address: int) -> list[SourceFrame] | None:
        return self._frames.get(_key(module, address))

    def had_frames(self, module: Module, address: int) -> bool:
        """Whether an earlier report resolved the address, and with it any tail calls."""
        return _key(module, address) in self._others.get("frames", ())

    def add_frames(self, module: Module, address: int, frames: list[SourceFrame]) -> None:
        self._frames[_key(module, address)] = frames
        self._has_news = True

    def save(self) -> None:
        """A file that could not be read is left as it is, and a read-only directory is no error."""
        if not self.path or not self._has_news or self.problem:
            return
        frames = {key: list(map(dataclasses.asdict, found)) for key, found in self._frames.items()}
        names = {key: dataclasses.asdict(found) for key, found in self._namings.items()}
        known = {
            "frames": frames,
            "tail_calls": self._tail_calls,
            "names": names,
            "lines": self._lines,
        }
        text = json.dumps({**self._others, "version": VERSION, **known})
        with (
            contextlib.suppress(OSError),
            tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".xfertrace-") as directory,
        ):
            draft = Path(directory, "names")
            draft.touch(0o600)
            draft.write_text(text)
            draft.replace(self.path)
