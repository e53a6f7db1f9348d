"""Wraps standard output and error, so that a failed write names its stream and is raised once."""

import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Stream(io.FileIO):
    has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        # Python writes what is left in the buffer as it exits, and a failure then would replace
        # the command's status.
        if self.has_failed:
            return memoryview(data).nbytes
        try:
            return super().write(data)
        except OSError as error:
            self.has_failed = True
            raise OSError(error.errno, error.strerror, self.name) from None


def _reopened(like: TextIO | None, descriptor: int, name: str) -> TextIO:
    raw = _Stream(descriptor, "w", closefd=False)
    raw.name = name
    if not isinstance(like, io.TextIOWrapper):
        return io.TextIOWrapper(io.BufferedWriter(raw), errors="replace", line_buffering=True)
    like.flush()
    is_prompt = like.line_buffering or like.write_through
    return io.TextIOWrapper(io.BufferedWriter(raw), like.encoding, like.errors, None, is_prompt)


def _occupy_closed_descriptors() -> None:
    """Opens /dev/null on each standard descriptor that is closed. Otherwise the next file that we
    open would get that number, and our output with it. Standard output is opened read-only, so that
    writing a result still fails. Messages to standard error are discarded."""
    for descriptor, mode in enumerate((os.O_RDONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, mode)


def prepare(errors: int) -> None:
    """`errors` is the descriptor for standard error. A stream that a script has replaced is left
    alone."""
    _occupy_closed_descriptors()
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopened(sys.stdout, 1, "standard output")
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(sys.stderr, errors, "standard error")
