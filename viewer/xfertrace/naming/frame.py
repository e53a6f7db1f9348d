"""One call in a stack."""

import functools
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from xfertrace import native
from xfertrace.naming.binary import Module
from xfertrace.naming.python.positions import Position
from xfertrace.naming.symbols import plain_name, without_nested
from xfertrace.text import printable

__all__ = ["Frame", "kernel_name", "plain_name", "without_nested"]


@dataclass(frozen=True)
class Frame:
    module: Module | None
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None
    # `index` is the position of the recorded frame that this one comes from, or None if it was
    # reconstructed from a tail call. One recorded frame expands into a frame for each inlined call,
    # and `level` counts those from the innermost, which is 0.
    index: int | None = None
    level: int = 0
    # Only a Python frame has a position, and it has no module.
    position: Position | None = None
    # Where a Python frame's function begins. Two classes can have methods of the same name.
    first_line: int | None = None
    # The text of the source line. It is read only for the user's own code.
    text: str | None = field(default=None, compare=False)
    # Whether it is the user's code, if a flag or the program's entry package overrides its path.
    is_mine: bool | None = None
    # From 1, or 0 if it is not known.
    column: int = 0

    @functools.cached_property
    def identity(self) -> tuple[object, ...]:
        """A key that is equal for one source line, even where the compiler duplicated its code."""
        if self.file and self.line:
            return self.function, self.file, self.line
        return self.module, self.address

    @functools.cached_property
    def where(self) -> str:
        if self.file and self.line:
            return f"{printable(PurePosixPath(self.file).name)}:{self.line}"
        return f"{self.module.name + '+' if self.module else ''}{self.address:#x}"

    @property
    def own_name(self) -> str:
        """The function's name without its class or namespace."""
        # The name of a conversion operator includes its target type, which may itself contain "::".
        scope, operator, rest = f"::{self.function or ''}".partition("::operator ")
        return f"operator {rest}" if operator else scope.rpartition("::")[2]

    def __str__(self) -> str:
        return f"{self.function} ({self.where})" if self.function else self.where


def kernel_name(symbol: bytes | None) -> str:
    return plain_name(printable(native.demangled(symbol))) if symbol else "(unnamed kernel)"
