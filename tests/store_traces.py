"""Records the traces of one format version: store_traces.py DIRECTORY

Run it with an NVIDIA GPU, and on one without for those of PoCL and the stand-in driver.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from support import gpu_results
from support.names import NAMED_PROGRAMS
from support.pythons import ENV
from support.stored import keep
from support.tracing import BIN, STAND_IN, record


def store(target, *command, env=None, **options):
    with tempfile.TemporaryDirectory() as directory:
        recording = record(Path(directory), *command, env=env, cwd="/", **options)
        recording.report()
        keep(recording, target)
    if recording.stdout:
        (target / "expected.jsonl").write_text(recording.stdout)


def main(directory):
    if not shutil.which("nvidia-smi"):
        store(directory / "objects", "/usr/bin/python3", NAMED_PROGRAMS / "objects.py", env=ENV)
        store(directory / "numpy_arrays", "/usr/bin/python3", NAMED_PROGRAMS / "numpy_arrays.py")
        for name in ("arrays", "target_c"):
            store(directory / name, BIN / name, env=STAND_IN)
        # The second window is longer than a sample.
        words = "set-up start upload 100 stop upload 200 start " + 1500 * "upload 300 launch 1 "
        env = STAND_IN | {"XFERTRACE_CAPTURE": "profiler-api", "XFERTRACE_TIMING": "sampled"}
        store(directory / "windows", BIN / "windows", env=env, input=words)
        return
    for name in ("runtime_forms", "driver_forms", "blas", "waiting"):
        store(directory / name, BIN / name)
    for name in (*gpu_results.FRAMEWORKS, "jax_forms"):
        store(directory / name, gpu_results.PYTHON, gpu_results.SCRIPTS / f"with_{name}.py")
    with tempfile.TemporaryDirectory() as vendors:
        for name in ("opencl_forms", "opencl_maps"):
            store(directory / name, BIN / name, env=gpu_results.nvidia_opencl(Path(vendors)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
