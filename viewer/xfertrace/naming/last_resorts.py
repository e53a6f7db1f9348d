"""Where the host's memory is only a wrapper's or a library's, a row takes the device's name."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from xfertrace.naming.described import Described, sets_of
from xfertrace.naming.description import Description
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.name import Name, Rank, rank_of
from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Stacks


def _is_wrappers_memory(found: Description, key: GroupKey, stacks: Stacks) -> bool:
    host, device = found.host, found.device
    if key.direction not in ("HtoD", "DtoH") or not device or device.is_last_resort:
        return False
    frames = stacks.frames(key.stack)
    if not (own := user_path(frames)) or own[0].position or key.staging_stack:
        return False
    if not host:
        # The frames within a direct call are the runtime's, which have no source.
        return any(frame.file for frame in frames[: frames.index(own[0])])
    # A device's buffer that the wrapper spells itself is shared by all that pass through it.
    root = re.escape(re.split(r"\W", device.text)[0])
    if re.search(rf"(?<![.>])\b{root}\b", own[0].text or device.text):
        return False
    if host.is_last_resort:
        # A plain parameter is an array of some caller's, which has a name that was not found.
        return bool(host.part or host.is_collection or not host.text.isidentifier())
    wrappers = own[: own.index(stacks.user_path(key.stack)[0])]
    return bool(host.line) and any(frame.function == host.function for frame in wrappers)


def _by_device(found: Description) -> Description:
    host, device = found.host, found.device
    is_temporary = host and device and not host.is_last_resort and host.text != device.text
    temporary = host.text if host and is_temporary else None
    return replace(found, host=device, staging_buffer=found.staging_buffer or temporary)


def with_last_resort_replaced(found: Description, key: GroupKey, stacks: Stacks) -> Description:
    """For a copy that is judged alone, as in a running program."""
    return _by_device(found) if _is_wrappers_memory(found, key, stacks) else found


def _are_several_arrays(groups: Sequence[Described], stacks: Stacks) -> bool:
    hosts = (group.found.host for group in groups)
    temporaries = {host for host in hosts if host and not host.is_last_resort}
    others = [group for group in groups if group.found.host not in temporaries]
    sites = {stacks.user_path(group.key.stack)[0].identity for group in others}
    on_host = {group.key.host_buffer for group in others}
    on_device = {group.device_buffer for group in others}
    return len(temporaries) > 1 or (len(sites) > 1 and len(on_host) > len(on_device))


def replace_last_resorts(groups: Sequence[Described], stacks: Stacks) -> None:
    """It leaves those whose device's array is a buffer that several arrays go to."""

    def partner(group: Described) -> Hashable:
        return group.found.device, group.key.direction

    replaceable = []
    named: dict[Hashable, set[Name | None]] = defaultdict(set)
    for group in groups:
        if _is_wrappers_memory(group.found, group.key, stacks):
            replaceable.append(group)
        elif rank_of(group.found.host) < Rank.LAST_RESORT:
            named[partner(group)].add(group.found.host)
    for own in sets_of(replaceable, partner):
        if len(named[partner(own[0])]) < 2 and not _are_several_arrays(own, stacks):
            for group in own:
                group.found = _by_device(group.found)
