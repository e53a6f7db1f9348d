"""What makes a long trace quick to read must change no result."""

import contextlib
import os
from pathlib import Path

import pyarrow.parquet
import pytest
import xxhash

from support.constructed import MICROSECOND, MILLISECOND, Machine
from support.protobuf import chunk_message, framed_chunk, framed_file, parse
from support.tracing import TRACES, Recording, xfertrace
from xfertrace import native
from xfertrace.trace import tabulation
from xfertrace.trace.jobs import select

STORED = sorted((TRACES / "format-1.2").iterdir())
LONG_TABLES = ("calls", "returns", "device_work")


def tables_of(path):
    with tabulation.tabulated(dict(enumerate(select([path]).files))) as directory:
        files = directory.glob("*.parquet")
        return {file.stem: pyarrow.parquet.read_table(file).to_pylist() for file in files}


@contextlib.contextmanager
def as_if_long():
    """With two threads, and with sorts that spill."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFERTRACE_CACHE", "off")
        patch.setattr(tabulation, "BUFFER_BYTES", 512)
        patch.setattr(tabulation, "CACHED_FROM_BYTES", 0)
        patch.setattr("xfertrace.trace.database._SHORT_TRACE_BYTES", 0)
        yield


@pytest.mark.parametrize("directory", STORED, ids=lambda path: path.name)
def test_a_stored_trace_reports_the_same_as_if_long(directory):
    report = Recording(directory).report()
    with as_if_long():
        assert Recording(directory).report() == report


def test_commands_that_follow_a_report_use_its_tables(tmp_path):
    machine = Machine()
    machine.copy("cells", 256)
    # Only a long trace's tables are kept.
    machine.add("strings", id=1000, text=b"a" * tabulation.CACHED_FROM_BYTES)
    machine.write(tmp_path / "made-up.xft")
    cache = {"XFERTRACE_CACHE": tmp_path / "cache"}

    def cached_tables():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/copies.parquet")}

    xfertrace("report", tmp_path, env=cache)
    after_report = cached_tables()
    assert len(after_report) == 1
    query = xfertrace("query", tmp_path, "SELECT name FROM copies", "--csv", env=cache)
    assert query.stdout == "name\ncells\n"
    xfertrace("view", tmp_path, "-o", tmp_path / "page.html", env=cache)
    assert cached_tables() == after_report


def _with_unknown_field(table, record):
    """The record, with a field 63 that the schema does not have."""
    content = b"\xf8\x03\x01" + record.SerializeToString()
    key = chunk_message(**{table: [{}]}).SerializeToString()[:1]
    return key + bytes([len(content) & 127 | 128, len(content) >> 7]) + content


@pytest.mark.parametrize("name", ["driver_forms", "opencl_forms", "opencl_maps", "torch"])
def test_an_unknown_field_changes_no_table(tmp_path, name):
    [path] = Recording(TRACES / "format-1.2" / name).files
    for way in ("plain", "extended"):
        chunks = []
        for chunk in parse(path).chunks:
            records = b""
            for field, rows in chunk.ListFields():
                for index, row in enumerate(rows if field.message_type else ()):
                    if way == "extended" and field.name in LONG_TABLES and index % 3 == 0:
                        records += _with_unknown_field(field.name, row)
                    else:
                        records += chunk_message(**{field.name: [row]}).SerializeToString()
            chunks.append(framed_chunk(records, chunk.first_call))
        (tmp_path / f"{way}.xft").write_bytes(framed_file(*chunks))
    plain = tables_of(tmp_path / "plain.xft")
    assert plain["copies"]
    assert tables_of(tmp_path / "extended.xft") == plain


def _chunk_of_copies(number, first_call=None, **more):
    """Ten copies. The last one's result and device time are in the next chunk."""
    own = 1 + 10 * number
    copy = {"direction": "HtoD", "bytes": 8 + number, "items": [number % 3, 7], "directive": 1}
    steps = [own - (number > 0), *[1] * (8 + (number > 0))]
    records = chunk_message(
        calls=[{"time_delta": 1000 * step, "copies": [copy]} for step in (own, *[1] * 9)],
        returns=[{"call_delta": s, "correlation_delta": s, "duration": 500} for s in steps],
        device_work=[
            {"correlation_delta": s, "start_delta": 1000 * s, "duration": 99} for s in steps
        ],
        stalls=[{"time": 1000 * own + 600, "duration": 100 + number}],
        strings=[{"id": 1 + number, "text": b"text"}],
    )
    extra = chunk_message(**more).SerializeToString()
    return framed_chunk(extra + records.SerializeToString(), first_call or own)


