"""Which copies belong to one array."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.places import is_users, user_path
from xfertrace.naming.stacks import Frame, Stacks
from xfertrace.trace.database import Database, Row

# The copies of one stack to or from the memory that one stack allocated.
_GROUPS = """
    SELECT k.process, k.direction, k.stack, coalesce(allocation.stack, 0) AS allocation_stack,
        k.host_memory, k.time_basis,
        min(CASE k.direction WHEN 'DtoH' THEN k.target ELSE k.source END) AS other_address,
        min(CASE k.direction WHEN 'DtoD' THEN k.source_memory END) AS other_memory,
        count(*) AS copies,
        count(*) FILTER (k.is_inferred) AS inferred_copies,
        sum(k.bytes) AS bytes, sum(k.segments) AS segments,
        sum(k.time_ns) AS time_ns, sum(k.host_ns) AS host_ns,
        CASE WHEN count(k.wait_ns) = count(*) THEN sum(k.wait_ns) END AS wait_ns,
        CASE WHEN count(k.device_ns) = count(*) THEN sum(k.device_ns) END AS device_ns
    FROM copies k
    LEFT JOIN raw.memory m ON m.process = k.process
        AND m.id = CASE k.direction WHEN 'DtoH' THEN k.source_memory ELSE k.target_memory END
    LEFT JOIN calls allocation ON allocation.process = m.process AND allocation.id = m.call
    GROUP BY ALL
    ORDER BY min(k.start)
"""


@dataclass
class Array:
    """One array in one direction. Paths run from a call site out through its callers."""

    direction: str
    path: list[Frame]
    allocation_path: list[Frame]
    groups: list[Row] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.path[0]) if self.path else "unknown"


def _identity(path: Sequence[Frame]) -> Hashable:
    return tuple(frame.identity for frame in path)


def find_arrays(database: Database, stacks: Stacks) -> list[Array]:
    """Copies from one site are one array if they agree in two of these three: their callers, where
    their device memory was allocated, and the memory on their other side."""
    arrays = []
    known: dict[Hashable, Array] = {}
    for group in database.rows(_GROUPS):
        process = group["process"]
        path = user_path(stacks.frames((process, group["stack"])))
        # A library's allocator hands one block to many arrays, so it tells none apart.
        allocation = user_path(stacks.frames((process, group["allocation_stack"])))
        allocation = [frame for frame in allocation if is_users(frame)]
        site = (group["direction"], _identity(path[:1]))
        traits = (
            ("callers", _identity(path)),
            ("allocation", _identity(allocation)),
            ("other side", process, group["other_address"], group["other_memory"]),
        )
        keys = [(site, pair) for pair in itertools.combinations(traits, 2)]
        array = next((known[key] for key in keys if key in known), None)
        if array is None:
            array = Array(group["direction"], path, allocation)
            arrays.append(array)
        for key in keys:
            known.setdefault(key, array)
        array.groups.append(group)
    return arrays


def _first_difference(path: Sequence[Frame], others: Sequence[Sequence[Frame]]) -> Frame | None:
    """The innermost frame by which the path has parted from all the others."""
    for depth, frame in enumerate(path, 1):
        if all(_identity(other[:depth]) != _identity(path[:depth]) for other in others):
            return frame
    return None


def tell_apart(arrays: Sequence[Array]) -> list[str | None]:
    """For each array that shares its name and direction with another, what is its own."""
    namesakes = defaultdict(list)
    for array in arrays:
        namesakes[array.name, array.direction].append(array)

    def distinction(array: Array) -> str | None:
        others = [other for other in namesakes[array.name, array.direction] if other is not array]
        if not others:
            return None
        if caller := _first_difference(array.path, [other.path for other in others]):
            return f"in {caller.file}" if caller is array.path[0] else f"called from {caller.where}"
        allocation = _first_difference(array.allocation_path, [o.allocation_path for o in others])
        if allocation:
            return f"allocated at {allocation.where}"
        parts = [f"called from {frame.where}" for frame in array.path[1:2]]
        parts += [f"allocated at {frame.where}" for frame in array.allocation_path[:1]]
        return ", ".join(parts) or None

    return [distinction(array) for array in arrays]
