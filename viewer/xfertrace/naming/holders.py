"""The variables that held a copy's pointers, from the recorder's searches and the DWARF."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator

from xfertrace.naming.binary import Holder
from xfertrace.naming.stacks import Stacks
from xfertrace.native import REGISTERS, Depths, Place, SightedPlace
from xfertrace.trace.database import Database, Row

# The process, the call, and SOURCE or TARGET.
Pointer = tuple[int, int, str]

_SIGHTINGS = """
    SELECT s.*, search.call, search.side, search.stack,
        (SELECT list((a.dwarf_register, a.depth)) FROM raw.frame_anchors a
            WHERE a.process = s.process AND a.parent = s.parent AND a.frame = s.frame) AS anchors
    FROM raw.sightings s
    JOIN raw.pointer_searches search ON search.process = s.process AND search.id = s.parent
    WHERE s.place <> 'UNKNOWN'
    ORDER BY s.process, s.id
"""


def _holders_at(sighting: Row, stacks: Stacks) -> Iterator[Holder]:
    place = Place[sighting["place"]]
    calls = stacks.calls((sighting["process"], sighting["stack"]))
    if place is Place.STATIC:
        module, address = stacks.modules.get((sighting["process"], sighting["module"])), 0
    elif sighting["frame"] < len(calls):
        module, address = calls[sighting["frame"]]
    else:
        return
    if module and (binary := stacks.binaries.get(module)):
        hops, depths = sighting["hops"], dict(sighting["anchors"] or ())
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


def find_holders(database: Database, stacks: Stacks) -> dict[Pointer, list[Holder]]:
    """Innermost frame first, then globals. Only searched calls appear."""
    found: dict[Pointer, list[Holder]] = defaultdict(list)
    for sighting in database.rows(_SIGHTINGS):
        holders = found[sighting["process"], sighting["call"], sighting["side"]]
        holders += [holder for holder in _holders_at(sighting, stacks) if holder not in holders]
    return found
