"""One call in a stack."""

import functools
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from xfertrace import native
from xfertrace.naming.binary import Module
from xfertrace.naming.python.positions import Position
from xfertrace.text import printable

_DEEPEST_NESTING = 200
_OPERATOR = re.compile(
    r"\boperator(\(\)|\[\]|<=>|<<=?|>>=?|->\*?|&&|\|\||\+\+|--|[-+*/%^&|~!=<>,]=?| \w+)"
)


@dataclass(frozen=True)
class Frame:
    module: Module | None
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None
    # Which recorded frame it is in (None for a tail call), and how many inlined calls lie in it.
    index: int | None = None
    level: int = 0
    # Of a Python frame, which has no module.
    position: Position | None = None
    # The line itself, in the user's own code.
    text: str | None = field(default=None, compare=False)

    @functools.cached_property
    def identity(self) -> tuple[object, ...]:
        """Equal for the copies that a compiler makes of one line."""
        if self.file and self.line:
            return self.function, self.file, self.line
        return self.module, self.address

    @functools.cached_property
    def where(self) -> str:
        if self.file and self.line:
            return f"{printable(PurePosixPath(self.file).name)}:{self.line}"
        return f"{self.module.name + '+' if self.module else ''}{self.address:#x}"

    def __str__(self) -> str:
        return f"{self.function} ({self.where})" if self.function else self.where


def kernel_name(symbol: bytes | None) -> str:
    return plain_name(printable(native.demangled(symbol))) if symbol else "(unnamed kernel)"


def without_nested(brackets: str, text: str) -> str:
    """`brackets` is a pattern for an innermost pair."""
    for _ in range(_DEEPEST_NESTING):
        text, dropped = re.subn(brackets, "", text)
        if not dropped:
            break
    return text


def plain_name(function: str) -> str:
    """Drop a C++ name's return type, template arguments and parameters."""
    name = re.sub(r" \[clone .*|\[abi:\w+\]|\(anonymous namespace\)::", "", function)
    operator = _OPERATOR.search(name)
    name = name.replace(operator[0], "\0") if operator else name
    name = without_nested(r"<[^<>]*>|\([^()]*\)( const)?", name)
    name = name.strip().rpartition(" ")[2]
    return (name.replace("\0", operator[0]) if operator else name) or function
