"""The decoder alone, on small files that are cut, damaged, absurd or still being written."""

import os
import struct

import pytest

from support.protobuf import (
    CHUNK_HEADER,
    FILE_HEADER,
    MARKER,
    chunk_message,
    framed_chunk,
    framed_file,
    our_rows,
)
from xfertrace.errors import XfertraceError


def records(**tables):
    return chunk_message(**tables).SerializeToString()


def upload(number, size=None, result=0):
    """The records of a call whose id is `number`, as the first of its chunk."""
    copy = {"direction": "HtoD", "bytes": size or number}
    return [
        records(calls=[{"time_delta": number, "copies": [copy]}]),
        records(returns=[{"call_delta": number, "duration": 5, "result": result}]),
    ]


def chunk(number, **options):
    return framed_chunk(b"".join(upload(number)), number, **options)


@pytest.fixture
def read(tmp_path):
    """Gives the sizes of the copies, the ids of the calls that returned, and the condition."""

    def read(data):
        path = tmp_path / "trace.xft"
        path.write_bytes(data)
        # Or the reader would allow for a writer.
        os.utime(path, (0, 0))
        tables, condition = our_rows(path)
        assert {row["parent"] for row in tables["copies"]} <= {row["id"] for row in tables["calls"]}
        sizes = [row["bytes"] for row in tables["copies"]]
        return sizes, [row["call"] for row in tables["returns"]], condition

    return read


@pytest.mark.parametrize("exit_time", [0, 99])
def test_a_cut_at_any_byte_gives_each_whole_record_before_it(read, exit_time):
    chunks = [chunk(1), chunk(2, is_sealed=bool(exit_time))]
    data = framed_file(*chunks, exit_time=exit_time)
    ends = {n: [data.index(r) + len(r) for r in upload(n)] for n in (1, 2)}
    for cut in range(FILE_HEADER, len(data)):
        sizes, returned, condition = read(data[:cut])
        assert sizes == [n for n, (call, _) in ends.items() if call <= cut], cut
        assert returned == [n for n, (_, result) in ends.items() if result <= cut], cut
        assert (condition.is_cut, condition.damaged_parts) == (True, 0), cut


def test_a_cut_in_the_header_is_refused(read):
    for cut in range(FILE_HEADER):
        with pytest.raises(XfertraceError, match=r"is empty|not an xfertrace|inside its header"):
            read(framed_file(chunk(1))[:cut])


@pytest.mark.parametrize("damaged", [1, 2], ids=["middle", "last"])
def test_damage_to_any_byte_costs_at_most_its_chunk_and_is_told(read, damaged):
    chunks = [chunk(1), chunk(2), chunk(3)]
    start = FILE_HEADER + sum(map(len, chunks[:damaged]))
    for offset in range(len(chunks[damaged])):
        data = bytearray(framed_file(*chunks))
        data[start + offset] ^= 1 << offset % 7
        sizes, returned, condition = read(data)
        assert sizes == returned
        if sizes != [1, 2, 3]:
            assert sizes == [n for n in (1, 2, 3) if n != damaged + 1], offset
            assert condition.damaged_parts == 1, offset
        assert not condition.is_cut, offset


def test_a_chunk_of_zeros_is_damage_even_after_a_crash(read):
    sizes, _, condition = read(framed_file(chunk(1), bytes(len(chunk(2))), exit_time=0))
    assert (sizes, condition.damaged_parts) == ([1], 1)


def test_a_chunk_that_is_half_laid_out_is_no_damage(read):
    empty = framed_chunk(b"", 2, is_sealed=False, spare=40)
    for done in range(len(empty)):
        # Through a mapping, in either order, and by a buffered write.
        for tail in (
            empty[:done].ljust(len(empty), b"\0"),
            bytes(done) + empty[done:],
            empty[:done],
        ):
            sizes, _, condition = read(framed_file(chunk(1), exit_time=0) + tail)
            assert (sizes, condition.damaged_parts, condition.is_cut) == ([1], 0, False), tail


def test_a_record_that_is_not_yet_committed_is_no_damage_and_no_text_is_taken_for_a_chunk(read):
    lookalike = records(strings=[{"id": 1, "text": chunk(7)}])
    call, result = upload(1)
    growing = bytearray(framed_chunk(lookalike + call + result, is_sealed=False))
    struct.pack_into("<I", growing, 24, len(lookalike + call))
    sizes, returned, condition = read(framed_file(growing, chunk(2), exit_time=0))
    assert (sizes, returned, condition.damaged_parts) == ([1, 2], [2], 0)


