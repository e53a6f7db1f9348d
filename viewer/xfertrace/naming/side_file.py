"""What was resolved for a trace, kept beside it because a rebuild destroys the evidence."""

import contextlib
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

from xfertrace.naming.binary import Module, SourceFrame
from xfertrace.text import printable

VERSION = 1


def _key(module: Module, address: int) -> str:
    build = module.build_id or f"{module.name}:{module.file_size}:{module.modified}"
    return f"{build}+{address:#x}"


def _frame(stored: dict[str, Any]) -> SourceFrame:
    function, file, line = stored["function"], stored["file"], stored["line"]
    return SourceFrame(
        function and printable(function), file and printable(file), line and int(line)
    )


class SideFile:
    def __init__(self, trace: Path) -> None:
        self.path = trace.with_name(trace.name + ".names")
        self.problem: str | None = None
        self._frames: dict[str, list[SourceFrame]] = {}
        self._others: dict[str, Any] = {}
        self._has_news = False
        try:
            self._read()
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            self.problem = "cannot be read"

    def _read(self) -> None:
        stored = json.loads(self.path.read_bytes())
        if stored["version"] != VERSION:
            self.problem = f"has version {stored['version']}, which needs a newer xfertrace"
            return
        self._frames = {key: list(map(_frame, frames)) for key, frames in stored["frames"].items()}
        self._others = stored

    def frames(self, module: Module, address: int) -> list[SourceFrame] | None:
        return self._frames.get(_key(module, address))

    def add_frames(self, module: Module, address: int, frames: list[SourceFrame]) -> None:
        self._frames[_key(module, address)] = frames
        self._has_news = True

    def save(self) -> None:
        """A file that could not be read is left as it is, and a read-only directory is no error."""
        if not self._has_news or self.problem:
            return
        frames = {key: list(map(dataclasses.asdict, found)) for key, found in self._frames.items()}
        text = json.dumps({**self._others, "version": VERSION, "frames": frames})
        with (
            contextlib.suppress(OSError),
            tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".xfertrace-") as directory,
        ):
            draft = Path(directory, "names")
            draft.touch(0o600)
            draft.write_text(text)
            draft.replace(self.path)
