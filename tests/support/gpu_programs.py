"""Commands for a real GPU. A test is skipped where its command cannot run."""

import os
import subprocess

import pytest

from support import gpu_results
from support.tracing import BIN


def is_alone():
    return int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) == 1


def program(name):
    if not (BIN / name).exists():
        pytest.skip("needs nvcc at build time")
    return BIN / name


def needs(module):
    find = f"import importlib.util as u; exit(not u.find_spec({module!r}))"
    if subprocess.run([gpu_results.PYTHON, "-c", find]).returncode != 0:
        pytest.skip(f"needs {module}")


def script(name, module):
    needs(module)
    return gpu_results.PYTHON, gpu_results.SCRIPTS / f"with_{name}.py"