def test_a_repeated_chunk_invents_no_call(read):
    sizes, returned, condition = read(framed_file(chunk(1), chunk(1), chunk(2)))
    assert (sizes, returned, condition.damaged_parts) == ([1, 2], [1, 2], 1)


@pytest.mark.parametrize(
    "absurd",
    [
        {"calls": [{"time_delta": -5, "copies": [{"bytes": 9}]}]},
        {"calls": [{"thread_delta": 1 << 40}]},
        {"calls": [{"copies": [{"bytes": 9}, {"items": [0] * 70_000}]}]},
        {"returns": [{"call_delta": 8, "duration": 2**64 - 1}]},
        {"device_work": [{"start_delta": 2**62}]},
        {"stacks": [{"id": 1, "addresses": range(5000)}]},
        {"strings": [{"id": 0}]},
        {"strings": [{"id": 4}, {"id": 4}]},
        {"pointer_searches": [{"sightings": [{"hops": [8] * 100}]}]},
    ],
    ids=lambda absurd: next(iter(absurd)),
)
def test_an_impossible_record_is_left_out_as_damage(read, absurd):
    sizes, returned, condition = read(framed_file(framed_chunk(records(**absurd), 8), chunk(1)))
    assert (sizes, returned, condition.damaged_parts) == ([1], [1], 1)


@pytest.mark.parametrize(("result", "returned", "damaged"), [(1, [1], 0), (0, [], 1)])
def test_a_call_may_ask_for_any_size_but_not_get_it(read, result, returned, damaged):
    _, found, condition = read(framed_file(framed_chunk(b"".join(upload(1, 2**64 - 1, result)))))
    assert (found, condition.damaged_parts) == (returned, damaged)


def test_a_malformed_call_leaves_no_copy_behind(read):
    broken = b"\x2a\x06" + b"\x4a\x02\x10\x09" + b"\x0f\x00"
    sizes, _, condition = read(framed_file(framed_chunk(broken, 5), chunk(1)))
    assert (sizes, condition.damaged_parts) == ([1], 1)


@pytest.mark.parametrize("start", [b"\x2a", b"\x2a\x07\x4a"], ids=["call", "copy"])
def test_a_length_of_over_32_bits_is_not_taken_for_a_short_one(read, start):
    terabyte = b"\x80\x80\x80\x80\x80\x20"
    sizes, _, condition = read(framed_file(framed_chunk(start + terabyte, 5), chunk(1)))
    assert (sizes, condition.damaged_parts) == ([1], 1)


def test_impossible_numbers_in_the_header_are_damage(read):
    *_, condition = read(framed_file(chunk(1), exit_time=2**64 - 1))
    assert (condition.exit_time, condition.damaged_parts) == (None, 1)


def test_chunks_that_claim_to_hold_each_other_are_refused(read):
    count = 2000
    heads = [bytearray(chunk(1)[:CHUNK_HEADER]) for _ in range(count)]
    for index, head in enumerate(heads, 1):
        head[1:5] = b"\xff\xff\xff\x7f"
        struct.pack_into("<I", head, 29, (count - index) * CHUNK_HEADER)
    with pytest.raises(XfertraceError, match="lengths of its chunks are impossible"):
        read(framed_file(*heads))


def test_a_file_of_markers_is_damage(read):
    sizes, _, condition = read(framed_file(MARKER * 1000, chunk(1)))
    assert sizes == [1]
    assert condition.damaged_parts > 0


@pytest.mark.parametrize(("minor", "damaged"), [(99, 0), (1, 3)])
def test_a_newer_minor_format_may_add_fields_around_the_chunks(read, minor, damaged):
    number, fixed, text = b"\x40\x07", b"\x49" + bytes(8), b"\xa2\x06\x40" + bytes(64)
    sizes, _, condition = read(framed_file(number, chunk(1), fixed, chunk(2), text, minor=minor))
    assert (sizes, condition.damaged_parts) == ([1, 2], damaged)


def test_a_newer_major_format_is_named_whatever_its_header(read):
    with pytest.raises(XfertraceError, match="trace format 7 needs a newer xfertrace"):
        read(framed_file()[:10] + struct.pack("<I", 7))
