"""The rows of `report --by`, which groups the copies by something other than their array."""

import enum
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from xfertrace.model.streams import Stream, streams_of
from xfertrace.naming.arrays import Array
from xfertrace.naming.groups import Group, Labels
from xfertrace.naming.name import Name
from xfertrace.text import printable
from xfertrace.trace.database import Process
from xfertrace.trace.devices import Device


class By(str, enum.Enum):
    ARRAY = "array"
    SITE = "site"
    RANGE = "range"
    STREAM = "stream"
    RANK = "rank"
    DEVICE = "device"


_RANGES = """
    SELECT process, id, text FROM raw.strings
    SEMI JOIN (SELECT process, "range" AS id FROM group_totals) USING (process, id)
"""
_PARTS = """
    SELECT process, "group", device, stream, "range", host_memory, time_basis, file_offset,
        copies, inferred_copies, descriptor_copies, bytes, segments,
        time_ns, staging_ns, host_ns, wait_ns, device_ns
    FROM merged_groups(by_stream := {by_stream}, by_range := {by_range}) ORDER BY start, first_id
"""


def _on_device(stream: Stream) -> str:
    ordinal = stream.device_ordinal
    return stream.name if ordinal is None else f"{stream.name} on device {ordinal}"


def labelled_groups(
    process: Process,
    arrays: Sequence[Array],
    devices: Mapping[int, Device],
    by_range: bool,
    by_stream: bool,
) -> list[list[Group]]:
    """Each array's groups with their labels, for one file. They are split by NVTX range and by
    stream only on request, as a program can have a new one of either for each copy."""
    file = process.file
    streams = {s.id: _on_device(s) for s in streams_of(process).values()} if by_stream else {}
    ranges = {r["id"]: printable(r["text"]) for r in process.rows(_RANGES)} if by_range else {}

    def labels(device: int, stream: str | None = None, nvtx_range: str | None = None) -> Labels:
        return Labels(file.rank, file.host, devices.get(device), stream, nvtx_range)

    if not (by_stream or by_range):
        return [[replace(g, labels=labels(g.device_id)) for g in array.groups] for array in arrays]
    parts: list[list[Group]] = [[] for _ in arrays]
    by_id = {g.id: (g, own) for own, array in zip(parts, arrays, strict=True) for g in array.groups}
    for row in process.rows(_PARTS.format(by_stream=by_stream, by_range=by_range)):
        whole, own = by_id[row["group"]]
        named = labels(row["device"], streams.get(row["stream"]), ranges.get(row["range"]))
        group = Group.of(row, whole.key, whole.site, named)
        own.append(replace(group, part=whole.part, form=whole.form))
    return parts


def _key_and_name(labels: Labels, by: By) -> tuple[Hashable, str | None]:
    if by is By.RANK:
        return labels.rank, None if labels.rank is None else f"rank {labels.rank}"
    if by is By.DEVICE and (device := labels.device):
        host = f" on {labels.host}" if labels.host and not device.uuid else ""
        return device.identity(labels.host), f"{device}{host}"
    name = getattr(labels, by.value)
    return name, name


def regroup(arrays: Iterable[Array], by: By) -> list[Array]:
    """Each `Array` of the result stands for one site, range, stream, rank or device."""
    rows: dict[Hashable, Array] = {}
    for group in (group for array in arrays for group in array.groups):
        direction, site = group.key.direction, group.site
        if by is By.SITE:
            key: Hashable = site and site.identity
            fresh = Array(direction, [site] if site else [], [], None, None)
        else:
            key, name = _key_and_name(group.labels, by)
            name = f"(no {by.value})" if name is None else name
            fresh = Array(direction, [], [], Name(name, by.value), None)
        rows.setdefault((direction, key), fresh).groups.append(replace(group, part=None, form=None))
    return list(rows.values())
