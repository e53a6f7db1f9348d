"""Whole jobs of the usual frameworks. Each one's first comment lists the names that are right."""

import re

import pytest

from support import gpu_results
from support.gpu_programs import is_alone, needs
from support.tracing import execute, record

# The last package that each job needs.
JOBS = {
    "checkpoints": "safetensors",
    "compile": "triton",
    "cupy": "cupy",
    "flax": "flax",
    "generate": "transformers",
    "lightning": "lightning",
    "notebook": "IPython",
    "numba": "numba",
    "offloaded_optimizer": "torch",
    "offloaded_weights": "accelerate",
    "pipeline": "transformers",
    "pretrained": "accelerate",
    "threads": "torch",
    "trainer": "accelerate",
}
# These make cuBLAS and XLA give the same bits in every run.
ENV = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "XLA_FLAGS": "--xla_gpu_deterministic_ops=true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


@pytest.mark.parametrize("job", JOBS)
def test_nearly_all_time_has_a_right_name_and_the_results_are_the_same(tmp_path, job):
    needs(JOBS[job])
    script = gpu_results.SCRIPTS / f"jobs/with_{job}.py"
    recording = record(tmp_path, gpu_results.PYTHON, script, env=ENV)
    assert recording.stdout == execute(gpu_results.PYTHON, script, env=ENV).stdout != ""
    rows = [row for row in recording.report()["arrays"] if row["direction"] == "HtoD"]
    named = [row for row in rows if row["named_by"] != "site"]
    # A framework's own scalars, such as a running loss, are named through the variable `trainer`.
    names = {row["name"] for row in named if row["bytes"] > 100 or "trainer" not in row["name"]}
    assert names == set(" ".join(re.findall("# Names: (.*)", script.read_text())).split())
    # While other tests share the GPU, even a scalar's copy can take milliseconds.
    measure = "time_ns" if is_alone() else "bytes"
    assert sum(row[measure] for row in named) >= 0.95 * sum(row[measure] for row in rows)