def _spoiled(chunk):
    return chunk[:60] + bytes([chunk[60] ^ 1]) + chunk[61:]


@pytest.mark.parametrize(
    ("place", "chunk", "is_split"),
    [
        (8, _chunk_of_copies(8), True),
        (1, _spoiled(_chunk_of_copies(1)), True),
        (8, _spoiled(_chunk_of_copies(8)), False),
        (8, _chunk_of_copies(8, first_call=11), False),
        (8, _chunk_of_copies(8, strings=[{"id": 1}]), False),
        (8, _chunk_of_copies(8, ranges=[{"duration": 1 << 60}]), False),
        (9, _chunk_of_copies(9)[:-40], False),
    ],
    ids=["whole", "early damage", "late damage", "calls twice", "id twice", "impossible", "cut"],
)
def test_two_halves_give_what_one_pass_does(tmp_path, place, chunk, is_split):
    chunks = [chunk if number == place else _chunk_of_copies(number) for number in range(10)]
    (tmp_path / "made-up.xft").write_bytes(framed_file(*chunks))

    def comparable(tables):
        lists = {}
        for row in tables["item_lists"]:
            lists.setdefault(row["item_list"], []).append(row["item"])
        groups = {row["group"]: lists[row["item_list"]] for row in tables["group_totals"]}
        copies = [
            row | {"id": 0, "burst": 0, "items": groups[row["group"]]} for row in tables["copies"]
        ]
        return copies, [
            tables[name] for name in ("all_calls", "process_stats", "raw.stalls", "raw.strings")
        ]

    in_one = tables_of(tmp_path)
    with as_if_long():
        in_halves = tables_of(tmp_path)
    assert len(in_one["copies"]) >= 75
    assert comparable(in_halves) == comparable(in_one)
    ids = [row["id"] for row in in_halves["copies"]]
    assert ids == sorted(set(ids))
    assert (ids[-1] >= 1 << 40) == is_split


def test_a_search_that_is_recorded_after_its_call_still_counts(tmp_path):
    machine = Machine()
    for offset in (0, 512, 0):
        machine.copy("cells", 256, offsets=(offset, 0))
    searched = len(machine.chunk.calls)
    machine.add("pointer_searches", call=searched, value=1)
    machine.write(tmp_path / "made-up.xft")
    rows = Recording(tmp_path).rows("SELECT searched_call, copies FROM group_totals ORDER BY ALL")
    assert rows == [{"searched_call": 0, "copies": 1}, {"searched_call": searched, "copies": 2}]


def test_a_kernel_that_a_small_copy_call_ran_still_counts(tmp_path):
    machine = Machine()
    machine.copy("cells", 256)
    machine.on_device(len(machine.chunk.calls), machine.time, MILLISECOND, 2, kind="KERNEL")
    machine.work(MICROSECOND)
    machine.copy("cells", 256)
    machine.write(tmp_path / "made-up.xft")
    assert [row["kernel_overlap"] for row in tables_of(tmp_path)["copies"]] == [None, 1]


def test_the_digest_is_xxh3_and_a_failed_read_is_an_error(tmp_path):
    content = os.urandom(200_001)
    (tmp_path / "file").write_bytes(content)
    assert native.digest_of(tmp_path / "file") == xxhash.xxh3_128_hexdigest(content)
    # This opens, but its first page is not mapped.
    with pytest.raises(OSError, match="Input/output"):
        native.digest_of(Path("/proc/self/mem"))
