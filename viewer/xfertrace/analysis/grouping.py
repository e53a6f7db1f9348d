"""The same copies, in rows by something other than their array."""

import enum
from collections.abc import Hashable, Iterable, Mapping, Sequence

from xfertrace.naming.arrays import Array
from xfertrace.naming.name import Name
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row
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
    SELECT "group", device, stream, "range", direction, host_memory, time_basis, file_offset,
        copies, inferred_copies, descriptor_copies, bytes, segments,
        time_ns, host_ns, wait_ns, device_ns
    FROM merged_groups(by_stream := {by_stream}, by_range := {by_range}) ORDER BY start, first_id
"""
_STREAMS = """
    SELECT s.*, d.api, d.ordinal FROM raw.streams s
    LEFT JOIN raw.devices d ON d.process = s.process AND d.id = s.device
"""


def _stream_name(stream: Row) -> str:
    if stream["order"] == "LEGACY":
        name = "default stream"
    elif stream["thread"]:
        name = f"thread {stream['thread']}'s stream"
    else:
        name = f"{'queue' if stream['api'] == 'OpenCL' else 'stream'} {stream['id']}"
    return name if stream["ordinal"] is None else f"{name} on device {stream['ordinal']}"


class Labels:
    """What one file's ids stand for, which is all that another process has in common with it."""

    def __init__(
        self,
        database: Database,
        devices: Mapping[int, Device],
        has_ranges: bool,
        has_streams: bool = True,
    ) -> None:
        self._database, self._devices = database, devices
        self._has_ranges, self._has_streams = has_ranges, has_streams
        streams = database.rows(_STREAMS) if has_streams else []
        self._streams = {row["id"]: _stream_name(row) for row in streams}
        ranges = database.rows(_RANGES) if has_ranges else []
        self._ranges = {row["id"]: printable(row["text"]) for row in ranges}

    def split(self, arrays: Sequence[Array]) -> list[list[Row]]:
        """Each array's groups, divided by stream and by range as far as those are told apart."""
        if not (self._has_streams or self._has_ranges):
            return [array.groups for array in arrays]
        parts: list[list[Row]] = [[] for _ in arrays]
        owners = {
            group["group"]: (own, {"site": group["site"], "mapped_file": group["mapped_file"]})
            for own, array in zip(parts, arrays, strict=True)
            for group in array.groups
        }
        query = _PARTS.format(by_stream=self._has_streams, by_range=self._has_ranges)
        for part in self._database.rows(query):
            own, named = owners[part["group"]]
            part.update(named)
            own.append(part)
        return parts

    def of(self, group: Row) -> Row:
        return {
            "device": self._devices.get(group["device"]),
            "stream": self._streams.get(group["stream"]),
            "range": self._ranges.get(group["range"]),
        }


def _key_and_name(group: Row, by: By) -> tuple[Hashable, str | None]:
    file, device = group["file"], group["device"]
    if by is By.RANK:
        return file.rank, None if file.rank is None else f"rank {file.rank}"
    if by is By.DEVICE and device:
        host = f" on {file.host}" if file.host and not device.uuid else ""
        return device.identity(file.host), f"{device}{host}"
    return group[by.value], group[by.value]


def regroup(arrays: Iterable[Array], by: By) -> list[Array]:
    """The groups have their labels, and their `file`."""
    rows: dict[Hashable, Array] = {}
    for group in (group for array in arrays for group in array.groups):
        direction, site = group["direction"], group["site"]
        if by is By.SITE:
            key: Hashable = site and site.identity
            fresh = Array(direction, [site] if site else [], [], None, None)
        else:
            key, name = _key_and_name(group, by)
            name = f"(no {by.value})" if name is None else name
            fresh = Array(direction, [], [], Name(name, by.value), None)
        rows.setdefault((direction, key), fresh).add(group)
    return list(rows.values())
