"""Seeded random inputs. `TEST_SEEDS` asks for more of them than one."""

import json
import sys
from collections import defaultdict
from random import Random

import pytest
from google.protobuf.descriptor import FieldDescriptor

from support.expectations import assert_whole
from support.protobuf import (
    assert_rows_agree,
    chunk_message,
    framed_chunk,
    framed_file,
    official_rows,
    our_rows,
    parse,
)
from support.tracing import PROGRAMS, SEEDS, STAND_IN, record

# The recorder numbers these as it likes, but must tell apart just what the program does.
IDENTITIES = {"stream": "stream", "source_memory": "memory", "target_memory": "memory"}


def by_thread(database, query):
    system_ids = {row["id"]: row["system_id"] for row in database.rows("FROM raw.threads")}
    rows = defaultdict(list)
    for row in database.rows(query):
        rows[system_ids[row["thread"]]].append(row)
    return rows


def assert_as_modelled(recording):
    with recording.database() as database:
        copies = by_thread(database, "FROM copies ORDER BY call, id")
        refusals = by_thread(database, "FROM calls WHERE result IS DISTINCT FROM 0 ORDER BY id")
    pairs = defaultdict(set)
    threads = json.loads(recording.stdout)
    assert copies.keys() == {thread["thread"] for thread in threads}
    for thread in threads:
        assert [row["result"] for row in refusals[thread["thread"]]] == thread["refusals"]
        for found, expected in zip(copies[thread["thread"]], thread["copies"], strict=True):
            for column, kind in IDENTITIES.items():
                pairs[kind].add((found[column] or 0, expected.pop(column) or 0))
            assert {key: found[key] for key in expected} == expected
    for kind, own in pairs.items():
        assert len(own) == len(dict(own)) == len({b: a for a, b in own}), kind
    return [copy for thread in threads for copy in thread["copies"]]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("api", "env"), [("cuda", STAND_IN), ("opencl", {})], ids=["cuda", "cl"])
def test_random_calls_are_recorded_as_the_model_says(tmp_path, api, env, seed):
    program = PROGRAMS / f"random_calls/{api}.py"
    recording = record(tmp_path, sys.executable, "-B", program, seed, env=env)
    copies = assert_as_modelled(recording)
    assert len(copies) > 400

    report = recording.report()
    assert_whole(report)
    for direction in {copy["direction"] for copy in copies}:
        sizes = [copy["bytes"] for copy in copies if copy["direction"] == direction]
        total = report["totals"][direction]
        assert (total["copies"], total["bytes"]) == (len(sizes), sum(sizes))
    [file] = recording.files
    assert_rows_agree(our_rows(file)[0], official_rows(parse(file).chunks))


class RandomRecords:
    """Any field of any record, with the values that the decoder takes as possible."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.ids = iter(range(1, 2**32, 999))

    def _number(self, field):
        if field.enum_type:
            return self.random.randrange(20)
        if field.type == FieldDescriptor.TYPE_BOOL:
            return self.random.random() < 0.5
        is_free = field.name.removesuffix("_delta") in ("address", "addresses", "source", "hash")
        number = self.random.getrandbits(self.random.randint(1, 64 if is_free else 31))
        is_signed = field.type in (FieldDescriptor.TYPE_SINT32, FieldDescriptor.TYPE_SINT64)
        return number - (2**63 if is_free and is_signed else 0)

    def _fill_field(self, record, field, previous):
        count, value = self.random.randrange(4), getattr(record, field.name)
        if field.message_type:
            for _ in range(count):
                self.fill(value.add(), previous)
        elif isinstance(value, bytes):
            setattr(record, field.name, self.random.randbytes(count**4))
        elif not isinstance(value, int):
            value.extend(self._number(field) for _ in range(count))
        else:
            value = next(self.ids) if field.name in ("id", "call_delta") else self._number(field)
            if field.name.endswith("_delta"):
                value, previous[field] = value - previous.get(field, 0), value
                value = (value + 2**63) % 2**64 - 2**63
            setattr(record, field.name, value)

    def fill(self, record, previous):
        for field in record.DESCRIPTOR.fields:
            is_framing = record.DESCRIPTOR.name == "Chunk" and not field.message_type
            if not is_framing and (
                field.name in ("id", "call_delta") or self.random.random() < 0.7
            ):
                self._fill_field(record, field, previous)
        return record


@pytest.mark.parametrize("seed", SEEDS)
def test_random_messages_of_the_official_library_are_read_as_it_reads_them(tmp_path, seed):
    records = RandomRecords(seed)
    chunks = [records.fill(chunk_message(), {}) for _ in range(60)]
    framed = [framed_chunk(c.SerializeToString(), n << 40, n % 2) for n, c in enumerate(chunks, 1)]
    path = tmp_path / "random.xft"
    path.write_bytes(framed_file(*framed))
    ours, condition = our_rows(path)
    assert_rows_agree(ours, official_rows(parse(path).chunks))
    assert condition.damaged_parts == 0
    assert {f.name for f in chunks[0].DESCRIPTOR.fields if f.message_type} < ours.keys()
    for nested, parents in (("copies", "calls"), ("sightings", "pointer_searches")):
        counts = [len(getattr(row, nested)) for chunk in chunks for row in getattr(chunk, parents)]
        assert [(row["parent"], row["position"]) for row in ours[nested]] == [
            (row["id"], at)
            for row, count in zip(ours[parents], counts, strict=True)
            for at in range(count)
        ]
