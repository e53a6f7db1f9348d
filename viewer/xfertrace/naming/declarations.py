"""The variables that are visible from a frame, according to the DWARF."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.naming.types import Type
from xfertrace.native import Declared


@dataclass(frozen=True)
class Declaration:
    kind: Declared
    name: str
    file: str
    line: int
    type: Type
    is_constant: bool = False
    is_static: bool = False

    @property
    def is_number(self) -> bool:
        return self.type.is_number

    @property
    def is_written(self) -> bool:
        """False for the variables that a compiler adds."""
        is_added = self.name.startswith("_") or not self.name.isidentifier()
        return bool(self.line) and not is_added and self.name != "this"


class DeclarationList:
    """The declarations of one function, block or compilation unit. Frames share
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
        """The first list holds only the function, and the last its unit's globals. There is none
        where the DWARF has no function."""
        self._lists = lists
        self.function = lists[0].declarations[0] if lists else None
        self.parameters = [name for own in lists for name in own.parameters]
        selves = (d for own in lists for d in own.by_name.get("this", ()))
        # The class of a method. A lambda that captures `this` has that of the method around it.
        self.own_class = next((d.type.target for d in selves if d.type.is_indirect), None)

    def variables_named(self, name: str) -> Iterator[Declaration]:
        for own in self._lists[1:-1]:
            yield from own.by_name.get(name, ())
        if self.own_class and (found := self.own_class.by_name.get(name)):
            kind = self.own_class.look_up(found[1].type_id)
            yield Declaration(Declared.MEMBER, name, found[0].file, 0, kind)
        for own in self._lists[1:][-1:]:
            yield from own.by_name.get(name, ())

    @property
    def is_constructor(self) -> bool:
        name = self.function and self.function.name.partition("<")[0]
        return bool(self.own_class) and any(
            record.class_name == name
            for record in (self.own_class.lineage if self.own_class else ())
        )

    @property
    def own_lists(self) -> Sequence[DeclarationList]:
        """Those of the function's parameters and of its blocks."""
        return self._lists[1:-1]

    def __iter__(self) -> Iterator[Declaration]:
        return itertools.chain.from_iterable(own.declarations for own in self._lists)

    def __len__(self) -> int:
        return sum(len(own.declarations) for own in self._lists)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]
