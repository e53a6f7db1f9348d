"""Groups of copies. Naming and the report's rows work on these, and never on single copies.

viewer/native/tables/groups.h says which copies make a group, and `merged_groups` in
trace/tables.sql gives their rows.
"""

import dataclasses
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xfertrace.naming.frame import Frame
from xfertrace.naming.python.paths import Form
from xfertrace.trace.database import Row
from xfertrace.trace.devices import Device


@dataclass(frozen=True)
class GroupKey:
    """All that the names of a group's copies depend on. The numbers are ids in its trace."""

    direction: str
    stack: int
    # The stack that allocated the device memory.
    allocation_stack: int
    # The buffers' numbers of viewer/native/tables/buffers.h, or 0.
    device_slot: int
    host_buffer: int
    # The call at which the recorder searched for the pointers, and the copy's index in its batch.
    searched_call: int
    searched_item: int | None
    source_label: int
    target_label: int
    # For OpenACC: the directive, what the copy does for it, and which of its items the copy holds.
    directive: int
    role: str
    items: tuple[int, ...]
    mapped_file: bytes | None
    device_global: int | None
    # Any staging, the host copy that names the array behind a pinned buffer, and that array's
    # label.
    staging: str | None
    staging_stack: int
    staging_search: int
    staging_label: int
    # The inspections of the copied array, and of the one that received an upload.
    inspection: int
    receiver: int

    @property
    def is_of_temporary(self) -> bool:
        return self.staging not in (None, "bounced")

    @classmethod
    def of(cls, row: Row) -> "GroupKey":
        values = {column.name: row[column.name] for column in dataclasses.fields(cls)}
        return cls(**values | {"items": tuple(row["items"])})


class Totals(NamedTuple):
    """Each is also a column of a group's row, and a field of the report's `ArrayRow`."""

    copies: int
    inferred_copies: int
    descriptor_copies: int
    bytes: int
    segments: int | None
    time_ns: int
    staging_ns: int
    host_ns: int
    wait_ns: int | None
    device_ns: int | None


_totals_in = operator.itemgetter(*Totals._fields)


class Labels(NamedTuple):
    """What `report --by` can group by. Unlike ids, these mean the same in every process."""

    rank: int | None = None
    host: str | None = None
    device: Device | None = None
    stream: str | None = None
    range: str | None = None


@dataclass
class Group:
    id: int
    key: GroupKey
    # The user's call site.
    site: Frame | None
    device_id: int
    # Of the program's own array, if that was staged.
    host_memory: str | None
    time_basis: str
    # The lowest offset copied, if the host memory is a mapped file.
    file_offset: int
    totals: Totals
    labels: Labels
    # Its part of the array, or else the array's shape and type, where those are known.
    part: str | None = None
    form: Form | None = None
    # In compiled code: what would tell it from the array's other buffers, if there are any.
    element: str = ""

    @classmethod
    def of(cls, row: Row, key: GroupKey, site: Frame | None, labels: Labels) -> "Group":
        traits = row["device"], row["host_memory"], row["time_basis"], row["file_offset"] or 0
        return cls(row["group"], key, site, *traits, Totals(*_totals_in(row)), labels)


def totals_of_groups(groups: Sequence[Group]) -> Totals:
    """A total is unknown if it is unknown for any of the groups."""
    if len(groups) == 1:
        return groups[0].totals
    columns = zip(*(group.totals for group in groups), strict=True)
    return Totals._make(None if None in terms else sum(terms) for terms in columns)
