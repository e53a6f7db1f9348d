"""--rank, --device, --from and --to."""

import base64
import csv
import gzip
import json
import re

import pytest

import xfertrace as package
from support.constructed import MEGABYTE, MILLISECOND, Machine
from support.ranks import GRID_COPY_NS, UUIDS, start_rank, write_job
from support.tracing import xfertrace
from xfertrace.commands.options import choose
from xfertrace.output.report.build import build_report
from xfertrace.trace.decoding import decode


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    directory = write_job(tmp_path_factory.mktemp("job"))
    report_of(directory)
    return directory


def report_of(directory, rank=None, device=None, start=None, end=None):
    return build_report(choose([directory], None, rank and [rank], device and [device], start, end))


def report_in(page):
    [events] = re.findall(r'<script id="events"[^>]*>([^<]*)', page.read_text())
    packed = gzip.decompress(base64.b64decode(events))
    return json.loads(packed[8 : 8 + int.from_bytes(packed[:4], "little")])["job"]["report"]


def copies_of(report):
    return {row.name: row.copies for row in report.arrays}


@pytest.mark.parametrize(
    ("focus", "copies", "words"),
    [
        ({"rank": "2"}, {"grid": 70}, "rank 2"),
        ({"rank": "0,2-9"}, {"grid": 110, "halo": 1}, "ranks 0, 2-3"),
        ({"device": "bbbb"}, {"grid": 50, "halo": 2}, "Made-up (bbbbbbbb)"),
        ({"device": f"GPU-{UUIDS[1]}"}, {"grid": 50, "halo": 2}, "Made-up (bbbbbbbb)"),
        ({"rank": "1", "device": "0"}, {"grid": 20, "halo": 1}, "rank 1; Made-up (bbbbbbbb)"),
        ({"rank": "1", "start": "1"}, {"halo": 1}, "rank 1; from 1 s to the end"),
        ({"rank": "1", "end": "1000ms"}, {"grid": 20}, "rank 1; from 0 s to 1 s"),
        ({"rank": "1", "start": "1.5"}, {}, "rank 1; from 1.5 s to the end"),
    ],
)
def test_a_report_is_narrowed_and_says_so(job, focus, copies, words):
    report = report_of(job, **focus)
    assert copies_of(report) == copies
    assert (report.narrowed_to, report.warnings) == (words, [f"Narrowed to: {words}."])
    assert (report.complete, report.unmatched_device_copies) == (True, 0)


@pytest.mark.parametrize("focus", [{"rank": "1"}, {"device": "bbbb"}, {"end": "1ms"}])
def test_a_narrowed_first_report_asks_for_a_whole_one(tmp_path, focus):
    def asks(report):
        return any("Before you edit or rebuild" in warning for warning in report.warnings)

    assert asks(report_of(write_job(tmp_path), **focus))
    assert not asks(report_of(tmp_path))
    assert not asks(report_of(tmp_path, **focus))


def test_a_window_narrows_the_run_time_and_the_launches_too(job):
    report = report_of(job, rank="2", start="0.5ms", end="3ms")
    [row] = report.arrays
    assert (row.copies, row.time_ns) == (2, 2 * GRID_COPY_NS)
    assert (report.run_ns, report.kernel_launches, report.overhead.calls) == (2_500_000, 2, 4)


def test_a_killed_process_ran_through_a_window_that_has_no_calls(tmp_path):
    machine = Machine()
    machine.work(2 * MILLISECOND)
    machine.copy("grid", MEGABYTE)
    machine.write(tmp_path / "one.xft", has_exited=False)
    assert report_of(tmp_path, end="1ms").run_ns == MILLISECOND


def test_a_copy_still_waits_for_a_kernel_from_before_the_window(tmp_path):
    machine = Machine()
    machine.kernel(50 * MILLISECOND)
    machine.work(2 * MILLISECOND)
    machine.copy("grid", MEGABYTE)
    machine.write(tmp_path / "one.xft")
    [whole], [narrow] = (report_of(tmp_path, start=start).arrays for start in (None, "1ms"))
    assert whole.wait_ns > 40 * MILLISECOND
    assert (narrow.time_ns, narrow.wait_ns) == (whole.time_ns, whole.wait_ns)


