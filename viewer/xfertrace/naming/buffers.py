"""Gives all copies of one buffer the best name that any of them, or its allocation, has.

The recorder searches for only a few of a stack's pointers, and a variable may be out of sight at
one call and not at the next. Without this, one array would be split into a named and an unnamed
row.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from xfertrace.naming.by_value import parts_of
from xfertrace.naming.description import Description
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.name import Name
from xfertrace.naming.namer import Namer
from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Row

_MOST_COMPARED = 16


class Described(NamedTuple):
    key: GroupKey
    row: Row
    found: Description

    @property
    def device_buffer(self) -> Hashable:
        """Device memory that was allocated out of sight is known by its address."""
        return self.key.allocation_stack, self.key.device_slot

    def overlaps_in_time(self, other: "Described") -> bool:
        own, theirs = self.row, other.row
        return bool(own["start"] <= theirs["last_start"] and theirs["start"] <= own["last_start"])


def _rank(name: Name | None) -> int:
    return name.rank if name else 3


def _agreed(names: Iterable[Name | None]) -> Name | None:
    """The best of the names, unless another as good differs from it. An allocator hands out the
    same memory again, so two names can mean two arrays."""
    known = [name for name in names if name and not name.is_last_resort]
    best = [name for name in known if name.rank == min(map(_rank, known))]
    return best[0] if len({name.text for name in best}) == 1 else None


def _sets(groups: Sequence[Described], key: Callable[[Described], Hashable]) -> Iterable[list[int]]:
    found = defaultdict(list)
    for index, group in enumerate(groups):
        if (own := key(group)) is not None:
            found[own].append(index)
    return found.values()


def _set(groups: list[Described], index: int, **changes: object) -> None:
    groups[index] = groups[index]._replace(found=replace(groups[index].found, **changes))  # type: ignore[arg-type]


def _distrust_unsearched(groups: list[Described]) -> None:
    """Where the values overruled a stack's text, it is no better for copies that were not
    searched."""
    for indices in _sets(groups, lambda group: (group.key.stack, group.key.direction)):
        searched = [groups[i].found for i in indices if groups[i].key.searched_call]
        for index in (i for i in indices if not groups[i].key.searched_call and searched):
            for side in ("host", "device"):
                name: Name | None = getattr(groups[index].found, side)
                if name and name.named_by == "source" and name.rank == 0:
                    others = {getattr(found, side) for found in searched}
                    if any(not other or other.text != name.text for other in others):
                        _set(groups, index, **{side: None})


def _is_out_of_scope(made: Name, key: GroupKey, stacks: Stacks) -> bool:
    """Whether a local that took an allocation belongs to a function that has returned by the time
    of the copy. That cannot be told of another thread's."""
    makers, copiers = (
        user_path(stacks.frames(stack)) for stack in (key.allocation_stack, key.stack)
    )
    is_same_thread = makers and copiers and makers[-1].function == copiers[-1].function
    return bool(made.line and is_same_thread and all(f.function != made.function for f in copiers))


def _is_same_use(own: Described, named: Sequence[Described], name: Name | None, best: Name) -> bool:
    """An allocator or a pool soon hands freed memory to another array. So a name holds only for the
    same stack, or for a time when the named array was in use, or if it only says which element of a
    collection is meant."""
    if name and name.rank == 1 and re.match(rf"{re.escape(name.text)}\W", best.text):
        return True
    others = named[:_MOST_COMPARED]
    return any(own.key.stack == g.key.stack or own.overlaps_in_time(g) for g in others)


def _share_device_names(groups: list[Described]) -> None:
    def place(group: Described) -> Hashable:
        return (group.device_buffer, group.row["device_offset"]) if group.key.device_slot else None

    for key in (place, _pair):
        for indices in _sets(groups, key):
            if not (best := _agreed(groups[index].found.device for index in indices)):
                continue
            named = [groups[index] for index in indices if groups[index].found.device == best]
            for index in indices:
                if _rank(groups[index].found.device) > best.rank and _is_same_use(
                    groups[index], named, groups[index].found.device, best
                ):
                    _set(groups, index, device=best)


