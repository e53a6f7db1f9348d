"""The same copies, in rows by something other than their array."""

import enum
from collections.abc import Hashable, Iterable

from xfertrace.naming.arrays import Array
from xfertrace.naming.name import Name
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row


class By(str, enum.Enum):
    ARRAY = "array"
    SITE = "site"
    RANGE = "range"
    STREAM = "stream"


_RANGES = """
    SELECT process, id, text FROM raw.strings
    SEMI JOIN (SELECT process, "range" AS id FROM copies) USING (process, id)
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


def _names(database: Database, by: By) -> dict[tuple[int, int], str]:
    if by is By.RANGE:
        return {(r["process"], r["id"]): printable(r["text"]) for r in database.rows(_RANGES)}
    return {(row["process"], row["id"]): _stream_name(row) for row in database.rows(_STREAMS)}


def regroup(database: Database, arrays: Iterable[Array], by: By) -> list[Array]:
    names = _names(database, by)
    rows: dict[Hashable, Array] = {}
    for group in (group for array in arrays for group in array.groups):
        direction, site = group["direction"], group["site"]
        if by is By.SITE:
            key: Hashable = site and site.identity
            fresh = Array(direction, [site] if site else [], [], None, None)
        else:
            key = name = names.get((group["process"], group[by.value]), f"(no {by.value})")
            fresh = Array(direction, [], [], Name(name, by.value), None)
        rows.setdefault((direction, key), fresh).add(group)
    return list(rows.values())
