"""What remains of a process that ends without exit(), or has not ended yet."""

import signal

import pytest

from support.processes import await_count, await_timed_copies, disk, on_each_disk, running
from support.protobuf import parse
from support.tracing import BIN, STAND_IN, Recording, record_on_stand_in, total, warns


@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        ("killed", -signal.SIGKILL),
        ("faulting", -signal.SIGSEGV),
        ("aborting", -signal.SIGABRT),
        ("quitting", 9),
    ],
)
def test_returned_calls_remain_and_the_one_in_progress_is_unfinished(tmp_path, scenario, status):
    recording = record_on_stand_in(tmp_path, "deaths", scenario, status=status)
    report = recording.report()
    assert total(report) == (1000, 1_000_000)
    assert not report["complete"]
    assert warns(report, "ended without exit()")
    [[unfinished]] = (found["unfinished_calls"] for found in report["post_mortems"])
    assert unfinished.startswith("cuMemcpyHtoD in upload ")
    assert parse(recording.files[0]).exit_time == 0


@on_each_disk
@pytest.mark.parametrize(("program", "copies"), [("deaths", 1000), ("opencl_scenarios", 10)])
def test_device_times_arrive_while_the_program_is_idle(tmp_path, program, copies, traits):
    with running(tmp_path, BIN / program, "hanging", env=STAND_IN | disk(*traits)) as process:
        await_timed_copies(tmp_path, copies)
        assert process.poll() is None
    [row] = Recording(tmp_path).report()["arrays"]
    assert (row["copies"], row["time_basis"]) == (copies, "measured")


@on_each_disk
def test_an_exit_from_within_a_call_loses_no_call(tmp_path, traits):
    report = record_on_stand_in(tmp_path, "deaths", "exiting", env=disk(*traits)).report()
    assert (total(report)[0], report["complete"]) == (1000, True)


def test_a_buffered_file_gets_a_call_that_never_returns(tmp_path):
    with running(tmp_path, BIN / "deaths", "stuck_after_idling", env=STAND_IN | disk("network")):
        await_count(tmp_path, "SELECT count(*) AS found FROM calls WHERE finish IS NULL", 1)
