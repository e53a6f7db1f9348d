"""The verdicts on whether a copy's data repeats an earlier copy's."""

from typing import NamedTuple

import pytest

from support.protobuf import records_of
from support.tracing import BIN, STAND_IN, Recording, record, record_on_stand_in, xfertrace


class Verdict(NamedTuple):
    # How many copies before this one its `earlier` is, or 0.
    back: int = 0
    samples: int = 0
    lines: int | None = None
    is_zero: bool = False
    is_read: bool = False


NEW = Verdict()
SAME = Verdict(1)
READ = Verdict(1, is_read=True)
CONFIRMED = Verdict(1, lines=0, is_read=True)


def verdicts(recording):
    """Returns the verdict on each copy, in order, or None where there is none."""
    records = records_of(recording)
    copies = sorted(call["id"] for call in records["calls"] if call["kind"] == "COPY")
    position = {call: index for index, call in enumerate(copies)}
    found = [None] * len(copies)
    for row in records["comparisons"]:
        index = position[row["call"]]
        assert found[index] is None
        found[index] = Verdict(
            index - position[row["earlier"]] if row["earlier"] else 0,
            row["changed_samples"],
            row["changed_lines_plus_one"] - 1 if row["changed_lines_plus_one"] else None,
            row["is_zero"],
            row["is_read_in_full"],
        )
    return found


def verdicts_of(directory, scenario, **env):
    return verdicts(record_on_stand_in(directory, "comparisons", scenario, env=env))


EXPECTED = {
    "fresh_buffers": [NEW, READ, *[CONFIRMED] * 3, SAME],
    "changing": [NEW] * 20,
    "one_word": [NEW, READ, *[Verdict(1, lines=1, is_read=True)] * 3, SAME],
    "last_byte": [NEW, Verdict(1, 1, is_read=True), *[Verdict(1, 1, 1, is_read=True)] * 2],
    "zeros": [
        Verdict(is_zero=True, is_read=True),
        *[Verdict(1, lines=0, is_zero=True, is_read=True)] * 3,
        *[Verdict(1, is_zero=True)] * 2,
    ],
    "nearly_zeros": [
        Verdict(is_read=True),
        *[Verdict(1, lines=1, is_read=True)] * 3,
        *[Verdict(1, is_zero=True)] * 2,
    ],
    "rows_with_gaps": [NEW, READ, CONFIRMED],
    "awaited": [NEW, NEW, READ, NEW],
    "not_awaited": [None] * 3,
    "awaited_by_event": [None],
    "upload_behind_download": [None, None, None, NEW],
    "upload_behind_many_downloads": [None] * 102,
    "upload_behind_host_function": [None, NEW],
    "unreadable": [None, Verdict(is_zero=True), None],
    "small_or_managed": [None, None],
}


@pytest.mark.parametrize("scenario", EXPECTED)
def test_verdicts(tmp_path, scenario):
    assert verdicts_of(tmp_path, scenario) == EXPECTED[scenario]


def test_a_repeat_is_confirmed_three_times_and_then_ever_more_seldom(tmp_path):
    recording = record_on_stand_in(tmp_path, "comparisons", "unchanged")
    pair = [READ, CONFIRMED]
    first = [NEW, READ, *[CONFIRMED] * 3]
    assert verdicts(recording) == [*first, *[SAME] * 11, *pair, *[SAME] * 46, *pair, *[SAME] * 4]
    assert [stall["reason"] for stall in records_of(recording)["stalls"]].count("COMPARING") == 8


def test_the_lines_of_a_changed_row_are_estimated(tmp_path):
    found = verdicts_of(tmp_path, "one_row")
    assert [(each.back, each.samples) for each in found] == [(0, 0), *[(1, 1)] * 5]
    assert [each.lines for each in found[2:5]] == [pytest.approx(16, abs=3)] * 3


def test_a_round_trip_of_changing_data_is_confirmed(tmp_path):
    found = verdicts_of(tmp_path, "round_trip")
    uploads = found[12::13]
    del found[12::13]
    assert {each.back for each in found} == {0}
    assert {(each.back, each.samples) for each in uploads} == {(1, 0)}
    assert uploads.count(CONFIRMED) == 3


def test_each_weight_of_a_cycle_finds_its_own_last_upload(tmp_path):
    found = verdicts_of(tmp_path, "weights")
    # On a slow machine, the time for sampling can run out during the last cycle.
    assert found[:300] == [NEW] * 300
    assert {(each.back, each.samples) for each in found[300:610]} == {(300, 0)}
    assert [each.lines for each in found[600:603]] == [0, 0, 0]
    assert sum(each.is_read for each in found if each) < 20


def test_sampling_stops_when_its_time_is_used_up(tmp_path):
    found = verdicts_of(tmp_path, "long_history")
    assert None in found
    pairs = [pair for pair in zip(found[::2], found[1::2], strict=True) if None not in pair]
    assert {(second.back, second.samples) for _, second in pairs} == {(1, 0)}


def test_opencl_downloads_are_compared_once_they_are_known_to_be_done(tmp_path):
    found = verdicts(record(tmp_path, BIN / "opencl_comparisons", "reads"))
    assert [each and (each.back, each.samples) for each in found] == [
        *[(0, 0)] * 3,
        *[(3, 0)] * 3,
        None,
    ]


def test_a_box_equals_a_plain_range_of_the_same_data(tmp_path):
    assert verdicts(record(tmp_path, BIN / "opencl_comparisons", "box")) == [NEW, READ, CONFIRMED]


def test_fingerprints_can_be_switched_off(tmp_path):
    command = ("run", "--no-fingerprint", "-o", tmp_path, "--", BIN / "comparisons", "zeros")
    xfertrace(*command, env=STAND_IN)
    recording = Recording(tmp_path)
    assert verdicts(recording) == [None] * 6
    assert not records_of(recording)["processes"][0]["compares"]


def test_other_data_with_the_same_repeats_gives_the_same_records(tmp_path):
    def comparisons(noise):
        directory = tmp_path / str(noise)
        recording = record_on_stand_in(directory, "comparisons", "one_row", env={"NOISE": noise})
        records = records_of(recording)
        assert records["processes"][0]["compares"]
        assert {result["hash"] for result in records["returns"]} == {0}
        return records["comparisons"]

    assert comparisons(100) == comparisons(200)
