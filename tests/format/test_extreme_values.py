"""Absurd lengths, counts and values, through each command and under a memory cap."""

import json
import os
import resource
import struct
from random import Random

import pytest

from support.extreme_values import with_extreme_values
from support.protobuf import CHUNK_HEADER, chunk_message, framed_chunk, framed_file
from support.tracing import SEEDS, TRACES, total, warns, xfertrace

COMMANDS = {
    "report": ("report", "--json", "absurd.xft"),
    "query": ("query", "absurd.xft", "SELECT sum(bytes) FROM copies"),
    "export": ("export", "absurd.xft", "--format", "perfetto", "-o", "output"),
    "view": ("view", "absurd.xft", "-o", "output"),
}
FOUR_GIBIBYTES = b"\xff\xff\xff\xff\x0f"
CAP, CPU_SECONDS = 4 << 30, 60


def _limit():
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    # Each core would get threads, and their stacks and heaps count against the cap.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


def capped(command, directory, content, status):
    (directory / "absurd.xft").write_bytes(content)
    os.utime(directory / "absurd.xft", (0, 0))
    done = xfertrace(*COMMANDS[command], cwd=directory, preexec_fn=_limit, status=status)
    assert done.returncode in (0, 2), done.stderr
    if done.returncode:
        [line] = done.stderr.splitlines()
        assert line.startswith("xfertrace: absurd.xft: ")
        assert not (directory / "output").exists()
    return done


def upload():
    call = {"time_delta": 5, "copies": [{"direction": "HtoD", "bytes": 77}]}
    return chunk_message(calls=[call], returns=[{"call_delta": 1}]).SerializeToString()


@pytest.mark.parametrize("command", COMMANDS)
def test_chunks_of_impossible_lengths_are_refused(tmp_path, command):
    head = bytearray(framed_chunk(upload())[:CHUNK_HEADER])
    head[1:5] = b"\xff\xff\xff\x7f"
    heads = []
    for following in reversed(range(50_000)):
        struct.pack_into("<I", head, 29, following * CHUNK_HEADER)
        heads.append(bytes(head))
    done = capped(command, tmp_path, framed_file(*heads), status=2)
    assert "lengths of its chunks are impossible" in done.stderr


def test_a_record_of_an_absurd_length_or_count_costs_only_its_chunk(tmp_path):
    absurd = (
        b"\x2a" + FOUR_GIBIBYTES,  # A call.
        b"\x5a\x08\x08\x01\x12" + FOUR_GIBIBYTES,  # A string's text.
        b"\x52\x08\x08\x01\x1a" + FOUR_GIBIBYTES,  # A stack's addresses.
        chunk_message(stacks=[{"id": 1, "addresses": [1] * 400_000}]).SerializeToString(),
    )
    chunks = [framed_chunk(records, number << 32) for number, records in enumerate(absurd, 1)]
    content = framed_file(*chunks, framed_chunk(upload()))
    report = json.loads(capped("report", tmp_path, content, status=0).stdout)
    assert total(report) == (1, 77)
    assert not report["complete"]
    assert warns(report, "4 damaged parts")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("command", COMMANDS)
def test_absurd_values_give_an_answer_or_one_line(tmp_path, command, seed):
    random = Random(f"{command}/{seed}")
    trace = random.choice(sorted(TRACES.glob("format-1/*_forms/trace.xft")))
    capped(command, tmp_path, with_extreme_values(trace, random), status=None)
