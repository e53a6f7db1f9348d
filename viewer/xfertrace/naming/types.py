"""The program's types, as the DWARF describes them. viewer/native/dwarf/types.h has the fields."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xfertrace.native import TypeKind

# Damaged DWARF can make a class its own base.
DEEPEST_TYPE = 24


class Member(NamedTuple):
    name: str
    offset: int
    type_id: int
    is_public: bool


@dataclass(eq=False)
class Type:
    look_up: Callable[[int], "Type"]
    kind: TypeKind = TypeKind.OTHER
    name: str = ""
    file: str = ""
    size: int = 0
    target_id: int = 0
    declares_subscript: bool = False
    declares_arrow: bool = False
    members: list[Member] = field(default_factory=list)

    @property
    def target(self) -> "Type":
        return self.look_up(self.target_id)

    @property
    def class_name(self) -> str:
        """Without template arguments, which is also what its constructors are called."""
        return self.name.partition("<")[0]

    @property
    def is_number(self) -> bool:
        return self.kind in (TypeKind.NUMBER, TypeKind.UNSIGNED_64)

    @property
    def is_indirect(self) -> bool:
        return self.kind in (TypeKind.POINTER, TypeKind.REFERENCE)

    @property
    def referred(self) -> "Type":
        return self.target if self.kind is TypeKind.REFERENCE else self

    @functools.cached_property
    def lineage(self) -> list["Type"]:
        """Itself, and then its base classes and anonymous members, whose members count as its
        own."""
        found = [self]
        for record in found:
            bases = (self.look_up(member.type_id) for member in record.members if not member.name)
            found += [base for base in bases if base not in found][: DEEPEST_TYPE - len(found)]
        return found

    @functools.cached_property
    def is_container(self) -> bool:
        return any(record.declares_subscript for record in self.lineage)

    @functools.cached_property
    def is_smart_pointer(self) -> bool:
        return any(record.declares_arrow for record in self.lineage)

    @functools.cached_property
    def is_polymorphic(self) -> bool:
        return any(member.name.startswith("_vptr") for _, member in self.named_members())

    def derives_from(self, base: "Type") -> bool:
        return any(record.name == base.name for record in self.lineage[1:])

    def named_members(self) -> Iterator[tuple["Type", Member]]:
        """Each with the class that declares it."""
        return ((record, m) for record in self.lineage for m in record.members if m.name)

    @functools.cached_property
    def by_name(self) -> dict[str, tuple["Type", Member]]:
        return {member.name: (record, member) for record, member in [*self.named_members()][::-1]}
