"""Follows a sighting through a variable's type, to the expression for what it led to.

The recorder follows any word that looks like a pointer. Most such chains are accidents of the
heap's layout, and end here because the types have no pointer at some step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xfertrace.naming.insides import Insides
from xfertrace.naming.source.expressions import ANY_ELEMENT, AccessPath, element
from xfertrace.naming.types import Member, Type
from xfertrace.native import TypeKind

# The allocator rounds a block up by less than this.
_BLOCK_SLACK = 24
# Damaged DWARF can make a class its own member.
_DEEPEST_WALK = 96
# These structs hold a pointer only to pass it to the copy call, so they do not name the array.
_COPY_PARAMETERS = ("cudaMemcpy", "CUDA_MEMCPY", "CUmemcpy")

# Each hop of a `Sighting`, with its bound.
Hops = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Reached:
    path: AccessPath
    # It is in a container or a smart pointer, which unlike a plain pointer is not left dangling.
    is_owned: bool
    # If the pointer is to an array variable, the bytes from there to its end.
    extent: int = 0


@dataclass(frozen=True)
class _Walk:
    """A place in an object, and the expression that reaches it."""

    kind: Type
    offset: int
    kept: str = ""
    # The members after `kept`, which are dropped unless another follows them.
    insides: str = ""
    separator: str = "."
    # The class of the whole object, while `kind` is one of its bases.
    whole: Type | None = None
    # The container, smart pointer or library's class that the walk is passing through. Only its
    # element leads out of it again, as in `fields[2].rho`.
    within: Type | None = None
    # Such a pointer is to one object, and never to an array of them.
    is_single: bool = False
    depth: int = 0

    def into(self, kind: Type, offset: int, index: str = "", separator: str = ".") -> "_Walk":
        """Moves to a member, an element or the target of a pointer."""
        moved = replace(self, kind=kind, offset=offset, separator=separator, depth=self.depth + 1)
        moved = replace(moved, whole=None, is_single=False)
        if self.within and _is_element(kind, self.within):
            arrow = "->" if self.within.is_smart_pointer and not index else "."
            return replace(moved, kept=self.kept + index, insides="", within=None, separator=arrow)
        if self.insides:
            return replace(moved, insides=self.insides + index)
        return replace(moved, kept=self.kept + index)


def _is_element(kind: Type, container: Type) -> bool:
    """Each unit has its own copy of a type, so they are compared by their traits."""
    wanted = container.target
    wanted = wanted.target if wanted.kind is TypeKind.ARRAY else wanted
    return (kind.kind, kind.name, kind.size) == (wanted.kind, wanted.name, wanted.size)


class MemberPaths:
    def __init__(self, insides: Insides) -> None:
        self._insides = insides
        self._known: dict[object, Reached | None] = {}

    def to_pointer(
        self, name: str, kind: Type, offset: int, hops: Hops, derived: Sequence[Type] = ()
    ) -> Reached | None:
        """For a variable that led to the pointer from `offset`. `derived` lists classes that the
        object behind a pointer to a base class may have."""
        key = (name, kind, offset, hops, *derived)
        if key not in self._known:
            start = _Walk(kind, offset, is_single=name == "this")
            end = self._descend(start, hops, derived) if offset < kind.size else None
            self._known[key] = _reached(name, end) if end else None
        return self._known[key]

    def to_array(self, name: str, kind: Type, offset: int) -> Reached | None:
        """For a pointer to `offset` in the variable itself."""
        if offset >= max(kind.size, 1):
            return None
        walk = _Walk(kind, offset)
        # A struct and its first member have the same address, so the name stops at the struct.
        while offset and walk.kind.kind is TypeKind.RECORD:
            if not (inner := self._members_at(walk)):
                return None
            walk = inner[0]
        if walk.kind.kind is TypeKind.DESCRIPTOR:
            return None
        if walk.offset and walk.kind.kind is not TypeKind.ARRAY:
            return None
        return replace(
            _reached(name, walk), is_owned=True, extent=max(walk.kind.size - walk.offset, 0)
        )

    def _members_at(self, walk: _Walk) -> list[_Walk]:
        """A union has several, and so has a class with an empty base."""
        record = walk.kind
        if record.name.startswith(_COPY_PARAMETERS) or walk.depth > _DEEPEST_WALK:
            return []
        found, types = [], set()
        for member in record.members:
            # A standard container's later pointers mark its end, where another block may start.
            is_end = member.name.startswith("_") and member.type_id in types
            types.add(member.type_id)
            kind = record.look_up(member.type_id) if member.offset <= walk.offset else None
            if (
                kind
                and walk.offset - member.offset < kind.size
                and not (is_end and kind.is_indirect)
            ):
                found.append(self._at_member(walk, member, kind))
        return [inner for inner in found if inner]

    def _at_member(self, walk: _Walk, member: Member, kind: Type) -> _Walk | None:
        record, owner, offset = walk.kind, walk.whole or walk.kind, walk.offset - member.offset
        if not member.name:
            return replace(walk, kind=kind, offset=offset, whole=owner, depth=walk.depth + 1)
        text = walk.insides + walk.separator + member.name
        is_inside = self._insides.is_inside(owner, record, member)
        is_hidden = self._insides.is_librarys(record, member)
        if walk.within:
            is_passable = is_inside or not self._insides.is_users_source(record.file)
            return replace(walk, insides=text).into(kind, offset) if is_passable else None
        # gfortran wraps a polymorphic object in a record of its own.
        if record.name.startswith("__class_"):
            return walk.into(kind, offset)
        if is_hidden or (is_inside and (owner.is_container or owner.is_smart_pointer)):
            return replace(walk, insides=text, within=owner).into(kind, offset)
        if is_inside:
            return replace(walk, insides=text).into(kind, offset)
        return replace(walk, kept=walk.kept + text, insides="").into(kind, offset)

    def _descend(self, walk: _Walk, hops: Hops, derived: Sequence[Type]) -> _Walk | None:
        kind = walk.kind
        inner: list[_Walk] = []
        if kind.kind is TypeKind.RECORD:
            inner = self._members_at(walk)
        elif kind.kind is TypeKind.ARRAY:
            if kind.target.size and walk.depth < _DEEPEST_WALK:
                index, offset = divmod(walk.offset, kind.target.size)
                inner = [walk.into(kind.target, offset, element(index))]
        elif walk.offset == 0 and not hops:
            # An unsigned 64-bit integer counts, because that is what a CUdeviceptr is.
            return None if kind.kind in (TypeKind.NUMBER, TypeKind.OTHER) else walk
        elif walk.offset == 0 and (kind.is_indirect or kind.kind is TypeKind.DESCRIPTOR):
            inner, hops = _behind(walk, *hops[0], derived), hops[1:]
        ends = list(filter(None, (self._descend(each, hops, derived) for each in inner)))
        # Several members of a union lead there, and the name stops at the union.
        if kind.kind is TypeKind.RECORD and len({end.kept for end in ends}) > 1:
            return replace(ends[0], kept=walk.kept, insides="")
        return next(iter(ends), None)


def _reached(name: str, walk: _Walk) -> Reached:
    return Reached(AccessPath(name, walk.kept, insides=walk.insides), bool(walk.within))


def _behind(walk: _Walk, hop: int, bound: int, derived: Sequence[Type]) -> list[_Walk]:
    """Where a pointer may lead. Its type describes only one object, and an offset beyond that may
    be in another allocation unless the recorder found the end of this one."""
    pointer, target, within = walk.kind, walk.kind.target, walk.within
    if not target.size:
        return []
    is_reference = pointer.kind is TypeKind.REFERENCE
    is_single = walk.is_single or is_reference or bool(within and not within.is_container)
    is_element = pointer.kind is TypeKind.DESCRIPTOR or bool(within and not is_single)
    single = walk.into(target, hop, separator="." if is_reference else "->")
    if target.is_polymorphic and not is_element:
        classes = [target, *(other for other in derived if other.derives_from(target))]
        return [replace(single, kind=kind) for kind in classes if hop < kind.size]
    # A map's or a list's node has its element after the part that its type describes.
    is_node = within and any(target.look_up(m.type_id).target is target for m in target.members)
    if hop >= target.size and (is_single or is_node or hop >= bound):
        return []
    has_others = bound >= target.size + max(target.size, _BLOCK_SLACK) or hop >= target.size
    if is_single or not (is_element or has_others or target.kind is not TypeKind.RECORD):
        return [single]
    index, offset = divmod(hop, target.size)
    # A Fortran array's lower bound is not known here.
    step = ANY_ELEMENT if pointer.kind is TypeKind.DESCRIPTOR else element(index)
    return [walk.into(target, offset, step)]
