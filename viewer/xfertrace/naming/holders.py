"""Finds holders: the variables that held a copy's pointer when the copy was called.

The recorder notes the registers, stack slots and static addresses that led to the pointer. These
are the sightings of proto/trace.proto. The DWARF then says which variable lived at each.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.binary import Binary, Located, Module
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.member_paths import MemberPaths, Reached
from xfertrace.naming.places import is_users_module
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.stacks import Stacks
from xfertrace.naming.types import Type
from xfertrace.native import Place, TypeKind
from xfertrace.trace.database import Row


@dataclass(frozen=True)
class Holder:
    """A variable or member, such as `grid.rho`, that held the copied pointer at the time of the
    call. `Located` and `Reached` explain the fields."""

    path: AccessPath
    is_parameter: bool
    level: int
    file: str
    line: int
    function: str = ""
    is_owned: bool = False
    extent: int = 0
    # How many pointers lie between the variable and the one that was copied.
    hops: int = 0
    # Whether the variable itself is a pointer or a reference.
    is_pointer: bool = False

    @property
    def expression(self) -> str:
        return str(self.path)


@dataclass
class Evidence:
    # Each holder comes with the index of its recorded frame, or None for a static variable.
    holders: list[tuple[int | None, Holder]] = field(default_factory=list)
    # The ELF symbol of the static array that the pointer is in.
    symbol: str | None = None
    # The recorder searched for the pointer, and had room to note all that it found.
    is_complete: bool = False


class Holders:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._paths = MemberPaths(stacks.scopes.insides)
        # A search has many sightings in each of a few frames.
        self._binary_of = functools.cache(self._users_binary)
        self._calls = functools.cache(stacks.calls)

    def of(self, pointer: Pointer) -> Evidence:
        """Returns the evidence for a pointer, which is empty if the recorder did not search
        for it."""
        definitions = self._stacks.definitions
        evidence = Evidence(is_complete=definitions.is_completely_searched(pointer))
        sighted = [
            (sighting, variable)
            for sighting in definitions.sightings.get(pointer, ())
            for variable in self._variables_at(sighting, evidence)
            # A compiler's own variables, such as a loop's `__begin`, are not in the source.
            if variable.name and not variable.name.startswith("__")
        ]
        # In a virtual function, `this` has the class that a caller's pointer does not show.
        selves = (variable.type.target for _, variable in sighted if variable.name == "this")
        derived = [kind for kind in dict.fromkeys(selves) if kind.is_polymorphic]
        found: dict[tuple[int | None, Holder], None] = {}
        for sighting, variable in sighted:
            if not self._stacks.is_users_source(variable.file):
                continue
            if reached := self._reached(sighting, variable, derived):
                frame = None if sighting["place"] == "STATIC" else sighting["frame"]
                found[frame, _holder(variable, reached, len(sighting["hops"]))] = None
        evidence.holders = list(found)
        return evidence

    def _users_binary(self, module: Module) -> Binary | None:
        is_mine = self._stacks.is_claimed_as_mine(module.path)
        is_users = is_users_module(module) if is_mine is None else is_mine
        return self._stacks.binaries.get(module) if is_users else None

    def _variables_at(self, sighting: Row, evidence: Evidence) -> Iterator[Located]:
        place = Place[sighting["place"]]
        if place is Place.STATIC:
            module, address = self._stacks.modules.get(sighting["module"]), 0
        elif sighting["frame"] < len(calls := self._calls(sighting["stack"])):
            module, address = calls[sighting["frame"]]
        else:
            return
        if not module or not (binary := self._binary_of(module)):
            return
        if place is Place.STATIC and sighting["is_address"]:
            evidence.symbol = binary.symbol(sighting["offset"]) or None
        if place is Place.STATIC or not binary.is_folded(address):
            yield from binary.variables_at(place, sighting["offset"], address, sighting["depths"])

    def _reached(self, sighting: Row, variable: Located, derived: Sequence[Type]) -> Reached | None:
        bounds = [*sighting["bounds"], *(0 for _ in sighting["hops"])]
        hops = tuple(zip(sighting["hops"], bounds, strict=False))
        name, kind, offset = variable.name, variable.type, variable.offset
        is_address = sighting["is_address"]
        # The place has the variable's address, so the first hop is the offset within it.
        if offset is None:
            if is_address:
                return None
            is_address, offset, hops = not hops, hops[0][0] if hops else 0, hops[1:]
        if is_address:
            return self._paths.to_array(name, kind, offset)
        if kind.kind is TypeKind.OTHER:
            return None
        return self._paths.to_pointer(name, kind, offset, hops, derived)


def _holder(variable: Located, reached: Reached, hops: int) -> Holder:
    origin = variable.is_parameter, variable.level, variable.file, variable.line, variable.function
    return Holder(
        reached.path, *origin, reached.is_owned, reached.extent, hops, variable.type.is_indirect
    )
