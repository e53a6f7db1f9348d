"""The times of copies that sampling skipped, against the same run with all of them timed."""

import pytest

from support.constructed import MICROSECOND, Machine


class Sampler(Machine):
    """It leaves out device records as the recorder does, but with a shorter period."""

    def __init__(self, mode):
        super().__init__()
        self.add("timing_spans", api="CUDA", time=self.time, mode=mode)
        self.mode, self.stack, self.copies = mode, 0, []

    def call(self, *arguments, **values):
        return super().call(*arguments, stack=self.stack, **values)

    def on_device(self, number, start, duration, stream, **values):
        if "direction" in values:
            self.copies.append(self.stack)
            is_timed = self.copies.count(self.stack) <= 4 or len(self.copies) % 100 >= 80
            if self.mode == "SAMPLED" and not is_timed:
                self.busy_until[stream] = start + duration
                return
        super().on_device(number, start, duration, stream, **values)

    def send(self, stack, *arguments, **options):
        self.stack = stack
        self.copy(*arguments, **options)


def behind_kernels(machine, step):
    machine.send(1, "input", 200_000, delay=5000 * MICROSECOND * (step == 0))
    machine.kernel(300 * MICROSECOND)
    machine.send(2, "result", 100_000, "DtoH")


def queued(machine, step):
    machine.send(1, "large", 800_000, blocking=False)
    machine.send(2, "small", 50_000, blocking=False)
    machine.wait()


def never_one_size_twice(machine, step):
    machine.send(1, "growing", 100_000 + 1500 * step, blocking=False)
    machine.wait()


def report_of(directory, workload, mode):
    machine = Sampler(mode)
    for step in range(200):
        workload(machine, step)
    (directory / mode).mkdir()
    return machine.report(directory / mode)


@pytest.mark.parametrize("workload", [behind_kernels, queued, never_one_size_twice])
def test_estimates_come_close_to_device_timing(tmp_path, workload):
    timed, sampled = (report_of(tmp_path, workload, mode) for mode in ("DEVICE", "SAMPLED"))
    for true, estimate in zip(timed["arrays"], sampled["arrays"], strict=True):
        for key in ("name", "copies", "bytes", "host_ns"):
            assert estimate[key] == true[key]
        for key in ("time_ns", "wait_ns"):
            assert estimate[key] == pytest.approx(true[key], rel=0.02)
        assert (true["time_basis"], estimate["time_basis"]) == ("measured", "estimated")
        assert estimate["device_ns"] is None
    assert {f["kind"] for f in sampled["findings"]} == {f["kind"] for f in timed["findings"]}
    assert not any("No device times" in warning for warning in sampled["warnings"])


def test_copies_after_sampling_has_ended_are_missing_their_times(tmp_path):
    machine = Sampler("SAMPLED")
    for step in range(30):
        if step == 20:
            machine.add("timing_spans", api="CUDA", time=machine.time, mode="HOST", detail=b"why")
        machine.send(1, "input", 1000)
    warnings = " ".join(machine.report(tmp_path)["warnings"])
    assert "the times of 16 copies are estimated" in warnings
    assert "No device times for 10 copies: why" in warnings
