"""Tells a wrapper's insides from the members that name an array.

A programmer says `rho`, and not `rho.m_data.m_buffer`, but also `grid.rho`, and not `grid`. Only
the types decide this, so an array has one name however it was found.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from xfertrace.naming.source.expressions import ANY_ELEMENT, AccessPath
from xfertrace.naming.source.generic_names import is_generic, is_of_device
from xfertrace.naming.types import DEEPEST_TYPE, Member, Type
from xfertrace.native import TypeKind

_TEXT = re.compile(r"name|label|path|file", re.IGNORECASE)
_DEVICE_HANDLES = ("_cl_mem", "CUarray_st", "cudaArray")


def is_host_array(kind: Type) -> bool:
    """Whether the type is an array of the program's data, or a pointer to one. Text is not."""
    if kind.kind is TypeKind.RECORD:
        return kind.is_container and kind.class_name != "basic_string"
    is_sequence = kind.kind in (TypeKind.POINTER, TypeKind.ARRAY, TypeKind.DESCRIPTOR)
    return is_sequence and (kind.target.is_number or not kind.target_id)


def _is_handle(kind: Type) -> bool:
    # CUdeviceptr is an `unsigned long long`, which `size_t` and `uint64_t` are not.
    if kind.kind is TypeKind.UNSIGNED_64:
        return "long long" in kind.name
    return kind.kind is TypeKind.POINTER and kind.target.name in _DEVICE_HANDLES


def _is_devices(name: str, kind: Type) -> bool:
    return _is_handle(kind) or is_of_device(name) or is_of_device(kind.class_name)


class Insides:
    def __init__(self, is_users_source: Callable[[str], bool]) -> None:
        self.is_users_source = is_users_source
        self._array_members: dict[Type, list[str]] = {}

    def is_array(self, kind: Type) -> bool:
        """Whether it is an array on either side, or a wrapper of one."""
        kind = kind.referred
        is_wrapper = self.is_wrapper(kind.target if kind.is_indirect else kind)
        return _is_handle(kind) or is_host_array(kind) or is_wrapper

    def is_wrapper(self, record: Type) -> bool:
        if record.kind is not TypeKind.RECORD or record.class_name == "basic_string":
            return False
        return record.is_container or self._has_one_array(record)

    def _has_one_array(self, record: Type) -> bool:
        """Whether its arrays have only generic names, and are one for the host, one for the device
        or one for each. Nor may it have a part with arrays on the device, as a solver does."""
        arrays, sides = self._arrays_of(record), self._sides_of(record)
        if not arrays or not all(map(is_generic, arrays)) or len(set(sides)) < len(sides):
            return False
        others = (member for _, member in record.named_members() if member.name not in arrays)
        parts = (record.look_up(member.type_id) for member in others)
        return not any(any(self._sides_of(part)) for part in parts if part.kind is TypeKind.RECORD)

    def _sides_of(self, record: Type) -> list[bool]:
        """For each of its arrays, whether that is on the device."""
        arrays = self._arrays_of(record)
        return [
            _is_devices(name, record.look_up(record.by_name[name][1].type_id)) for name in arrays
        ]

    def _arrays_of(self, record: Type) -> list[str]:
        if record not in self._array_members:
            # A class can point to another of its own kind.
            self._array_members[record] = []
            self._array_members[record] = [
                member.name
                for _, member in record.named_members()
                if (kind := record.look_up(member.type_id)).kind is not TypeKind.REFERENCE
                and not (kind.target.name == "char" and _TEXT.search(member.name))
                and self.is_array(kind)
            ]
        return self._array_members[record]

    def is_librarys(self, declaring: Type, member: Member) -> bool:
        """Whether the member is one that a library keeps to itself. Those are left out even from
        the middle of a name."""
        is_hidden = not member.is_public or member.name.startswith("_") or is_generic(member.name)
        return is_hidden and not self.is_users_source(declaring.file)

    def is_inside(self, owner: Type, declaring: Type, member: Member) -> bool:
        """Whether the member is left out from the end of a name."""
        if self.is_librarys(declaring, member):
            return True
        arrays = self._arrays_of(owner)
        if is_generic(member.name):
            return (
                (owner.is_container and not member.is_public)
                or not arrays
                or self._has_one_array(owner)
            )
        return owner.is_container and not member.is_public and arrays == [member.name]

    def follow(self, kind: Type, path: AccessPath) -> tuple[AccessPath, Type] | None:
        """Takes a path that the source spells, whose root has the type `kind`. Returns it without a
        wrapper's insides, and the type of all that it spells, as far as that is known. Returns None
        if a class on the way has no such member."""
        steps = path.steps
        kept = 0
        for index, step in enumerate(steps):
            kind = kind.referred
            if step[0] in "[(":
                # An element that is a number, or a row of one block, is only a place in its array.
                kind = _element_of(kind)
                if kind.is_number or (kind.kind is TypeKind.ARRAY and step[1].isdigit()):
                    steps[index], path = "", replace(path, has_offset=True)
                kept += kept == index
                continue
            owner = _record_behind(kind, step)
            if step.endswith("()") and self.is_wrapper(owner):
                kind, path = owner.look_up(0), replace(path, has_offset=True)
                continue
            found = owner.by_name.get(step.lstrip(".->%"))
            if not found and owner.members and not owner.is_polymorphic and step[-1] != ")":
                return None
            if not found or not self.is_inside(owner, *found):
                kept = index + 1
            kind = owner.look_up(found[1].type_id if found else 0)
        insides = "".join(steps[kept:]).replace(ANY_ELEMENT, "") + path.insides
        return replace(path, members="".join(steps[:kept]), insides=insides), kind


def _element_of(kind: Type) -> Type:
    """A template's first argument is taken as its element. That of a map is its key."""
    return kind.look_up(0) if "map" in kind.class_name.lower() else kind.target


def _record_behind(kind: Type, step: str) -> Type:
    """The class in which a step such as "->rho" looks. Dereferences are not among the steps, so a
    pointer is passed whatever the step."""
    for _ in range(DEEPEST_TYPE):
        # gfortran wraps a polymorphic object in a record of its own.
        if kind.name.startswith("__class_") and "_data" in kind.by_name:
            kind = kind.look_up(kind.by_name["_data"][1].type_id)
        is_through = kind.is_smart_pointer and (step[0] == "-" or step[1:] not in kind.by_name)
        if kind.kind is TypeKind.RECORD and not is_through:
            return kind
        # An iterator's first argument need not be what it points to.
        if "iterator" in kind.class_name.lower() or not kind.target_id:
            break
        kind = kind.target
    return kind.look_up(0)