def _name_by_allocation(groups: list[Described], namer: Namer, stacks: Stacks) -> None:
    """Where a block is carved up, its variable names only the array at its start."""
    for indices in _sets(
        groups, lambda group: group.device_buffer if group.key.device_slot else None
    ):
        first = min((groups[index] for index in indices), key=lambda g: g.row["device_offset"])
        for index in indices:
            key, row, found = groups[index]
            is_first = row["device_offset"] == first.row["device_offset"]
            if _rank(found.device) == 0 or not (
                is_first or key.host_buffer == first.key.host_buffer
            ):
                continue
            made = (
                namer.name_at_allocation(key.allocation_stack)
                if key.direction in ("HtoD", "DtoH")
                else None
            )
            if made and made.rank < _rank(found.device) and not _is_out_of_scope(made, key, stacks):
                _set(groups, index, device=made, doubt=None if found.host else found.doubt)


def _pair(group: Described) -> Hashable:
    return (group.key.host_buffer, group.device_buffer) if group.key.host_buffer else None


def _would_have_been_found(own: Described, named: Described, stacks: Stacks) -> bool:
    """Whether another stack's search for the very same pointer had the named local in reach, and
    did not find it there. The memory is then a temporary's, as when a loop frees and allocates in
    turn."""
    name = named.found.host
    if not name or not name.line or name.text in own.found.aliases or not own.key.searched_call:
        return False
    is_same_pointer = own.row["other_address"] == named.row["other_address"]
    is_in_reach = any(frame.function == name.function for frame in stacks.frames(own.key.stack))
    return own.key.stack != named.key.stack and is_same_pointer and is_in_reach


def _share_host_names(groups: list[Described], stacks: Stacks) -> None:
    """Among the copies between two buffers, and then among one stack's copies to a collection."""

    def collection(group: Described) -> Hashable:
        device = group.found.device
        return (group.key.stack, device.text) if device and device.rank == 1 else None

    for key in (_pair, collection):
        for indices in _sets(groups, key):
            best = _agreed(groups[index].found.host for index in indices)
            if not best or (key is collection and not best.is_collection):
                continue
            named = [groups[index] for index in indices if groups[index].found.host == best]
            buffer = named[0].found.staging_buffer
            for index in indices:
                own = groups[index]
                if _rank(own.found.host) > 1 and _would_have_been_found(own, named[0], stacks):
                    continue
                name = replace(best, part="") if key is collection else best
                if _rank(own.found.host) > best.rank and _is_same_use(
                    own, named, own.found.host, best
                ):
                    _set(groups, index, host=name, doubt=None, staging_buffer=buffer)


def _name_within_arrays(groups: list[Described]) -> None:
    """For slices with gaps between them, of an array whose type gives its size."""
    for indices in _sets(groups, lambda group: group.key.stack):
        arrays = sorted(
            (groups[i].row["other_address"], i) for i in indices if groups[i].found.extent
        )
        for index in indices:
            row = groups[index].row
            at = bisect.bisect(arrays, (row["other_address"], len(groups)))
            if at and _rank(groups[index].found.host) > 0:
                start, found = arrays[at - 1][0], groups[arrays[at - 1][1]].found
                if row["other_end"] <= start + found.extent and _rank(found.host) == 0:
                    _set(groups, index, host=found.host, doubt=None)


def _is_wrappers_memory(found: Description, key: GroupKey, stacks: Stacks) -> bool:
    """Whether all that is known of the host's side is that a wrapper or a library had it, while the
    array on the device is the caller's."""
    host, device = found.host, found.device
    if key.direction not in ("HtoD", "DtoH") or not device or device.is_last_resort:
        return False
    frames = stacks.frames(key.stack)
    if not (own := user_path(frames)) or own[0].position or key.staging_stack:
        return False
    wrappers = own[: own.index(stacks.user_path(key.stack)[0])]
    # A buffer that the wrapper spells itself is shared by all that pass through it.
    root = re.escape(re.split(r"\W", device.text)[0])
    if host and re.search(rf"(?<![.>])\b{root}\b", own[0].text or device.text):
        return False
    if host:
        is_local = host.line and any(frame.function == host.function for frame in wrappers)
        # A plain parameter is an array of some caller's, which has a name that was not found.
        is_member = host.is_last_resort and (
            host.part or host.is_collection or not host.text.isidentifier()
        )
        return bool(is_member or is_local)
    # The frames within a direct call are the runtime's, which have no source.
    return any(frame.file for frame in frames[: frames.index(own[0])])


