"""Finds holders: the variables that held a copy's pointer when the copy was called.

The recorder notes the registers, stack slots and static addresses at which it found the pointer.
These are the sightings of proto/trace.proto. The DWARF then says which variable lived at each.
"""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field

from xfertrace.naming.binary import Holder, Module
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.places import is_users_module
from xfertrace.naming.stacks import Stacks
from xfertrace.native import REGISTERS, Depths, Place, SightedPlace
from xfertrace.trace.database import Row


@dataclass
class Evidence:
    # Each holder comes with the index of its recorded frame, innermost first. Static variables come
    # last, with None.
    holders: list[tuple[int | None, Holder]] = field(default_factory=list)
    # The ELF symbol of the static array that the pointer is in.
    symbol: str | None = None


class Holders:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks

    def of(self, pointer: Pointer) -> Evidence:
        """Returns the evidence for a pointer, which is empty if the recorder did not search
        for it."""
        evidence = Evidence()
        for sighting in self._stacks.definitions.sightings.get(pointer, ()):
            frame = None if sighting["place"] == "STATIC" else sighting["frame"]
            found = [
                (frame, holder)
                for holder in self._holders_at(sighting, evidence)
                if self._stacks.is_claimed_as_mine(holder.file) is not False
            ]
            evidence.holders += [entry for entry in found if entry not in evidence.holders]
        return evidence

    def _is_users(self, module: Module) -> bool:
        is_mine = self._stacks.is_claimed_as_mine(module.path)
        return is_users_module(module) if is_mine is None else is_mine

    def _holders_at(self, sighting: Row, evidence: Evidence) -> Iterator[Holder]:
        place = Place[sighting["place"]]
        calls = self._stacks.calls(sighting["stack"])
        if place is Place.STATIC:
            module, address = self._stacks.modules.get(sighting["module"]), 0
        elif sighting["frame"] < len(calls):
            module, address = calls[sighting["frame"]]
        else:
            return
        if not module or not self._is_users(module):
            return
        if not (binary := self._stacks.binaries.get(module)):
            return
        if place is Place.STATIC and sighting["is_address"]:
            evidence.symbol = binary.symbol(sighting["offset"]) or None
        hops, depths = sighting["hops"], sighting["depths"]
        yield from binary.holders(
            SightedPlace(
                place,
                sighting["is_address"],
                sighting["offset"],
                address,
                Depths(*(depths.get(number, 0) for number in range(REGISTERS))),
                (ctypes.c_uint64 * len(hops))(*hops),
                len(hops),
            )
        )
