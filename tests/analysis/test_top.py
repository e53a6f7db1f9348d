"""The figures of `xfertrace top`, on made-up processes and a made-up clock."""

import dataclasses
import io

import pytest

from support.constructed import MEGABYTE, MILLISECOND, Machine
from xfertrace.analysis.top.monitor import Monitor
from xfertrace.output.report.screen import Screen
from xfertrace.output.top.frame import frame
from xfertrace.trace.filter_options import FilterOptions
from xfertrace.trace.watching import Watch

SECOND = 10**9
# The wall clock, where the made-up clock is 0.
EPOCH = 1_700_000_000 * SECOND


class Job:
    def __init__(self, directory, **narrowing):
        self.directory, self.machines = directory, []
        self.monitor = Monitor(
            Watch([directory], None), 5 * SECOND, options=FilterOptions(**narrowing)
        )

    def start(self, skew=0, **process):
        machine = Machine(pid=len(self.machines) + 1, host=b"elsewhere", **process)
        machine.add("clock_anchors", time=SECOND, wall_time=EPOCH + SECOND + skew)
        self.machines.append(machine)
        return machine

    def at(self, seconds, has_exited=False, **header):
        for number, machine in enumerate(self.machines):
            machine.write(self.directory / f"{number}.xft", has_exited, **header)
        self.monitor.now = lambda: EPOCH + round(seconds * SECOND)
        return self.monitor.refresh()


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def copy_until(machine, seconds, name="wind", **options):
    """Ten copies a second, of 25 MB and 1 ms on the device each."""
    machine.time += -machine.time % (100 * MILLISECOND)
    while machine.time < seconds * SECOND:
        start = machine.time
        machine.copy(name, 25 * MEGABYTE, **options)
        machine.time = start + 100 * MILLISECOND


def copies(status):
    return {row.name: row.copies for row in status.arrays}


def lines_of(status, width=100, height=None, most_rows=0):
    screen = Screen(io.StringIO())
    screen.size, screen._force_terminal = (width, height or 25), bool(height)
    return [line.plain.rstrip() for line in frame(status, "out", screen, most_rows, bool(height))]


def test_rates_are_of_the_last_seconds_before_the_newest_two(job):
    machine = job.start(arguments=b"./ocean\0")
    copy_until(machine, 10, "early")
    copy_until(machine, 20)
    assert lines_of(job.at(20)) == [
        "./ocean  running, last 5 s",
        "HtoD   1.0% of time   250 MB/s     10.0 copies/s",
        "",
        "array  way   of time             bytes/s  copies/s  GB/s  memory",
        "wind   HtoD     1.0%  ████████  250 MB/s      10.0  24.8  pinned",
    ]


def test_each_copy_is_counted_once_with_the_reports_time(job, tmp_path):
    machine = job.start()
    for seconds in (1.5, 2, 3.7, 3.8, 4.45, 5):
        copy_until(machine, seconds)
        job.at(seconds)
    status = job.at(5.1, has_exited=True)
    assert not list(tmp_path.glob("*.names"))
    [row], [reported] = status.arrays, machine.report(tmp_path)["arrays"]
    assert (row.copies, row.bytes, row.time_ns) == (40, reported["bytes"], reported["time_ns"])
    assert status.has_ended
    assert job.at(100, has_exited=True) == status


def test_device_times_that_come_late_are_waited_for(job):
    machine = job.start()
    held_back = []
    machine.on_device, deliver = lambda *a, **k: held_back.append((a, k)), machine.on_device
    for seconds in range(2, 9):
        for arguments, named in held_back:
            deliver(*arguments, **named)
        held_back.clear()
        copy_until(machine, seconds, blocking=False)
        status = job.at(seconds + 0.5)
    assert [(row.copies, row.time_basis) for row in status.arrays] == [(50, "measured")]


def test_a_copy_that_waits_for_long_counts_when_it_returns_and_without_the_wait(job):
    machine = job.start()
    machine.kernel(20 * SECOND)
    job.at(15)
    machine.copy("loss", 25 * MEGABYTE, "DtoH")
    [row] = job.at(24).arrays
    assert MILLISECOND <= row.time_ns < 1.1 * MILLISECOND


def test_an_idle_job_has_no_rows(job):
    copy_until(job.start(), 2)
    assert lines_of(job.at(2.5))[1] == "Copies have begun. Their rates follow in a moment."
    assert copies(job.at(5)) == {"wind": 10}
    assert lines_of(job.at(60))[1:] == ["No copies in the last seconds."]


def test_a_rank_that_appears_later_shares_the_row(job):
    copy_until(job.start(rank_plus_one=1), 10)
    assert copies(job.at(10)) == {"wind": 50}
    copy_until(job.start(rank_plus_one=2), 11)
    copy_until(job.machines[0], 11)
    status = job.at(11)
    assert (copies(status), status.ranks) == ({"wind": 100}, 2)
    assert lines_of(status)[1] == "HtoD   1.0% of time   500 MB/s     20.0 copies/s"


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_another_hosts_clock_may_be_off(job, skew):
    machine = job.start(skew * SECOND)
    for seconds in range(2, 14, 2):
        copy_until(machine, seconds)
        status = job.at(seconds)
    assert copies(status) == {"wind": 50}


