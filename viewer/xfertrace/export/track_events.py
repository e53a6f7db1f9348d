"""Perfetto's TrackEvent packets, in protobuf's wire format.

The field numbers are those of perfetto_trace.proto. A trace is a run of packets, so it can be
written as it is made.
"""

import functools
import struct
from collections.abc import Iterable, Sequence
from typing import BinaryIO

_TRACE_PACKET = 1
# Of TracePacket.
_TIMESTAMP, _SEQUENCE_ID, _EVENT, _INTERNED, _SEQUENCE_FLAGS, _DESCRIPTOR = 8, 10, 11, 12, 13, 60
_STATE_CLEARED, _NEEDS_STATE = 1, 2
# Of TrackEvent.
_CATEGORY, _ANNOTATION, _TYPE, _NAME, _TRACK, _FLOW = 3, 4, 9, 10, 11, 47
_BEGIN, _END = 1, 2
# Of DebugAnnotation.
_KEY, _INTEGER, _STRING = 1, 4, 17
# Of InternedData, and of each of its entries.
_CATEGORIES, _NAMES, _KEYS, _STRINGS = 1, 2, 3, 29
_ENTRY_ID, _ENTRY_TEXT = 1, 2
# Of TrackDescriptor, ProcessDescriptor and ThreadDescriptor.
_UUID, _TRACK_NAME, _PROCESS, _THREAD, _PARENT = 1, 2, 3, 4, 5
_PID, _TID, _THREAD_NAME, _PROCESS_NAME = 1, 2, 5, 6

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2
_REMEMBERED_ARGUMENTS = 1 << 14

Argument = tuple[str, int | str | None]


def _varint(value: int) -> bytes:
    value &= 0xFFFF_FFFF_FFFF_FFFF
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


# For tags and lengths, which are few and frequent.
_common_varint = functools.lru_cache(4096)(_varint)


def _number(field: int, value: int) -> bytes:
    return _common_varint(field << 3 | _VARINT) + _varint(value)


def _nested(field: int, content: bytes) -> bytes:
    return _common_varint(field << 3 | _DELIMITED) + _common_varint(len(content)) + content


_common_number = functools.lru_cache(4096)(_number)
_FLOW_TAG = _varint(_FLOW << 3 | _FIXED64)
_IN_SEQUENCE = _number(_SEQUENCE_ID, 1) + _number(_SEQUENCE_FLAGS, _NEEDS_STATE)


class TrackEventWriter:
    """Each text is written once. The methods that make a track return its id."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self._tracks = 0
        self._ids: dict[tuple[int, str], int] = {}
        self._new_texts = b""
        self._argument = functools.lru_cache(_REMEMBERED_ARGUMENTS)(self._encode_argument)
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

    def begin(
        self,
        track: int,
        time: int,
        category: str,
        name: str,
        arguments: Iterable[Argument] = (),
        flows: Sequence[int] = (),
    ) -> None:
        """Slices that share a flow's id are joined by an arrow."""
        fields = [
            _common_number(_CATEGORY, self._intern(_CATEGORIES, category)),
            _common_number(_NAME, self._intern(_NAMES, name)),
            *map(self._argument, arguments),
            *(_FLOW_TAG + struct.pack("<Q", flow) for flow in flows),
        ]
        self._event(track, time, _BEGIN, b"".join(fields))

    def end(self, track: int, time: int) -> None:
        self._event(track, time, _END, b"")

    def _intern(self, kind: int, text: str) -> int:
        if (kind, text) not in self._ids:
            number = self._ids[kind, text] = len(self._ids) + 1
            entry = _number(_ENTRY_ID, number) + _nested(_ENTRY_TEXT, text.encode())
            self._new_texts += _nested(kind, entry)
        return self._ids[kind, text]

    def _encode_argument(self, argument: Argument) -> bytes:
        key, value = argument
        if value is None:
            return b""
        if isinstance(value, str):
            content = _number(_STRING, self._intern(_STRINGS, value))
        else:
            content = _number(_INTEGER, value)
        return _nested(_ANNOTATION, _common_number(_KEY, self._intern(_KEYS, key)) + content)

    def _describe(self, fields: bytes) -> int:
        self._tracks += 1
        self._packet(_nested(_DESCRIPTOR, _number(_UUID, self._tracks) + fields))
        return self._tracks

    def _event(self, track: int, time: int, kind: int, fields: bytes) -> None:
        event = _common_number(_TYPE, kind) + _common_number(_TRACK, track) + fields
        # Perfetto drops an event from before its clock began.
        self._packet(_number(_TIMESTAMP, max(time, 0)) + _nested(_EVENT, event))

    def _packet(self, fields: bytes) -> None:
        if self._new_texts:
            fields += _nested(_INTERNED, self._new_texts)
            self._new_texts = b""
        self._out.write(_nested(_TRACE_PACKET, fields + _IN_SEQUENCE))
