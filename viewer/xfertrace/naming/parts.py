"""Splits an array of compiled code into parts, if it has several buffers that live at once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from xfertrace.naming.groups import Group

_OTHERS = "(others)"


def number_parts(groups: Sequence[Group], is_collection: bool) -> None:
    """Sets each group's `part`. A buffer is called by its subscript or its member where a variable
    showed that, and is otherwise numbered in the order of first copies.

    Host memory is often allocated anew for each copy, so its buffers count only in a collection.
    """
    if any(group.part for group in groups):
        return
    on_device = {(g.key.allocation_stack, g.key.device_slot) for g in groups if g.key.device_slot}
    is_by_device = len(on_device) > len({stack for stack, _ in on_device}) or (
        is_collection and len(on_device) > 1
    )
    is_by_member = (
        len({group.element for group in groups if group.element[:1] not in ("", "[")}) > 1
    )
    if not (is_by_device or is_by_member or is_collection):
        return
    by_buffer: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        key = group.key
        if is_by_device or is_by_member:
            by_buffer[key.device_slot and (key.allocation_stack, key.device_slot)].append(group)
        else:
            by_buffer[key.host_buffer].append(group)
    if len(by_buffer) < 2:
        return
    elements = [{group.element for group in own if group.element} for own in by_buffer.values()]
    known = [next(iter(own)) for own in elements if len(own) == 1]
    is_distinct = len(set(known)) == len(known)
    for number, ((buffer, own), element) in enumerate(
        zip(by_buffer.items(), elements, strict=True), 1
    ):
        name = element.pop() if is_distinct and len(element) == 1 else f"#{number}"
        for group in own:
            group.part = name if buffer else _OTHERS
