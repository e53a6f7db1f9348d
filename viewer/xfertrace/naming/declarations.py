"""The variables that are visible from a frame, according to the DWARF."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.native import Declared


@dataclass(frozen=True)
class Declaration:
    kind: Declared
    name: str
    file: str
    line: int
    is_number: bool


class DeclarationList:
    """The declarations of one function, block, class or compilation unit. Frames share
    these lists."""

    def __init__(self, declarations: list[Declaration]) -> None:
        self.declarations = declarations
        self.parameters = [d.name for d in declarations if d.kind is Declared.PARAMETER]
        self.by_name: dict[str, list[Declaration]] = {}
        for declaration in declarations:
            self.by_name.setdefault(declaration.name, []).append(declaration)


class Declarations(Sequence[Declaration]):
    """A frame's function, followed by its visible variables from the innermost scope outward."""

    def __init__(self, lists: Sequence[DeclarationList]) -> None:
        """The first list holds only the function. There is none where the DWARF has no function."""
        self._lists = lists
        self.function = lists[0].declarations[0] if lists else None
        self.parameters = [name for own in lists for name in own.parameters]

    def variables_named(self, name: str) -> Iterator[Declaration]:
        for own in self._lists[1:]:
            yield from own.by_name.get(name, ())

    def __iter__(self) -> Iterator[Declaration]:
        return itertools.chain.from_iterable(own.declarations for own in self._lists)

    def __len__(self) -> int:
        return sum(len(own.declarations) for own in self._lists)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]
