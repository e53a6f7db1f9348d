"""Sampled timing with the real CUPTI."""

from support.gpu_programs import script
from support.tracing import record, warns


def test_later_launches_of_a_graph_do_not_lengthen_a_samples_last_kernels(tmp_path):
    recording = record(tmp_path, *script("graph", "torch"), env={"XFERTRACE_TIMING": "sampled"})
    report = recording.report()
    assert warns(report, "Device timing was sampled")
    assert not warns(report, "No device times")
    [kernels] = recording.rows(
        "SELECT count(start) AS timed, max(finish - start) AS longest FROM device_work"
    )
    assert 20_000 < kernels["timed"] < 20 * 12_000 / 2
    assert kernels["longest"] < 10_000_000
