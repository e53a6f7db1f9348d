"""Makes one array of the groups of compiled code that copy one buffer."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from xfertrace.naming import shared_names
from xfertrace.naming.by_value import parts_of
from xfertrace.naming.described import Described
from xfertrace.naming.last_resorts import replace_last_resorts
from xfertrace.naming.name import Rank
from xfertrace.naming.namer import Namer
from xfertrace.naming.stacks import Stacks


def _keys(group: Described) -> Iterator[Hashable]:
    host, buffers, stack = group.found.host, group.both_buffers, group.key.stack
    yield buffers, host
    if not host:
        return
    # Two names of one buffer are one array if each variable held the pointer at the other's copy.
    yield from (
        (buffers, frozenset((host.text, alias)))
        for alias in group.found.aliases
        if alias != host.text
    )
    # One line can send a variable's successive buffers to many places in a pool.
    yield stack, group.device_buffer, host
    # A collection is one row, whichever of its subscripts and partners on the device are known.
    if host.rank in (Rank.COLLECTION, Rank.PARTIAL):
        yield stack, host
        yield buffers, tuple(parts_of(host.text))


def name_by_buffer(described: Sequence[Described], namer: Namer, stacks: Stacks) -> None:
    """Improves each group's description with what the others show."""
    groups = [
        group
        for group in described
        if not group.key.directive and not any(stacks.python_frames(group.key.stack)[:1])
    ]
    shared_names.distrust_unsearched(groups)
    shared_names.share_device_names(groups)
    shared_names.name_by_allocation(groups, namer, stacks)
    shared_names.share_host_names(groups, stacks)
    shared_names.name_views_by_their_arrays(groups)
    shared_names.name_within_arrays(groups)
    replace_last_resorts(groups, stacks)
    for group in (group for group in groups if group.both_buffers):
        found = group.found
        parts = (name.part for name in (found.host, found.device) if name and name.part)
        keys = tuple((group.key.direction, key) for key in _keys(group))
        group.found = replace(found, shared_keys=keys, element=next(parts, ""))
