"""Runs whose kernels were timed only in samples, against the same runs timed throughout."""

import pytest

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.findings import kinds

pytestmark = pytest.mark.usefixtures("beside_twins")

STEPS, PERIOD, SAMPLE = 200, 50, 10


class Sampled(Machine):
    """As the recorder does, it times large copies even between samples."""

    def __init__(self, is_sampled):
        super().__init__()
        self.is_sampled, self.is_between = is_sampled, False
        self.switch("SAMPLED" if is_sampled else "DEVICE")

    def switch(self, mode):
        self.add("timing_spans", api="CUDA", time=self.time, mode=mode)
        self.is_between = mode == "BETWEEN_SAMPLES"
        self.work(1)

    def steps(self):
        for step in range(STEPS):
            if self.is_sampled and step % PERIOD in (0, SAMPLE):
                self.switch("BETWEEN_SAMPLES" if step % PERIOD else "SAMPLE")
            yield step

    def on_device(self, number, start, duration, stream, **values):
        if self.is_between and values.get("bytes", 0) < 1 << 20:
            self.busy_until[stream] = start + duration
        else:
            super().on_device(number, start, duration, stream, **values)


def stalled(machine):
    for _ in machine.steps():
        machine.work(2 * MILLISECOND)
        machine.kernel(5 * MILLISECOND)
        machine.copy("residual", 8, "DtoH")


def hidden_behind_kernels(machine):
    for _ in machine.steps():
        machine.kernel(5 * MILLISECOND)
        machine.copy("setting", 8000, blocking=False, stream=2)
        machine.wait()


def taking_turns(machine):
    for _ in machine.steps():
        machine.copy("frame", 50 * MEGABYTE, blocking=False)
        machine.kernel(2 * MILLISECOND)


def download_after_a_kernel(machine):
    for _ in machine.steps():
        machine.kernel(20 * MILLISECOND)
        machine.copy("field", 20 * MEGABYTE, "DtoH", pinned=False)
        machine.work(10 * MICROSECOND)


def reports_of(directory, workload):
    for is_sampled in (False, True):
        workload(machine := Sampled(is_sampled))
        machine.wait()
        (own := directory / str(is_sampled)).mkdir()
        yield machine.report(own)


@pytest.mark.parametrize(
    ("workload", "first"),
    [
        (stalled, ["stall"]),
        (hidden_behind_kernels, []),
        (taking_turns, ["no_overlap"]),
        (download_after_a_kernel, ["pageable"]),
    ],
)
def test_findings_and_times_are_estimated_from_the_samples(tmp_path, workload, first):
    timed, sampled = reports_of(tmp_path, workload)
    assert kinds(sampled)[:1] == kinds(timed)[:1] == first
    for true, estimate in zip(timed["findings"][:1], sampled["findings"], strict=False):
        assert estimate["saving_ns"] == pytest.approx(true["saving_ns"], rel=0.12)
        assert (true["is_rough"], estimate["is_rough"]) == (False, True)
    for true, estimate in zip(timed["arrays"], sampled["arrays"], strict=True):
        assert estimate["time_ns"] == pytest.approx(true["time_ns"], rel=0.05)
    assert sampled["gpu_busy_ns"] is None


def test_the_busy_time_of_a_step_is_marked_as_an_estimate(tmp_path):
    timed, sampled = (report["steps"] for report in reports_of(tmp_path, stalled))
    assert sampled["gpu_busy_ns"] == pytest.approx(timed["gpu_busy_ns"], rel=0.02)
    assert (timed["is_gpu_busy_estimated"], sampled["is_gpu_busy_estimated"]) == (False, True)