def _by_device(found: Description) -> Description:
    host, device = found.host, found.device
    temporary = (
        host.text if host and device and host.rank < 2 and host.text != device.text else None
    )
    return replace(found, host=device, staging_buffer=found.staging_buffer or temporary)


def with_last_resort_replaced(found: Description, key: GroupKey, stacks: Stacks) -> Description:
    return _by_device(found) if _is_wrappers_memory(found, key, stacks) else found


def _replace_last_resorts(groups: list[Described], stacks: Stacks) -> None:
    """Such memory takes the name of the array on the device, unless several arrays go there."""

    def place(group: Described) -> Hashable:
        is_replaced = _is_wrappers_memory(group.found, group.key, stacks)
        return (group.found.device, group.key.direction) if is_replaced else None

    named: dict[Hashable, set[Name | None]] = defaultdict(set)
    for group in groups:
        if _rank(group.found.host) < 2 and not place(group):
            named[group.found.device, group.key.direction].add(group.found.host)
    for indices in _sets(groups, place):
        hosts = [groups[index].found.host for index in indices]
        temporaries = {host for host in hosts if host and not host.is_last_resort}
        # A wrapper's own member is one array wherever it is called from, but a parameter is not.
        passed = [
            groups[i].key for i, host in zip(indices, hosts, strict=True) if host not in temporaries
        ]
        sites = {stacks.user_path(key.stack)[0].identity for key in passed}
        places = {(key.allocation_stack, key.device_slot) for key in passed}
        has_many = len(sites) > 1 and len({key.host_buffer for key in passed}) > len(places)
        if len(temporaries) < 2 and len(named[place(groups[indices[0]])]) < 2 and not has_many:
            for index in indices:
                groups[index] = groups[index]._replace(found=_by_device(groups[index].found))


def _with_keys(group: Described) -> Description:
    """Two names of one buffer are one array if each variable held the pointer at the other's copy.
    Copies of one buffer that have no name are one array too."""
    found, host = group.found, group.found.host
    if not (pair := _pair(group)):
        return found
    others = (alias for alias in found.aliases if host and alias != host.text)
    names = [host, *(frozenset((host and host.text, alias)) for alias in others)]
    keys: tuple[Hashable, ...] = tuple((pair, group.key.direction, name) for name in names)
    # One line can send a variable's successive buffers to many places in a pool.
    keys += ((group.key.stack, group.device_buffer, group.key.direction, host),) if host else ()
    # A collection is one row, whichever of its subscripts and partners on the device are known.
    if host and host.rank == 1:
        keys += ((group.key.stack, group.key.direction, host),)
        keys += ((pair, group.key.direction, tuple(parts_of(host.text))),)
    parts = (name.part for name in (host, found.device) if name and name.part)
    return replace(found, shared_keys=keys, element=next(parts, ""))


def named_by_buffer(
    described: Sequence[Described], namer: Namer, stacks: Stacks
) -> list[Described]:
    """Returns the groups in the same order."""
    is_compiled = [
        not group.key.directive and not any(stacks.python_frames(group.key.stack)[:1])
        for group in described
    ]
    groups = [group for group, wanted in zip(described, is_compiled, strict=True) if wanted]
    _distrust_unsearched(groups)
    _share_device_names(groups)
    _name_by_allocation(groups, namer, stacks)
    _share_host_names(groups, stacks)
    _name_within_arrays(groups)
    _replace_last_resorts(groups, stacks)
    renamed = (group._replace(found=_with_keys(group)) for group in groups)
    return [
        next(renamed) if wanted else group
        for group, wanted in zip(described, is_compiled, strict=True)
    ]
