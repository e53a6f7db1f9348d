"""Windows in PyTorch programs."""

import time

import pytest

from support import gpu_results
from support.expectations import assert_whole
from support.gpu_programs import needs, script
from support.processes import running
from support.protobuf import parse
from support.tracing import ROOT, Recording, by_size, record, xfertrace
from xfertrace.installation import recorder_library


def settings(capture):
    return {"XFERTRACE_CAPTURE": capture, "NVTX_INJECTION64_PATH": recorder_library()}


@pytest.mark.parametrize(("capture", "steps"), [("profiler-api", 2), ("range:step 7", 1)])
def test_the_program_chooses(tmp_path, capture, steps):
    recording = record(tmp_path, *script("windows", "torch"), env=settings(capture))
    report = recording.report()
    assert_whole(report)
    rows = by_size(report)
    assert {size: (row["copies"], row["host_memory"]) for size, row in rows.items()} == {
        1_000_004: (steps, "pinned"),
        1_000_008: (steps, "pageable"),
        1_000_012: (steps, "pinned"),
    }
    assert [rows[size]["name"] for size in (1_000_004, 1_000_008)] == ["pinned", "pageable"]
    assert "target.copy_(captured" in rows[1_000_012]["sites"][0]["source"]
    assert recording.rows("FROM copies WHERE device_start IS NULL") == []


def test_a_server_is_switched_on_and_off(tmp_path):
    needs("torch")
    command = (gpu_results.PYTHON, ROOT / "examples/server.py")
    with running(tmp_path, *command, env=settings("manual")) as server:

        def bytes_after(hundreds_of_batches):
            for _ in range(hundreds_of_batches):
                assert server.stdout.readline().startswith("batch")
            [file] = Recording(tmp_path).files
            return sum(chunk.committed for chunk in parse(file).chunks)

        assert bytes_after(3) == bytes_after(3)
        for _ in range(2):
            assert xfertrace("start", tmp_path).stdout == "Recording is on in 1 process.\n"
            assert xfertrace("stop", tmp_path).stdout == "Recording is off in 1 process.\n"
        # The time of a copy that was still in flight at the stop comes within a second.
        time.sleep(2)
        report = Recording(tmp_path).report()
        assert len(Recording(tmp_path).rows("FROM windows")) == 2
    assert_whole(report)
    uploads = [row for row in report["arrays"] if row["direction"] == "HtoD"]
    assert [(row["name"], row["host_memory"]) for row in uploads] == [
        ("catalogue", "pageable"),
        ("tokens", "pinned"),
    ]
    assert "redundant" in [finding["kind"] for finding in report["findings"]]
