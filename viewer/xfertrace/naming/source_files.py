"""The program's source files, as long as they are what ran."""

import stat
from collections.abc import Mapping
from pathlib import Path

from xfertrace.text import printable

_LARGEST = 16 << 20


class StaleSourceError(Exception):
    """The message is a sentence for the user."""


class SourceFiles:
    def __init__(self, path_map: Mapping[str, str]) -> None:
        self._path_map = path_map
        self._read: dict[str, tuple[bytes, int] | None] = {}

    def read(self, file: str, not_after: int) -> bytes | None:
        """None if it is missing. `not_after` is when it was compiled or run, on the wall clock."""
        if file not in self._read:
            self._read[file] = self._load(self._mapped(Path(file)))
        if (found := self._read[file]) is None:
            return None
        content, modified = found
        if modified > not_after:
            raise StaleSourceError(
                f"{printable(file)} has changed since the program was built or run, so no name "
                "is taken from it."
            )
        return content

    def _mapped(self, path: Path) -> Path:
        for old, new in self._path_map.items():
            if path.is_relative_to(old):
                return Path(new, path.relative_to(old))
        return path

    @staticmethod
    def _load(path: Path) -> tuple[bytes, int] | None:
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST:
                return path.read_bytes(), status.st_mtime_ns
        except (OSError, ValueError):
            pass
        return None
