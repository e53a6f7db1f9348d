"""Gives the copies of one buffer the best name that any of them, or its allocation, has.

The recorder searches for only a few of a stack's pointers, and a variable may be out of sight at
one call and not at the next. Without this, one array would be split into a named and an unnamed
row. But an allocator or a pool soon hands freed memory to another array, which limits each rule.
"""

import bisect
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from xfertrace.naming.described import Described, sets_of
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.name import Name, Rank, rank_of
from xfertrace.naming.namer import Namer
from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Stacks

_MOST_COMPARED = 16


def _agreed(names: Iterable[Name | None]) -> Name | None:
    """The best of the names, unless another as good differs from it."""
    known = [name for name in names if name and not name.is_last_resort]
    best = min(known, key=rank_of, default=None)
    return best if best and all(n.text == best.text for n in known if n.rank == best.rank) else None


def _takes(own: Described, name: Name | None, best: Name, named: Sequence[Described]) -> bool:
    """Whether a group's `name` gives way to `best`, which the groups `named` have. That holds for
    their stacks, for the time in which they were in use, and where `best` only adds an owner or a
    subscript."""
    if rank_of(name) <= best.rank:
        return False
    if name and not name.is_last_resort and re.search(rf"\b{re.escape(name.text)}\b", best.text):
        return True
    others = named[:_MOST_COMPARED]
    return any(own.key.stack == other.key.stack or own.overlaps_in_time(other) for other in others)


def distrust_unsearched(groups: Sequence[Described]) -> None:
    """Where the values overruled a stack's text, it is no better for copies that were not
    searched."""

    def kept(name: Name | None, searched: set[str | None]) -> Name | None:
        is_written = name and name.named_by == "source" and name.rank is Rank.OWN
        return None if name and is_written and searched - {name.text} else name

    for own in sets_of(groups, lambda group: (group.key.stack, group.key.direction)):
        searched = [group.found for group in own if group.key.searched_call]
        hosts = {found.host.text if found.host else None for found in searched}
        devices = {found.device.text if found.device else None for found in searched}
        for group in (group for group in own if not group.key.searched_call):
            found = group.found
            group.found = replace(
                found, host=kept(found.host, hosts), device=kept(found.device, devices)
            )


def share_device_names(groups: Sequence[Described]) -> None:
    def place(group: Described) -> Hashable:
        return group.device_buffer and (group.device_buffer, group.row["device_offset"])

    for own in sets_of(groups, place) + sets_of(groups, lambda group: group.both_buffers):
        if best := _agreed(group.found.device for group in own):
            named = [group for group in own if group.found.device == best]
            for group in own:
                if _takes(group, group.found.device, best, named):
                    group.found = replace(group.found, device=best)


def _is_out_of_scope(made: Name, key: GroupKey, stacks: Stacks) -> bool:
    """Whether a local that took an allocation belongs to a function that has returned by the time
    of the copy. That cannot be told of another thread's."""
    makers = user_path(stacks.frames(key.allocation_stack))
    copiers = user_path(stacks.frames(key.stack))
    is_same_thread = makers and copiers and makers[-1].function == copiers[-1].function
    return bool(made.line and is_same_thread and all(f.function != made.function for f in copiers))


def name_by_allocation(groups: Sequence[Described], namer: Namer, stacks: Stacks) -> None:
    """Where a block is carved up, its variable names only the array at its start."""
    transfers = (group for group in groups if group.key.direction in ("HtoD", "DtoH"))
    for own in sets_of(transfers, lambda group: group.device_buffer):
        first = min(own, key=lambda group: group.row["device_offset"])
        for group in own:
            key, found = group.key, group.found
            is_at_start = group.row["device_offset"] == first.row["device_offset"]
            is_first = is_at_start or key.host_buffer == first.key.host_buffer
            if not is_first or rank_of(found.device) is Rank.OWN:
                continue
            made = namer.name_at_allocation(key.allocation_stack)
            if (
                made
                and made.rank < rank_of(found.device)
                and not _is_out_of_scope(made, key, stacks)
            ):
                group.found = replace(found, device=made, doubt=None if found.host else found.doubt)


def _would_have_been_found(own: Described, named: Described, stacks: Stacks) -> bool:
    """Whether another stack's search for the very same pointer had the named local in reach, and
    did not find it there. The memory is then a temporary's, as when a loop frees and allocates in
    turn."""
    name = named.found.host
    if not name or not name.line or name.text in own.found.aliases or not own.key.searched_call:
        return False
    if own.key.stack == named.key.stack or rank_of(own.found.host) < Rank.LAST_RESORT:
        return False
    is_in_reach = any(frame.function == name.function for frame in stacks.frames(own.key.stack))
    return is_in_reach and own.row["other_address"] == named.row["other_address"]


def _share_host_name(groups: Sequence[Described], best: Name, stacks: Stacks) -> None:
    named = [group for group in groups if group.found.host == best]
    buffer = named[0].found.staging_buffer
    for group in groups:
        if _takes(group, group.found.host, best, named) and not _would_have_been_found(
            group, named[0], stacks
        ):
            group.found = replace(group.found, host=best, doubt=None, staging_buffer=buffer)


def share_host_names(groups: Sequence[Described], stacks: Stacks) -> None:
    """Among the copies between two buffers, and then among one stack's copies to a collection."""

    def collection(group: Described) -> Hashable:
        device = group.found.device
        return (group.key.stack, device.text) if device and device.is_collection else None

    for own in sets_of(groups, lambda group: group.both_buffers):
        if best := _agreed(group.found.host for group in own):
            _share_host_name(own, best, stacks)
    for own in sets_of(groups, collection):
        if (best := _agreed(group.found.host for group in own)) and best.is_collection:
            _share_host_name(own, replace(best, part=""), stacks)


def name_views_by_their_arrays(groups: Sequence[Described]) -> None:
    """A view of an array's start holds the same pointer as the array, so the values cannot tell the
    two apart. The array is the one whose copies reach furthest."""
    for own in sets_of(groups, lambda group: group.both_buffers):
        named = [group for group in own if rank_of(group.found.host) is Rank.OWN]
        whole = max(named, key=lambda group: group.row["other_end"], default=None)
        if not whole or not (name := whole.found.host):
            continue
        for group in (group for group in own if name.text in group.found.aliases):
            view = group.found.host
            is_shorter = group.row["other_end"] < whole.row["other_end"]
            # A namesake in another function is an earlier or a later array at the same address.
            is_view = view and view.text != name.text and view.text in whole.found.aliases
            if not view or (is_shorter and is_view):
                group.found = replace(group.found, host=name, device=whole.found.device, doubt=None)


def name_within_arrays(groups: Sequence[Described]) -> None:
    """For slices with gaps between them, of an array whose type gives its size."""

    def start_of(group: Described) -> int:
        return int(group.row["other_address"])

    for own in sets_of(groups, lambda group: group.key.stack):
        arrays = sorted(
            (g for g in own if g.found.extent and rank_of(g.found.host) is Rank.OWN), key=start_of
        )
        for group in (group for group in own if rank_of(group.found.host) > Rank.OWN):
            if at := bisect.bisect(arrays, start_of(group), key=start_of):
                array = arrays[at - 1]
                if group.row["other_end"] <= start_of(array) + array.found.extent:
                    group.found = replace(group.found, host=array.found.host, doubt=None)
