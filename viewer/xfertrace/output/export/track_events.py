"""Perfetto's TrackEvent packets, in protobuf's wire format.

The field numbers are those of perfetto_trace.proto. A trace is a run of packets, so it can be
written as it is made. The packets that begin and end slices are nearly all of it, and are encoded
a batch at a time by viewer/native/perfetto/track_events_api.cpp.
"""

import array
import ctypes
from typing import BinaryIO

import pyarrow as pa

from xfertrace import native
from xfertrace.errors import XfertraceError

_TRACE_PACKET = 1
# The fields of TracePacket.
_SEQUENCE_ID, _INTERNED, _SEQUENCE_FLAGS, _DESCRIPTOR = 10, 12, 13, 60
_STATE_CLEARED, _NEEDS_STATE = 1, 2
# The fields of InternedData, and of each of its entries.
_CATEGORIES, _NAMES, _KEYS, _STRINGS = 1, 2, 3, 29
_ENTRY_ID, _ENTRY_TEXT = 1, 2
# The fields of TrackDescriptor, ProcessDescriptor and ThreadDescriptor.
_UUID, _TRACK_NAME, _PROCESS, _THREAD, _PARENT = 1, 2, 3, 4, 5
_PID, _TID, _THREAD_NAME, _PROCESS_NAME = 1, 2, 5, 6

_VARINT, _DELIMITED = 0, 2
# How the native encoder is told of a missing argument.
_NULL = -(1 << 63)
# The first columns of a table of slices. Those after them are their arguments.
_SLICE = pa.schema({"category": pa.string(), "name": pa.string(), "flows": pa.list_(pa.int64())})


def _varint(value: int) -> bytes:
    value &= 0xFFFF_FFFF_FFFF_FFFF
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3 | _VARINT) + _varint(value)


def _nested(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | _DELIMITED) + _varint(len(content)) + content


_IN_SEQUENCE = _number(_SEQUENCE_ID, 1) + _number(_SEQUENCE_FLAGS, _NEEDS_STATE)


def integers(column: pa.Array, null: int = _NULL) -> "array.array[int]":
    """The column's values, with `null` for the missing ones. Arrow's own `to_pylist` takes many
    times as long."""
    filled = column.cast(pa.int64()).fill_null(null)
    values = array.array("q")
    values.frombytes(filled.buffers()[1].slice(filled.offset * 8, len(filled) * 8))
    return values


def address_of(values: "array.array[int]") -> int:
    return values.buffer_info()[0]


class TrackEventWriter:
    """Interns strings, so that each is written once. A method that makes a track returns its id."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self._tracks = 0
        self._ids: dict[tuple[int, str], int] = {}
        self._new_texts: list[bytes] = []
        first = _number(_SEQUENCE_ID, 1) + _number(_SEQUENCE_FLAGS, _STATE_CLEARED)
        out.write(_nested(_TRACE_PACKET, first))

    def process(self, pid: int, name: str) -> int:
        process = _number(_PID, pid) + _nested(_PROCESS_NAME, name.encode())
        return self._describe(_nested(_PROCESS, process))

    def thread(self, pid: int, tid: int, name: str) -> int:
        thread = _number(_PID, pid) + _number(_TID, tid) + _nested(_THREAD_NAME, name.encode())
        return self._describe(_nested(_THREAD, thread))

    def track(self, parent: int, name: str) -> int:
        return self._describe(_number(_PARENT, parent) + _nested(_TRACK_NAME, name.encode()))

    def write_events(
        self, events: native.Placed, tracks: "array.array[int]", slices: pa.Table | None = None
    ) -> None:
        """`tracks` has the id of each lane's track. `slices` are those that the events begin, with
        the columns `category`, `name` and `flows`, then one for each argument. Slices that share a
        flow's id are joined by an arrow."""
        slices = _SLICE.empty_table() if slices is None else slices
        categories, names, flows, *values = (column.combine_chunks() for column in slices.columns)
        # These variables keep the arrays alive while the encoder has their addresses.
        columns = (
            self._ids_of(_CATEGORIES, categories),
            self._ids_of(_NAMES, names),
            integers(flows.offsets),
            integers(flows.values),
        )
        are_texts = [pa.types.is_string(column.type) for column in values]
        values = [
            self._ids_of(_STRINGS, column) if is_text else integers(column)
            for column, is_text in zip(values, are_texts, strict=True)
        ]
        keys = (self._intern(_KEYS, key) for key in slices.column_names[len(_SLICE) :])
        arguments = (native.SliceArgument * len(values))(
            *map(native.SliceArgument, keys, are_texts, map(address_of, values))
        )
        if self._new_texts:
            self._packet(_nested(_INTERNED, b"".join(self._new_texts)))
            self._new_texts.clear()
        # An error in a callback would be lost, so the file is written after the call.
        packets: list[bytes] = []
        native.library().xft_encode_track_events(
            native.Slices(*map(address_of, columns), arguments, len(arguments), address_of(tracks)),
            events.events,
            events.event_count,
            native.PacketsCallback(lambda data, size: packets.append(ctypes.string_at(data, size))),
        )
        if not packets:
            raise XfertraceError("there is not enough memory to encode the Perfetto trace")
        self._out.write(packets[0])

    def _ids_of(self, kind: int, texts: pa.Array) -> "array.array[int]":
        encoded = texts.dictionary_encode()
        ids = [self._intern(kind, text) for text in encoded.dictionary.to_pylist()]
        return integers(pa.array(ids, pa.int64()).take(encoded.indices))

    def _intern(self, kind: int, text: str) -> int:
        if (kind, text) not in self._ids:
            number = self._ids[kind, text] = len(self._ids) + 1
            entry = _number(_ENTRY_ID, number) + _nested(_ENTRY_TEXT, text.encode())
            self._new_texts.append(_nested(kind, entry))
        return self._ids[kind, text]

    def _describe(self, fields: bytes) -> int:
        self._tracks += 1
        self._packet(_nested(_DESCRIPTOR, _number(_UUID, self._tracks) + fields))
        return self._tracks

    def _packet(self, fields: bytes) -> None:
        self._out.write(_nested(_TRACE_PACKET, fields + _IN_SEQUENCE))
