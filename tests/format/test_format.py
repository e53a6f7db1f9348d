"""The file: against stock protobuf, and after damage."""

import struct

import pytest

from support.protobuf import (
    CHUNK_HEADER,
    PROTOC,
    assert_rows_agree,
    chunk_starts,
    official_rows,
    our_rows,
    parse,
    seal_of,
)
from support.tracing import BIN, Recording, execute, record, record_on_stand_in, total, warns
from xfertrace.errors import XfertraceError


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    return record_on_stand_in(tmp_path_factory.mktemp("storm"), "lifetimes", "storm").files[0]


def stored(directory, data):
    (directory / "changed.xft").write_bytes(data)
    return Recording(directory)


@pytest.mark.parametrize("program", ["driver_forms", "opencl_forms", "lifetimes threads"])
def test_our_decoder_agrees_with_the_official_library(tmp_path, program):
    [file] = record_on_stand_in(tmp_path, *program.split()).files
    official = official_rows(parse(file).chunks)
    assert len(official) >= 14
    assert_rows_agree(our_rows(file)[0], official)


def test_stock_protoc_decodes_a_finished_file(tmp_path):
    [file] = record(tmp_path, BIN / "opencl_forms").files
    with file.open("rb") as trace:
        text = execute(*PROTOC, "--decode=xfertrace.Trace", stdin=trace).stdout
    assert "format_major: 1" in text
    assert 'text: "clEnqueueWriteBufferRect"' in text
    assert not [line for line in text.splitlines() if line.strip()[0].isdigit()], "unknown fields"


def test_every_chunk_of_a_finished_file_is_sealed(storm):
    chunks = parse(storm).chunks
    assert len(chunks) > 5
    data = storm.read_bytes()
    for start, chunk in zip(chunk_starts(data), chunks, strict=True):
        assert chunk.seal == seal_of(data, start, chunk)


@pytest.mark.parametrize("offset", [8, CHUNK_HEADER + 500], ids=str)
def test_damage_to_a_chunk_costs_that_chunk(tmp_path, storm, offset):
    data = bytearray(storm.read_bytes())
    data[chunk_starts(data)[2] + offset] ^= 0x10
    report = stored(tmp_path, data).report()
    lost = len(parse(storm).chunks[2].calls)
    # The call before the chunk may have had its result in it.
    assert total(report)[0] in (50_000 - lost, 50_000 - lost - 1)
    assert not report["complete"]
    assert warns(report, "1 damaged part")


def test_damage_to_a_chunks_length_skips_no_other(tmp_path, storm):
    data = bytearray(storm.read_bytes())
    data[chunk_starts(data)[2] + 3] ^= 0x20
    assert total(stored(tmp_path, data).report())[0] == 50_000


def test_a_lost_definition_gives_unknown(tmp_path, storm):
    data = bytearray(storm.read_bytes())
    # The first chunk describes the process, and the second has the first stack.
    for start in chunk_starts(data)[:2]:
        data[start + CHUNK_HEADER + 9] ^= 0xFF
    report = stored(tmp_path, data).report()
    assert [row["name"] for row in report["arrays"]] == ["unknown"]
    assert report["processes"][0]["pid"] is None


@pytest.mark.parametrize("extra", [0, 1000])
def test_a_cut_file_gives_what_came_before(tmp_path, storm, extra):
    data = storm.read_bytes()
    report = stored(tmp_path, data[: chunk_starts(data)[2] + extra]).report()
    before = sum(len(c.copies) for chunk in parse(storm).chunks[:2] for c in chunk.calls)
    assert before - 1 + extra // 50 <= total(report)[0] <= before + extra // 15
    assert not report["complete"]
    assert warns(report, "cut short")


def test_a_newer_major_format_is_refused_by_name(tmp_path, storm):
    data = bytearray(storm.read_bytes())
    struct.pack_into("<I", data, 10, 2)
    with pytest.raises(XfertraceError, match="trace format 2 needs a newer xfertrace"):
        stored(tmp_path, data).report()


def test_a_newer_minor_formats_fields_are_skipped(tmp_path):
    [file] = record_on_stand_in(tmp_path / "first", "lifetimes", "killed", status=-9).files
    data = bytearray(file.read_bytes())
    struct.pack_into("<I", data, 15, 99)
    start = chunk_starts(data)[-1]
    [committed] = struct.unpack_from("<I", data, start + 24)
    # Field 100 of the chunk, then a thread with a field 100.
    added = b"\xa2\x06\x02hi" + b"\x8a\x01\x05\x08\x09\xa0\x06\x01"
    end = start + CHUNK_HEADER + committed
    data[end : end + len(added)] = added
    struct.pack_into("<I", data, start + 24, committed + len(added))
    recording = stored(tmp_path, data)
    assert [row["id"] for row in recording.rows("SELECT id FROM raw.threads")] == [1, 9]
    assert not warns(recording.report(), "damaged")
