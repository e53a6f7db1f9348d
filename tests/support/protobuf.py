"""The official protobuf library, as the referee of the wire format."""

import functools
import tempfile
from pathlib import Path

import xxhash
from google.protobuf import descriptor_pb2, message_factory

from support.tracing import ROOT, execute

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
