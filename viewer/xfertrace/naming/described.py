"""A group of copies, with what is known of its array so far."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from xfertrace.naming.description import Description
from xfertrace.naming.groups import GroupKey
from xfertrace.trace.database import Row


@dataclass
class Described:
    key: GroupKey
    row: Row
    found: Description

    @property
    def device_buffer(self) -> Hashable:
        """None if its buffers are not told apart."""
        return (self.key.allocation_stack, self.key.device_slot) if self.key.device_slot else None

    @property
    def both_buffers(self) -> Hashable:
        return (self.key.host_buffer, self.device_buffer) if self.key.host_buffer else None

    def overlaps_in_time(self, other: "Described") -> bool:
        own, theirs = self.row, other.row
        return bool(own["start"] <= theirs["last_start"] and theirs["start"] <= own["last_start"])


def sets_of(
    groups: Iterable[Described], key: Callable[[Described], Hashable]
) -> list[list[Described]]:
    """Leaves out the groups whose key is None."""
    found = defaultdict(list)
    for group in groups:
        if (own := key(group)) is not None:
            found[own].append(group)
    return list(found.values())
