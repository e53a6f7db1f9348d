"""A window as bytes, which web/events.js reads.

Inside gzip: the length of a JSON header as 32 bits, that header, and then each column at the offset
that it gives. Three things make it compress far better. `start` holds the differences from one
event to the next, and `device_time` those from `device_span`. And a column has the first bytes of
all its values, then all their second bytes, and so on.
"""

import gzip
import json
import struct
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from xfertrace.output.timeline.events import Window

_ALIGNMENT = 8
_INTEGER_TYPES = (
    ("Uint8", pa.uint8(), range(2**8)),
    ("Uint16", pa.uint16(), range(2**16)),
    ("Int32", pa.int32(), range(-(2**31), 2**31)),
)


def _in_smallest_type(column: pa.Array) -> tuple[str, bytes]:
    """The smallest JavaScript typed array that holds the column: its name, and its bytes."""
    ends = [end or 0 for end in pc.min_max(column).as_py().values()]
    fitting = (pair for *pair, span in _INTEGER_TYPES if all(end in span for end in ends))
    name, kind = next(fitting, ("Float64", pa.float64()))
    values = column.cast(kind, safe=False)
    width = kind.byte_width
    data = values.buffers()[1].to_pybytes()[: len(values) * width] if len(values) else b""
    return name, b"".join(data[byte::width] for byte in range(width))


def _padded(data: bytes, filler: bytes) -> bytes:
    return data + filler * (-len(data) % _ALIGNMENT)


def pack(window: Window, job: Mapping[str, object] | None = None) -> bytes:
    columns, parts, offset = {}, [], 0
    for name in window.events.column_names:
        column = window.events[name].cast(pa.int64()).combine_chunks()
        if name == "start" and len(column):
            column = pa.concat_arrays([column[:1], pc.subtract(column[1:], column[:-1])])
        if name == "device_time":
            column = pc.subtract(column, window.events["device_span"].combine_chunks())
        kind, data = _in_smallest_type(column)
        columns[name] = {"type": kind, "offset": offset}
        parts.append(_padded(data, b"\0"))
        offset += len(parts[-1])
    header = {
        "from": window.start,
        "to": window.finish,
        "step": window.step,
        "length": window.events.num_rows,
        "columns": columns,
        "labels": window.labels,
        "job": job,
    }
    text = _padded(json.dumps(header).encode(), b" ")
    return gzip.compress(b"".join([struct.pack("<I4x", len(text)), text, *parts]), 4, mtime=0)
