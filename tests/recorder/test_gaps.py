"""What the trace says of the time between calls, and of how much of a device a kernel can fill."""

import pytest

from support.constructed import MICROSECOND, MILLISECOND
from support.protobuf import records_of
from support.tracing import record_on_stand_in


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return records_of(record_on_stand_in(tmp_path_factory.mktemp("gaps"), "gaps"))


@pytest.fixture(scope="module")
def calls(records):
    """Each call with its result, and with the gap before it."""
    results = {result["call"]: result for result in records["returns"]}
    joined = [call | results[call["id"]] for call in records["calls"]]
    end = 0
    for call in joined:
        call["start"] = call["time"] + call["delay"]
        # A `delay` of under a microsecond is not recorded.
        call["longest_gap"] = call["start"] - end + MICROSECOND
        end = call["start"] + call["duration"]
    return joined


def test_a_sleep_is_recorded_with_the_next_call(calls):
    launches = [call for call in calls if call["kind"] == "KERNEL"]
    assert launches[1]["asleep"] >= 15 * MILLISECOND
    assert calls[0]["asleep"] == 0
    assert all(call["asleep"] <= call["longest_gap"] for call in calls)


def test_overhead_is_the_part_of_a_gap_that_is_neither_the_programs_nor_a_stall(records, calls):
    assert records["processes"][0]["measures_overhead"]
    assert min(call["overhead"] for call in calls if call["overhead"]) >= 4 * MICROSECOND
    # Up to this much can be left over from earlier gaps.
    carried = 4 * MICROSECOND
    second_launch = [call for call in calls if call["kind"] == "KERNEL"][1]
    assert second_launch["overhead"] <= second_launch["longest_gap"] - 20 * MILLISECOND + carried
    for call in calls[1:]:
        since = call["start"] - call["longest_gap"]
        stalls = [s["duration"] for s in records["stalls"] if since <= s["time"] < call["time"]]
        assert call["overhead"] + max(stalls, default=0) <= call["longest_gap"] + carried


def test_kernels_have_their_blocks_and_devices_their_processors(records):
    assert {work["blocks"] for work in records["device_work"]} == {2 * 3 * 5}
    assert [device["processors"] for device in records["devices"]] == [4]
