"""What the recorder gathers for findings, on the stand-in driver."""

import xxhash

from support.stories import assert_host_function_was_recorded
from support.tracing import record_on_stand_in, warns


def test_hashes_are_of_the_copied_bytes_and_a_bad_pointer_has_none(tmp_path):
    recording = record_on_stand_in(tmp_path, "evidence", "hashed", env={"XFERTRACE_HASH": 1})
    rows = recording.rows("SELECT coalesce(hash, 0) AS hash FROM copies ORDER BY start")
    text = bytes(i % 251 for i in range(300_000))
    column = b"".join(text[row : row + 3] for row in range(0, len(text), 100))
    wanted = [*map(xxhash.xxh64_intdigest, (text, column, text[:1000])), 0]
    assert [row["hash"] % 2**64 for row in rows] == wanted


def test_nothing_is_hashed_unless_asked(tmp_path):
    recording = record_on_stand_in(tmp_path, "evidence", "hashed", env={"XFERTRACE_HASH": "yes"})
    assert recording.rows("SELECT DISTINCT hash FROM copies") == [{"hash": None}]
    assert "XFERTRACE_HASH=yes is ignored" in recording.stderr


def test_the_link_is_read_from_nvml_by_the_devices_uuid(tmp_path):
    recording = record_on_stand_in(tmp_path, "evidence", "narrow_link")
    states = recording.rows(
        "SELECT generation, width, best_generation, best_width FROM raw.link_samples"
    )
    assert 2 <= len(states) < 32
    assert {tuple(state.values()) for state in states} == {(5, 4, 5, 16)}


def test_zero_copy_access_is_said_not_to_be_measured(tmp_path):
    report = record_on_stand_in(tmp_path, "evidence", "zero_copy").report()
    assert warns(report, "zero-copy traffic is not measured")
    assert report["findings"] == []


def test_a_host_function_runs_and_is_recorded(tmp_path):
    assert_host_function_was_recorded(record_on_stand_in(tmp_path, "evidence", "host_function"))
