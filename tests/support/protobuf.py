"""The official protobuf library, as the referee of the wire format."""

import functools
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

from support.tracing import ROOT, execute

PROTOC = ("protoc", "-I", ROOT / "proto", "trace.proto")


@functools.cache
def trace_message():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "descriptors")
        execute(*PROTOC, f"--descriptor_set_out={path}")
        files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    return message_factory.GetMessages(files)["xfertrace.Trace"]


def parse(path):
    return trace_message().FromString(path.read_bytes())
