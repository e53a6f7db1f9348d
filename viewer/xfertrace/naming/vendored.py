"""Tells a library whose source was built along with the program from the program's own code."""

import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from xfertrace.naming.source_files import SourceFiles

_USUAL_NAMES = re.compile(
    r"(third|3rd)[-_]?party|extern(als?)?|vendor(ed)?|_?deps|subprojects|submodules|tpls?"
    r"|vcpkg_installed|\.conan2?",
    re.IGNORECASE,
)
_LICENCE = re.compile(r"(licen[cs]e|copying)(\.\w+)?", re.IGNORECASE)


class Vendored:
    """A file is a library's if it is in a directory that does not also hold `main`, and that is
    named as such directories are, is a project of its own, or is where one was installed."""

    def __init__(self, files: SourceFiles, file_of_main: Callable[[], str | None]) -> None:
        self._files = files
        self._file_of_main = functools.cache(file_of_main)
        self._is_library = functools.cache(self._judge)

    def has(self, file: str) -> bool | None:
        """None if that cannot be told, as the program's `main` is not known."""
        if not (main := self._file_of_main()):
            return None
        own = PurePosixPath(main).parents
        places = (place for place in PurePosixPath(file).parents if place not in own)
        return any(self._is_library(place, place.parent in own) for place in places)

    def _judge(self, directory: PurePosixPath, is_in_project: bool) -> bool:
        if _USUAL_NAMES.fullmatch(directory.name):
            return True
        path = self._files.mapped(Path(directory))
        with contextlib.suppress(OSError, ValueError):
            if (
                path.name == "include"
                and not is_in_project
                and any((path.parent / lib).is_dir() for lib in ("lib", "lib64"))
            ):
                return (
                    not (path.parent / "CMakeLists.txt").exists()
                    and not (path.parent / "src").exists()
                )
            return any(e.name == ".git" or _LICENCE.fullmatch(e.name) for e in path.iterdir())
        return False
