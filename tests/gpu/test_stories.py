"""The tutorial's examples and the findings, on a real NVIDIA GPU that nothing else is using.

Run these with -n0: copies of another test would be a cause of their own.
"""

import pytest

from support import savings, stories
from support.gpu_programs import needs
from support.savings import CASES, MISSES, trace_case
from support.tracing import BIN, record

pytestmark = pytest.mark.usefixtures("gpu_alone")


def built(name):
    if not (BIN / name).exists():
        pytest.skip(f"{name} was not built")
    return BIN / name


def findings(report):
    return {finding["kind"]: finding for finding in reversed(report["findings"])}


def expected_of(name):
    is_missed = pytest.mark.xfail(name in MISSES, reason=MISSES.get(name, ""), strict=False)
    return pytest.param(name, marks=is_missed)


@pytest.mark.parametrize("name", [expected_of(name) for name in CASES])
def test_the_first_finding_gives_the_cause_and_the_fixed_program_draws_no_false_one(tmp_path, name):
    case = CASES[name]
    if case.is_script:
        needs(case.program)
    else:
        built(case.program)
    slow, fixed = (trace_case(tmp_path / v, name, v).report() for v in savings.VARIANTS)
    assert savings.has_right_cause(case, slow), savings.first_finding(slow)
    assert savings.has_right_arrays(case, slow), savings.first_finding(slow)
    assert savings.false_findings(case, fixed) == []


def test_the_openacc_solver(tmp_path):
    report = record(tmp_path, built("ocean")).report()
    assert (report["arrays"][0]["name"], report["arrays"][0]["direction"]) == (
        "temperature",
        "HtoD",
    )
    assert "data region around the loop" in findings(report)["allocation"]["fix"]
    assert "temperature" in findings(report)["redundant"]["problem"]


def test_the_frame_loops_three_causes_are_told_apart(tmp_path):
    recording = record(tmp_path, built("frames"))
    report = recording.report()
    [process] = recording.rows("FROM raw.processes")
    starts = [
        row["start"] - process["start_time"] for row in recording.rows("FROM copies ORDER BY start")
    ]
    causes = {
        starts.index(c["start_ns"]): c["cause"]
        for c in findings(report)["outliers"]["evidence"]["slow_copies"]
    }
    assert {causes.get(number) for number in range(250, 1500, 500)} == {"waiting"}
    assert [causes.get(number) for number in range(20, 1500, 40)].count("faults") >= 30
    assert "descheduled" in {causes.get(number) for number in range(125, 1500, 500)}
    assert all(number % 40 == 20 for number, cause in causes.items() if cause == "faults")


def test_the_link_is_known(tmp_path):
    report = trace_case(tmp_path, "pageable", "slow").report()
    assert findings(report)["pageable"]["evidence"]["link_gb_per_s"] > 1


def test_the_mex_plugin(tmp_path):
    command = (BIN / "mex_host", built(stories.PLUGIN.name))
    stories.assert_pinned_block_was_caught(
        *stories.run(tmp_path / "pinned", "--check", *command, 1, 3, status=None)
    )
    report = stories.run(tmp_path / "pageable", *command, 0, 30)[1]
    assert "Registering it for each copy" in report["findings"][0]["problem"]


def test_a_host_function(tmp_path):
    stories.assert_host_function_was_recorded(record(tmp_path, BIN / "evidence", "host_function"))


def test_check(tmp_path):
    stories.assert_misuses(
        stories.run(tmp_path / "bad", "--check", BIN / "evidence", "misusing")[1]
    )
    assert (
        stories.run(tmp_path / "good", "--check", BIN / "evidence", "careful")[1]["failures"] == []
    )


# Last, as it faults the device.
def test_a_faulting_kernel(tmp_path, nvidia_opencl):
    text, report = stories.run(
        tmp_path, BIN / "out_of_resources", "fault", env=nvidia_opencl, status=1
    )
    assert "NVIDIA" in report["processes"][0]["devices"][0]
    stories.assert_faulting_kernel(text, report)
