"""Where the package's native libraries and programs are."""

import sys
from pathlib import Path

from xfertrace.errors import XfertraceError


def _library(name: str) -> Path:
    # An editable install has two package directories: the source and the built one.
    for directory in sys.modules["xfertrace"].__path__:
        path = Path(directory, "lib", name)
        if path.is_file():
            return path
    raise XfertraceError(f"{name} is missing from this installation; reinstall with pip")


def recorder_library() -> Path:
    return _library("libxfertrace.so")


def check_library() -> Path:
    return _library("libxfertrace_check.so")


def launcher_library() -> Path:
    return _library("libxfertrace_launcher.so")


def viewer_library() -> Path:
    return _library("libxfertrace_viewer.so")


def supervisor_program() -> Path:
    return _library("xfertrace")


def witness_program() -> Path:
    return _library("signal-witness")
