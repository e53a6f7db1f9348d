"""`diff --by-step`, under which runs of different lengths agree."""

import pytest

import xfertrace
from support.constructed import MEGABYTE
from support.loops import Program
from support.tracing import xfertrace as command


def recorded(directory, steps, batch=25 * MEGABYTE):
    program = Program(job=directory.name.encode())
    program.load(5)
    for step in range(steps):
        program.step(batch=batch)
        if step % 10 == 9:
            program.copy("checkpoint", MEGABYTE, "DtoH")
    directory.mkdir()
    program.write(directory / "made-up.xft")
    return directory


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("runs") / "before", 30)


def test_a_longer_run_passes_only_by_step(before, tmp_path):
    after = recorded(tmp_path / "after", 75)
    whole = xfertrace.diff(before, after, fail_over=0)
    assert whole.gate.result == "failed"
    assert "BEFORE made 30 steps and AFTER 75. To compare one step" in whole.doubts[0]

    by_step = xfertrace.diff(before, after, fail_over=0, per="array", by_step=True)
    assert (by_step.gate.result, by_step.doubts) == ("passed", [])
    copies = {array.name: (array.copies.before, array.copies.after) for array in by_step.arrays}
    assert copies == {"batch": (1, 1), "loss": (1, 1), "checkpoint": (0.1, 0.1)}


def test_a_shorter_run_whose_steps_copy_more_fails(before, tmp_path):
    after = recorded(tmp_path / "after", 12, batch=50 * MEGABYTE)
    result = command("diff", before, after, "--by-step", "--fail-over", "20", status=1)
    assert "HtoD: bytes grew from 25.0 MB to 50.0 MB (+100%)" in result.stdout


def test_a_run_without_a_loop_is_refused(before, tmp_path):
    with pytest.raises(xfertrace.XfertraceError, match="none was found in AFTER"):
        xfertrace.diff(before, recorded(tmp_path / "after", 1), by_step=True)
