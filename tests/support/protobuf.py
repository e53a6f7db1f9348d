"""The official protobuf library, as the referee of the wire format."""

import functools
import struct
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import xxhash
from google.protobuf import descriptor_pb2, message_factory

from support.tracing import ROOT, execute
from xfertrace.trace.decoding import decode

PROTOC = ("protoc", "-I", ROOT / "proto", "trace.proto")
MARKER = b"\xc7XFTCHK\x9e"
FILE_HEADER = 46
CHUNK_HEADER = 37


@functools.cache
def trace_message():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "descriptors")
        execute(*PROTOC, f"--descriptor_set_out={path}")
        files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    return message_factory.GetMessages(files)["xfertrace.Trace"]


def parse(path):
    return trace_message().FromString(path.read_bytes())


def chunk_starts(data):
    starts = [FILE_HEADER]
    while (found := data.find(MARKER, starts[-1] + CHUNK_HEADER)) >= 0:
        starts.append(found - 6)
    return starts


def seal_of(data, start, chunk):
    records = data[start + CHUNK_HEADER :][: chunk.committed]
    return (xxhash.xxh64_intdigest(records, chunk.first_call) & 0xFFFFFFFF) << 32 | len(records)


def chunk_message(**fields):
    return trace_message()(chunks=[fields]).chunks[0]


def _prefix(tag, length):
    return bytes([tag, *((length >> shift & 127) | 128 * (shift < 21) for shift in (0, 7, 14, 21))])


def framed_chunk(records, first_call=1, is_sealed=True, spare=3):
    """`spare` bytes are left for more records."""
    checksum = xxhash.xxh64_intdigest(records, first_call) & 0xFFFFFFFF
    seal = (checksum << 32 | len(records)) * is_sealed
    head = struct.pack("<B8sBQBIBQ", 9, MARKER, 17, first_call, 29, len(records), 33, seal)
    content = head + records + _prefix(0x7A, spare) + bytes(spare)
    return _prefix(0x3A, len(content)) + content


def framed_file(*chunks, exit_time=1 << 40, minor=1, lost_calls=0):
    size = FILE_HEADER + sum(map(len, chunks))
    numbers = (21, 1, 29, minor, 33, lost_calls, 41, exit_time, 49, size)
    return struct.pack("<B8sBIBIBQBQBQ", 9, b"XFTRACE\n", *numbers) + b"".join(chunks)


def reframed(trace):
    """The file of a `Trace` message whose records were changed."""
    chunks = []
    for chunk in trace.chunks:
        records = type(chunk)()
        records.CopyFrom(chunk)
        for framing in ("marker", "first_call", "committed", "seal", "padding"):
            records.ClearField(framing)
        chunks.append(framed_chunk(records.SerializeToString(), chunk.first_call))
    return framed_file(*chunks, exit_time=trace.exit_time, lost_calls=trace.lost_calls)


def _add_rows(tables, parent, running):
    """The decoder's rules, over the official library's messages."""
    for field in parent.DESCRIPTOR.fields:
        for message in getattr(parent, field.name) if field.message_type else ():
            row = {}
            for own in (f for f in message.DESCRIPTOR.fields if not f.message_type):
                value = getattr(message, own.name)
                if own.name.endswith("_delta"):
                    running[own] += value
                    value = running[own]
                if own.enum_type:
                    known = own.enum_type.values_by_number.get(value)
                    value = known.name if known else "UNKNOWN"
                elif not isinstance(value, bool | bytes):
                    value = _signed(value) if isinstance(value, int) else list(map(_signed, value))
                row[own.name.removesuffix("_delta")] = value
            tables[field.name].append(row)
            _add_rows(tables, message, running)


def _signed(number):
    return (number + 2**63) % 2**64 - 2**63


def official_rows(chunks):
    tables = defaultdict(list)
    for chunk in chunks:
        _add_rows(tables, chunk, Counter())
    return tables


def our_rows(path):
    """The tables that have rows, and the file's condition."""
    tables = defaultdict(list)
    batches = list(decode(path))
    for batch, _ in batches:
        for name, table in batch.items():
            tables[name] += table.to_pylist()
    return tables, batches[-1][1]


def records_of(recording):
    """The decoded records of a recording's only file, by their field of `Chunk`."""
    [file] = recording.files
    return our_rows(file)[0]


def assert_rows_agree(ours, official):
    """Our decoder's tables also have columns that tie rows together, which the schema does not."""
    assert ours.keys() == official.keys()
    for name, rows in official.items():
        assert [{key: row[key] for key in rows[0]} for row in ours[name]] == rows, name
