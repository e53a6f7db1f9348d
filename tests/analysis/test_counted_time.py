"""NVTX ranges and windows narrow the calls, and the time that shares are of."""

import io
from dataclasses import replace

import pytest

import xfertrace
from support.constructed import MEGABYTE, MILLISECOND
from support.loops import Program
from support.tracing import xfertrace as command
from xfertrace.model.report import Windows
from xfertrace.output.diff.build import build_diff
from xfertrace.output.diff.gate import Limit
from xfertrace.output.diff.model import Measure, Per
from xfertrace.output.report.terminal import print_report

STEP = 10 * MILLISECOND


def opened(directory, program, **narrowing):
    program.write(directory / "made-up.xft")
    return xfertrace.open(directory, **narrowing)


def text_of(report):
    print_report(report, out := io.StringIO())
    return " ".join(out.getvalue().split())


@pytest.fixture(scope="module")
def with_ranges(tmp_path_factory):
    program = Program()
    program.load(3)
    for step in range(10):
        with program.range(f"train {step}"), program.lasting(2 * STEP):
            program.work(MILLISECOND)
            with program.range("forward"):
                program.step()
            program.copy("gradient", MEGABYTE, thread=2)
            with program.range("prefetch", thread=3):
                program.copy("next_batch", MEGABYTE, thread=3)
        with program.lasting(5 * STEP):
            program.copy("log", 4, "DtoH")
            program.kernel(STEP, "outside")
    directory = tmp_path_factory.mktemp("ranges")
    program.write(directory / "made-up.xft")
    return directory


def test_a_range_has_its_nested_ranges_and_the_threads_that_work_for_it(with_ranges):
    trace = xfertrace.open(with_ranges, nvtx_range="train")
    report = trace.report
    assert {row.name: row.copies for row in report.arrays} == dict.fromkeys(
        ("batch", "gradient", "loss"), 10
    )
    assert (report.run_ns, report.active_ns) == (20 * STEP, 20 * STEP)
    assert report.gpu_busy_ns == 40 * MILLISECOND
    assert (report.steps.count, report.steps.median_ns) == (10, 2 * STEP)
    assert report.steps.gpu_busy_ns == 4 * MILLISECOND
    assert report.narrowed_to == "range 'train'"
    assert "10 steps, counted at range 'train N'." in text_of(report)
    assert set(trace.kernels["name"].to_pylist()) == {"layer"}


def test_a_range_that_is_little_of_its_step_is_pointed_out(with_ranges):
    assert "that range itself takes 20.0 ms" in text_of(xfertrace.open(with_ranges).report)


def test_a_range_combines_with_time_limits(with_ranges):
    whole = xfertrace.open(with_ranges).steps.to_pylist()
    start = whole[6]["start_ns"] / 1e9
    report = xfertrace.open(with_ranges, nvtx_range="forward", start=start).report
    assert {row.name: row.copies for row in report.arrays} == {"batch": 4, "loss": 4}
    assert report.active_ns == 4 * STEP


def test_the_commands_take_a_range(with_ranges):
    sql = "SELECT count(*) AS n FROM copies"
    assert command("query", with_ranges, sql, "--csv", "--range", "train 3").stdout == "n\n3\n"
    refused = command("report", with_ranges, "--range", "backward", status=2)
    assert "no range 'backward'; its ranges are " in refused.stderr
    assert "'forward', 'prefetch', 'train 0'" in refused.stderr


def test_nothing_spans_the_gap_between_windows(tmp_path):
    program = Program()
    for _ in range(2):
        program.work(1000 * STEP)
        with program.window():
            for _ in range(6):
                program.step()
    program.work(1000 * STEP)
    trace = opened(tmp_path, program)
    report = trace.report
    assert (report.complete, report.warnings, report.run_ns) == (True, [], 12 * STEP)
    assert 11 * STEP < report.active_ns < 12 * STEP
    assert (report.steps.count, report.steps.median_ns, report.steps.mean_ns) == (12, STEP, STEP)
    rows = trace.steps.to_pylist()
    assert max(row["end_ns"] - row["start_ns"] for row in rows) == STEP
    assert [row["step"] for row in rows if not row["is_whole"]] == [6, 12]
    assert "Recorded in 2 windows, from 10.0 s to 20.1 s into the job." in text_of(report)


def test_a_window_for_each_step(tmp_path):
    program = Program()
    for _ in range(8):
        with program.window():
            program.work(MILLISECOND)
            program.step()
        program.work(10 * STEP)
    report = opened(tmp_path, program).report
    assert (report.steps.count, report.steps.median_ns) == (8, STEP + MILLISECOND)
    assert report.arrays[0].per_step.copies == 1


def test_a_window_that_never_opened_is_explained(tmp_path):
    program = Program(is_armed=True, window_settings=b"XFERTRACE_CAPTURE=range:stpe")
    program.work(STEP)
    report = opened(tmp_path, program).report
    assert (report.complete, report.steps, report.run_ns) == (True, None, 0)
    text = text_of(report)
    assert "Nothing was recorded of the program, as no window opened." in text
    assert "XFERTRACE_CAPTURE=range:stpe, and it never opened an NVTX range of that name" in text
    assert "Likely reasons" not in text
    assert "0 ns" not in text


def test_the_active_time_leaves_out_long_sleeps_but_not_long_work(tmp_path):
    program = Program()
    program.step()
    program.spend(6000 * STEP, "asleep")
    program.step()
    program.work(300 * STEP)
    program.kernel(200 * STEP)
    program.spend(200 * STEP, "asleep")
    program.step()
    program.spend(6000 * STEP, "asleep")
    program.wait()
    assert 502 * STEP < opened(tmp_path, program).report.active_ns < 504 * STEP


@pytest.fixture(scope="module")
def recorded(with_ranges):
    """Makes a report of ten steps look as if it had that many windows."""
    report = xfertrace.open(with_ranges).report

    def with_windows(pid, settings=None, count=1):
        windows = Windows(count, None, None, settings) if settings else None
        return replace(report, processes=[replace(report.processes[0], pid=pid, windows=windows)])

    return with_windows


RANGE, TIMED = "XFERTRACE_CAPTURE=range:load", "XFERTRACE_DURATION=5"


@pytest.mark.parametrize(
    ("before", "after", "by_step", "obstacle"),
    [
        ((), (RANGE, 0), False, "AFTER recorded nothing of 1 process"),
        ((), (RANGE,), False, "AFTER was recorded only in windows"),
        ((TIMED,), (TIMED,), False, "AFTER was recorded only in windows"),
        ((), (RANGE, 10), True, "AFTER has a window for each step"),
        ((), (TIMED,), True, None),
        ((RANGE, 10), (RANGE, 10), False, None),
    ],
)
def test_the_gate_does_not_pass_what_windows_may_hide(recorded, before, after, by_step, obstacle):
    limit = Limit(5, [Measure.BYTES], Per.DIRECTION, allows_incomplete=False)
    gate = build_diff(recorded(1, *before), recorded(2, *after), limit, by_step).gate
    assert gate.result == ("undecided" if obstacle else "passed")
    assert (obstacle or "") in "".join(gate.obstacles)
