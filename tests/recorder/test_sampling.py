"""What sampled timing records, on the stand-in driver."""

from support.tracing import warns
from support.windows import record_words

SAMPLED = {"XFERTRACE_TIMING": "sampled"}
# More than a sample has. How many later samples there are depends on the machine's speed.
STEPS, LAUNCHES = 400, 20


def test_between_samples_each_copy_and_the_first_launch_after_it_are_recorded(tmp_path):
    step = "upload 100 " + LAUNCHES * "launch 0 "
    words = f"set-up {STEPS * step} upload 1048576"
    recording = record_words(tmp_path, "all", words, env=SAMPLED)
    report = recording.report()
    assert sum(row["copies"] for row in report["arrays"]) == STEPS + 1
    assert warns(report, "Device timing was sampled")
    assert not warns(report, "No device times")
    assert recording.rows("FROM copies WHERE bytes > 100 AND device_ns IS NULL") == []
    kinds = "".join(row["kind"][0] for row in recording.rows("FROM calls ORDER BY start"))
    series = [len(own.lstrip("W")) for own in kinds.split("C")[1:-1]]
    assert (len(series), min(series), max(series)) == (STEPS, 1, LAUNCHES)
    assert series[: 2048 // (LAUNCHES + 1)] == 2048 // (LAUNCHES + 1) * [LAUNCHES]


def test_a_run_with_few_calls_is_timed_throughout(tmp_path):
    recording = record_words(tmp_path, "all", "set-up " + 50 * "upload 100 launch 1 ", env=SAMPLED)
    report = recording.report()
    assert report["warnings"] == []
    assert report["gpu_busy_ns"] == 50_000


def test_without_cupti_no_launch_is_left_out(tmp_path):
    env = SAMPLED | {"XFERTRACE_CUPTI": "/none"}
    recording = record_words(tmp_path, "all", "set-up " + 3000 * "launch 0 ", env=env)
    assert len(recording.rows("FROM calls WHERE kind = 'KERNEL'")) == 3000
