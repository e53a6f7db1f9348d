"""Which steps the timeline shows, and whether their replay agrees with a finding's saving."""

import contextlib
import dataclasses

import pytest

from support.constructed import MEGABYTE, Machine
from support.constructed import MILLISECOND as MS
from xfertrace.analysis import comparison
from xfertrace.analysis.chosen_steps import choose_steps
from xfertrace.output.report.build import analyse
from xfertrace.output.timeline.description import describe_periods
from xfertrace.output.timeline.events import Events
from xfertrace.trace.jobs import select


@contextlib.contextmanager
def opened(machine, directory):
    machine.write(directory / "made-up.xft")
    with analyse(select([directory], None)) as analysis:
        yield analysis, choose_steps(analysis.database, analysis.job)


def compared(analysis, chosen):
    """The first finding, its comparison, and what that saves."""
    finding = analysis.job.findings[0].value
    [found] = comparison.compare(analysis.database.processes[0], chosen, [finding])
    first, *_, last = found.calls[found.own]
    saved = last.before.end - last.after.end - (first.before.end_before - first.after.end_before)
    return finding, found, saved


def test_the_typical_step_saves_its_share_of_the_finding(tmp_path, monkeypatch):
    machine = Machine()
    for turn in range(40):
        machine.copy("batch", 50 * MEGABYTE, pinned=False)
        machine.kernel(MS if turn else 50 * MS)
        machine.wait()
    with opened(machine, tmp_path) as (analysis, chosen):
        finding, found, saved = compared(analysis, chosen)
        assert found.steps == [chosen.typical]
        assert 40 * saved == pytest.approx(finding.saving_ns + finding.cost_ns, rel=0.03)
        monkeypatch.setattr(comparison, "_MOST_CALLS", 3)
        _, alone, same = compared(analysis, chosen)
        assert len(found.calls) >= 9
        assert (len(alone.calls), alone.is_cut, same) == (3, False, saved)


def test_steps_that_a_fix_would_run_side_by_side_are_shown_together(tmp_path):
    machine = Machine()
    for turn in range(80):
        stream = 1 + turn % 2
        machine.kernel(MS, stream=stream, blocks=1)
        machine.copy("count", 8, "DtoH", pinned=False, blocking=False, stream=stream)
    with opened(machine, tmp_path) as (analysis, chosen):
        finding, found, saved = compared(analysis, chosen)
    assert len(found.steps) == 2
    assert 40 * saved == pytest.approx(finding.saving_ns, rel=0.03)


def test_the_typical_step_of_a_sampled_run_lies_in_a_sample(tmp_path):
    machine = Machine()
    for turn in range(60):
        is_sample = 50 <= turn < 54
        if turn in (0, 50, 54):
            mode = "SAMPLE" if is_sample else "BETWEEN_SAMPLES"
            machine.add("timing_spans", api="CUDA", time=machine.time, mode=mode)
        machine.copy("batch", MEGABYTE)
        if is_sample:
            machine.kernel(MS)
        machine.work(2 * MS)
    with opened(machine, tmp_path) as (_, chosen):
        assert chosen.typical.number in range(51, 55)


def test_the_time_between_windows_neither_hides_a_saving_nor_makes_it_a_bound(tmp_path):
    machine = Machine()
    for _ in range(3):
        machine.spend(600_000 * MS, "asleep")
        with machine.window():
            for _ in range(12):
                machine.kernel(3 * MS)
                machine.copy("loss", 4, "DtoH")
                machine.work(2 * MS)
    with opened(machine, tmp_path) as (analysis, chosen):
        finding, _, saved = compared(analysis, chosen)
    assert not finding.is_upper_bound
    assert saved == pytest.approx(2 * MS, rel=0.02)
    assert finding.saving_ns == pytest.approx(36 * saved, rel=0.1)


@pytest.mark.parametrize("windows", [2, 6], ids=["no loop", "a step in each"])
def test_a_comparison_has_none_of_the_time_between_windows(tmp_path, windows):
    machine = Machine()
    rows = {"width": 100, "height": 10_000, "depth": 1, "source_pitch": 400, "target_pitch": 100}
    for _ in range(windows):
        machine.work(600_000 * MS)
        with machine.window():
            machine.copy("halo", MEGABYTE, rate=0.02, shape=rows)
            machine.kernel(MS)
            machine.wait()
    with opened(machine, tmp_path) as (analysis, _):
        [found] = describe_periods(analysis, Events(analysis))["comparisons"]
    assert bool(found["steps"]) == (windows > 2)
    assert found["before"]["length"] == pytest.approx(51 * MS, rel=0.01)


def test_a_loop_that_changes_its_pace_is_shown_where_it_saves_its_mean(tmp_path):
    machine = Machine()
    for turn in range(400):
        # Every step takes 10 ms, of which the fix saves 1, 2 or 3.
        own = (1, 1, 2, 3, 3)[turn // 80] * MS
        machine.kernel(10 * MS - own)
        machine.copy("loss", 4, "DtoH")
        machine.work(own)
    with opened(machine, tmp_path) as (analysis, chosen):
        chosen = dataclasses.replace(chosen, typical=chosen.steps[10])
        finding, _, saved = compared(analysis, chosen)
    assert 400 * saved == pytest.approx(finding.saving_ns, rel=0.03)


def test_work_that_a_fix_leaves_queued_does_not_hide_in_the_clean_up(tmp_path):
    machine = Machine()
    for _ in range(40):
        machine.kernel(8 * MS)
        machine.copy("loss", 4, "DtoH")
        machine.work(2 * MS)
    machine.work(1000 * MS)
    machine.call("TEARDOWN", MS)
    with opened(machine, tmp_path) as (analysis, _):
        assert analysis.report.findings[0].saving_ns == pytest.approx(80 * MS, rel=0.03)
