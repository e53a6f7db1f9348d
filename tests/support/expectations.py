"""Holds a trace against the lines that its program printed through tests/programs/expect.h."""

import json
from pathlib import Path

from xfertrace.naming.stacks import stacks_of

_SHAPE = "width height depth source_pitch source_slice_pitch target_pitch target_slice_pitch"
_SAME_KEYS = ("direction", "source", "target", "bytes", "segments")


def _key(copy, shape):
    return *(copy[key] for key in _SAME_KEYS), copy["host_memory"] or "", tuple(shape)


def expected_copies(stdout):
    return [json.loads(line) for line in stdout.splitlines()]


def _recorded_key(copy):
    return _key(copy, (copy[name] for name in _SHAPE.split()))


def assert_copies_are(recording, expected):
    copies = recording.rows("FROM copies")
    assert sorted(map(_recorded_key, copies)) == sorted(_key(c, c["shape"]) for c in expected)
    assert [c for c in copies if c["device_bytes"] not in (None, c["bytes"])] == []


def _assert_places_are(recording, expected):
    with recording.database() as database:
        stacks = stacks_of(database, {})
        copies = database.rows("FROM copies")
    for copy in copies:
        site = stacks[copy["process"]].user_path(copy["stack"])[0]
        # COPIED is the statement after the site's.
        lines = Path(site.file).read_text().splitlines()
        ends = [n for n in range(site.line, len(lines) + 1) if lines[n - 1].endswith(";")]
        claims = [_key(c, c["shape"]) for c in expected if ends[0] < c["line"] <= ends[1]]
        assert _recorded_key(copy) in claims, site


def assert_as_expected(recording):
    """Each copy's addresses, bytes, direction, shape, memory and line, and nothing else."""
    expected = expected_copies(recording.stdout)
    assert expected
    assert_copies_are(recording, expected)
    _assert_places_are(recording, expected)
    assert_whole(recording.report())


def assert_whole(report):
    assert report["complete"]
    assert report["unmatched_device_copies"] == 0
    assert [w for w in report["warnings"] if "No device times" in w or "looked up" in w] == []