def test_a_window_is_on_the_jobs_clock_although_hosts_have_their_own(tmp_path):
    for rank, late in enumerate((0, 3 * 10**9)):
        machine = start_rank(rank, host=b"node%d" % rank, rank_count=2)
        machine.add("clock_anchors", time=machine.time, wall_time=10**18 + late)
        machine.work(MILLISECOND)
        machine.copy(f"of rank {rank}", MEGABYTE)
        machine.write(tmp_path / f"{rank}.xft")
    assert copies_of(report_of(tmp_path, start="3", end="4")) == {"of rank 1": 1}


def test_one_of_a_processes_devices(tmp_path):
    machine = Machine()
    machine.add("devices", id=2, api="CUDA", ordinal=1, name=b"Second", uuid=b"v" * 16)
    machine.add("streams", id=3, device=2)
    machine.copy("on the first", MEGABYTE)
    machine.copy("on the second", MEGABYTE, stream=3)
    machine.chunk.calls[-1].device_delta = 1
    machine.write(tmp_path / "one.xft")
    report = report_of(tmp_path, device="1")
    assert (copies_of(report), report.unmatched_device_copies) == ({"on the second": 1}, 0)
    assert [device.name for device in report.devices] == ["Second"]


def test_a_file_is_searched_for_devices_only_until_it_is_known(tmp_path, monkeypatch):
    monkeypatch.setenv("XFERTRACE_CACHE", str(tmp_path / "cache"))
    decoded = []
    monkeypatch.setattr(
        "xfertrace.trace.filter_options.decode", lambda p, s: decoded.append(p) or decode(p, s)
    )

    def chosen(device):
        return choose([tmp_path], None, None, [device], None, None)

    start_rank(0).write(tmp_path / "one.xft")
    first = chosen("aaaa")
    assert (chosen("aaaa"), len(decoded)) == (first, 1)
    start_rank(1).write(tmp_path / "one.xft")
    assert (chosen("bbbb").narrowed_to, len(decoded)) == ("Made-up (bbbbbbbb)", 2)


def test_every_command_takes_the_same_flags(job, tmp_path):
    flags = ("--rank", "1-2", "--device", "bbbb", "--from", "0.5ms", "--to", "1")
    report = json.loads(xfertrace("report", job, "--json", *flags).stdout)
    assert {row["name"]: row["copies"] for row in report["arrays"]} == {"grid": 19}
    counts = xfertrace(
        "query", job, "SELECT rank, count(*) FROM copies GROUP BY ALL", "--csv", *flags
    )
    assert counts.stdout.splitlines()[1:] == ["1,19"]
    xfertrace("export", job, "--format", "csv", "-o", tmp_path / "copies.csv", *flags)
    rows = csv.DictReader((tmp_path / "copies.csv").read_text().splitlines())
    assert [row["rank"] for row in rows] == ["1"] * 19
    change = json.loads(xfertrace("diff", job, job, "--json", *flags).stdout)
    assert change["total"]["copies"]["after"] == 19
    xfertrace("view", job, "-o", tmp_path / "page.html", *flags)
    assert [row["copies"] for row in report_in(tmp_path / "page.html")["arrays"]] == [19]
    trace = package.open(job, rank=[1, 2], device="bbbb", start=0.0005, end=1)
    assert (trace.copies.num_rows, trace.kernels.num_rows) == (19, 20)


@pytest.mark.parametrize(
    ("focus", "message"),
    [
        ({"rank": "7"}, "no trace of rank 7; its ranks are 0-3"),
        ({"rank": "3-1"}, "numbers and ranges"),
        ({"device": "0"}, r"device 0 stands for 2 devices .*aaaaaaaa.*bbbbbbbb"),
        ({"device": "cccc"}, "no device cccc; it has Made-up"),
        ({"start": "soon"}, "'soon' is no time"),
        ({"start": "2", "end": "1"}, "must end after it starts"),
    ],
)
def test_a_focus_that_means_nothing_is_refused(job, focus, message):
    with pytest.raises(package.XfertraceError, match=message):
        report_of(job, **focus)
