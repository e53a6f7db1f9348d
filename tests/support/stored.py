"""Makes a recorded trace fit to keep in the repository. The directories in its paths are blanked,
and all else is as the recorder wrote it."""

import re
import shutil
import struct

from support.protobuf import chunk_starts, parse, seal_of
from support.tracing import BIN, ROOT

SEAL_AT = 29


def blanked(path):
    """Of the same length, so that no offset moves. A library stays under /lib."""
    directory, _, name = path.rpartition(b"/")
    # A package's directory tells which framework made a call.
    if library := re.search(
        rb"/site-packages/.*|/lib/python3[\d.]*/(?!site-packages).*\.py$", path
    ):
        return library[0].rjust(len(path), b"/")
    # The side file has a script's lines under this name.
    if script := re.search(rb"/tests/.*\.py$", path):
        return script[0].rjust(len(path), b"/")
    is_program = directory == bytes(BIN)
    return (b"" if is_program else b"/lib").ljust(len(directory), b"/") + b"/" + name


def without_paths(file):
    data, chunks = file.read_bytes(), parse(file).chunks
    paths = {module.path for chunk in chunks for module in chunk.modules}
    paths |= {code.file for chunk in chunks for code in chunk.python_code}
    paths |= {span.detail for chunk in chunks for span in chunk.timing_spans}
    paths |= {a for chunk in chunks for p in chunk.processes for a in p.arguments.split(b"\0")}
    for path in sorted((p for p in paths if p.startswith(b"/")), key=len, reverse=True):
        data = data.replace(path, blanked(path))
    data = bytearray(data)
    for start, chunk in zip(chunk_starts(data), chunks, strict=True):
        struct.pack_into("<Q", data, start + SEAL_AT, seal_of(data, start, chunk))
    return data


def keep(recording, target):
    """The recording must have been reported on, as that writes its side file."""
    [file] = recording.files
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    (target / "trace.xft").write_bytes(without_paths(file))
    names = file.with_suffix(".xft.names").read_text()
    names = re.sub(r'("file": "|@)/[^"]*/(tests|include)/', r"\1/\2/", names)
    assert str(ROOT) not in names
    (target / "trace.xft.names").write_text(names)
