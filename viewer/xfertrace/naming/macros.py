"""Finds the function-like macros that a source file or its headers define."""

import itertools
import os
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import PurePosixPath

from xfertrace.naming.source.tokens import decoded, includes_in, macros_in

_HEADER_PLACES = (".", "include", "..", "../include")
_MOST_HEADERS = 500


@dataclass(frozen=True)
class _Seen:
    """The set of macros that are defined in any of `files`."""

    files: set[str]
    defined_in: dict[str, set[str]]

    def __contains__(self, name: object) -> bool:
        definers = self.defined_in.get(name) if isinstance(name, str) else None
        return bool(definers and not definers.isdisjoint(self.files))


class Macros:
    """A program's sources share their headers, so each header is read once for them all."""

    def __init__(self, content_of: Callable[[str], bytes]) -> None:
        self._content_of = content_of
        self._defined_in: dict[str, set[str]] = {}
        self._includes: dict[str, list[str]] = {}
        self._headers: dict[str, list[str]] = {}

    def of(self, source: str) -> Container[str]:
        """Returns the macros of `source` and of its headers. The compiler's search path is not
        known, so headers are looked for only near the file that includes them."""
        files, seen = [source], {source}
        for file in files:
            self._read(file)
            if room := _MOST_HEADERS - len(files):
                new = [header for header in self._headers_of(file) if header not in seen][:room]
                files += new
                seen.update(new)
        return _Seen(seen, self._defined_in)

    def _read(self, file: str) -> None:
        if file not in self._includes:
            text = decoded(self._content_of(file))
            self._includes[file] = includes_in(text)
            for macro in macros_in(text):
                self._defined_in.setdefault(macro, set()).add(file)

    def _headers_of(self, file: str) -> list[str]:
        if file not in self._headers:
            paths = dict.fromkeys(
                os.path.normpath(PurePosixPath(file).parent / place / header)
                for header, place in itertools.product(self._includes[file], _HEADER_PLACES)
            )
            found = filter(self._content_of, paths)
            self._headers[file] = list(itertools.islice(found, _MOST_HEADERS))
        return self._headers[file]
