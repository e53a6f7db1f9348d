"""The main loops of PyTorch programs."""

import pytest

from support.gpu_programs import needs
from support.gpu_results import PYTHON, SCRIPTS
from support.tracing import record


@pytest.mark.parametrize("loop", ["epochs", "tokens", "graph", "queued"])
def test_the_steps_are_counted(tmp_path, loop):
    needs("torch")
    report = record(tmp_path, PYTHON, SCRIPTS / "with_steps.py", loop).report()
    steps = report["steps"]
    assert steps["count"] == 120
    assert 0 < steps["gpu_busy_ns"] <= steps["median_ns"] + 1
    in_steps = {row["name"] for row in report["arrays"] if row["per_step"]["copies"]}
    assert "model" not in in_steps
    assert ("batch" in in_steps) == (loop != "queued")