def test_rates_are_of_the_time_that_was_recorded(job):
    machine = job.start(is_armed=True)
    assert "xfertrace start out" in lines_of(job.at(5))[1]
    machine.time = 10 * SECOND
    machine.add("windows", start=machine.time)
    for seconds in (11, 12, 13):
        copy_until(machine, seconds)
        status = job.at(seconds)
    assert (status.recording, status.recorded_ns, copies(status)) == (1, SECOND, {"wind": 10})
    machine.add("windows", start=10 * SECOND, finish=machine.time)
    status = job.at(16)
    assert (status.waiting, status.recorded_ns, copies(status)) == (1, 3 * SECOND, {"wind": 30})


def test_lost_calls_and_unreadable_files_are_told(job, tmp_path):
    copy_until(job.start(), 5)
    (tmp_path / "new.xft").touch()
    text = "\n".join(lines_of(job.at(5, lost_calls=7)))
    assert "7 calls went unrecorded" in text
    assert "new.xft: the file is empty" in text


def test_a_running_job_is_kept_until_it_ends(job, tmp_path):
    copy_until(job.start(job=b"first"), 5)
    job.at(5)
    copy_until(job.start(SECOND, job=b"second"), 5, "tide")
    status = job.at(6)
    assert (copies(status), status.other_jobs) == ({"wind": 30}, ["second"])
    job.machines[0].write(tmp_path / "0.xft")
    assert job.monitor.refresh().has_ended
    assert [*copies(job.monitor.refresh())] == ["tide"]


def test_a_frame_fits_any_screen(job):
    machine = job.start(arguments=b"./a-program-with-a-long-name\0")
    for number in range(12):
        machine.copy(f"[bold]\x1b[2J温度{'x' * 5 * number}", MEGABYTE << number % 3)
    status = job.at(4)
    for width in (1, 30, 60, 200):
        for height in (1, 3, 10, 40):
            lines = lines_of(status, width, height)
            assert len(lines) <= height
            assert all(len(line) + line.count("温") + line.count("度") <= width for line in lines)
            assert "\x1b" not in "".join(lines)
            if width >= 30 and height >= 3:
                assert any(line.startswith("[bold]") and "%" in line for line in lines)
    assert lines_of(status, most_rows=2)[-1] == "10 more arrays"


def test_namesakes_can_be_told_apart_in_a_narrow_table(job):
    copy_until(job.start(), 2, "generate (launch_bound.py:36)")
    status = job.at(5)
    rows = [
        dataclasses.replace(status.arrays[0], distinction=f"in transformers.generation.utils.{own}")
        for own in ("_sample", "_prefill")
    ]
    lines = lines_of(dataclasses.replace(status, arrays=rows), 80, 25)
    assert [line.partition("  HtoD")[0].rstrip() for line in lines[-3:-1]] == [
        "generate (launch_bound.p…  in _sample",
        "generate (launch_bound.…  in _prefill",
    ]


def test_a_range_has_what_is_nested_in_it_and_may_still_be_open(tmp_path):
    job = Job(tmp_path, nvtx_range="step")
    machine = job.start()

    def copy(name, innermost=None, thread=1):
        machine.copy(name, MEGABYTE, thread=thread)
        machine.chunk.calls[-1].range = machine.string(innermost) if innermost else 0

    start = machine.time
    copy("nested", "forward")
    copy("helper", thread=2)
    copy("prefetched", "prefetch", thread=3)
    ended = {"thread": 1, "start": start, "duration": machine.time - start}
    machine.add("ranges", name=machine.string("step 1"), **ended)
    copy("between")
    copy("still_open", "step 2")
    status = job.at(5)
    assert copies(status) == {"nested": 1, "helper": 1, "still_open": 1}
    assert lines_of(status)[0].endswith("only range 'step'")


@pytest.mark.parametrize(
    ("narrowing", "names"),
    [
        ({"ranks": [range(1, 2)]}, {"rank1"}),
        ({"devices": ["6161"]}, {"rank0"}),
        ({"devices": ["7"]}, set()),
        ({"nvtx_range": "none"}, set()),
    ],
)
def test_it_is_narrowed_to_ranks_and_devices(tmp_path, narrowing, names):
    job = Job(tmp_path, **narrowing)
    for rank, uuid in enumerate((b"a" * 16, b"b" * 16)):
        copy_until(job.start(rank_plus_one=rank + 1, rank_count=2, uuid=uuid), 2, f"rank{rank}")
    status = job.at(5)
    assert set(copies(status)) == names
    assert ("were seen in the last seconds" in lines_of(status)[1]) == (not names)
