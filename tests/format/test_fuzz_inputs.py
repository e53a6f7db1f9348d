"""The fuzzers' seeds and past findings, replayed without a fuzzer."""

import contextlib
import os

from pyarrow.parquet import ParquetFile

from fuzz import parser_fuzzer, seeds
from support.protobuf import framed_chunk, framed_file
from xfertrace.errors import XfertraceError
from xfertrace.trace.jobs import select
from xfertrace.trace.tabulation import tabulated


def test_the_parser_keeps_its_properties():
    inputs = seeds.inputs("parser")
    assert len(inputs) > 100
    for content in (*inputs, b"f(" + b"*(" * 600 + b"a);", b"/* " * 50_000):
        parser_fuzzer.check(content)


def test_the_decoder_gives_valid_tables_or_refuses(tmp_path):
    path, copies = tmp_path / "input.xft", 0
    for content in seeds.inputs("decoder"):
        is_file = content.startswith(b"\tXFT")
        path.write_bytes(content if is_file else framed_file(framed_chunk(content)))
        os.utime(path, (0, 0))
        with (
            contextlib.suppress(XfertraceError),
            tabulated(dict(enumerate(select([path]).files))) as directory,
        ):
            table = ParquetFile(directory / "copies.parquet").read()
            table.validate(full=True)
            copies += table.num_rows
    assert copies > 50
