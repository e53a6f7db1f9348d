"""Finds the macros that a source file or its headers define."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath

from xfertrace.naming.source.expansion import Macro, definitions_in
from xfertrace.naming.source.tokens import decoded, includes_in

_HEADER_PLACES = (".", "include", "..", "../include")
_MOST_HEADERS = 500


class _Seen(Mapping[str, list[Macro]]):
    """The definitions of each macro in any of `files`."""

    def __init__(self, files: set[str], defined: dict[str, list[Macro]]) -> None:
        self._files, self._defined = files, defined

    def __getitem__(self, name: str) -> list[Macro]:
        if found := [macro for macro in self._defined[name] if macro.file in self._files]:
            return found
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._defined)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Macros:
    """A program's sources share their headers, so each header is read once for them all."""

    def __init__(self, content_of: Callable[[str], bytes]) -> None:
        self._content_of = content_of
        self._defined: dict[str, list[Macro]] = {}
        self._includes: dict[str, list[str]] = {}
        self._headers: dict[str, list[str]] = {}

    def of(self, source: str) -> Mapping[str, list[Macro]]:
        """Returns the macros of `source` and of its headers. The compiler's search path is not
        known, so headers are looked for only near the file that includes them."""
        files, seen = [source], {source}
        for file in files:
            self._read(file)
            if room := _MOST_HEADERS - len(files):
                new = [header for header in self._headers_of(file) if header not in seen][:room]
                files += new
                seen.update(new)
        return _Seen(seen, self._defined)

    def _read(self, file: str) -> None:
        if file not in self._includes:
            text = decoded(self._content_of(file))
            self._includes[file] = includes_in(text)
            for name, macro in definitions_in(file, text):
                self._defined.setdefault(name, []).append(macro)

    def _headers_of(self, file: str) -> list[str]:
        if file not in self._headers:
            paths = dict.fromkeys(
                os.path.normpath(PurePosixPath(file).parent / place / header)
                for header, place in itertools.product(self._includes[file], _HEADER_PLACES)
            )
            found = filter(self._content_of, paths)
            self._headers[file] = list(itertools.islice(found, _MOST_HEADERS))
        return self._headers[file]
