"""Each supported CPython that is on the path or in TEST_PYTHONS (colon-separated)."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from support.names import NAMED_PROGRAMS
from support.tracing import STAND_IN

MINORS = range(10, 16)
# For scripts that import the stand-ins for PyTorch.
ENV = STAND_IN | {"PYTHONPATH": NAMED_PROGRAMS / "site-packages"}


@functools.cache
def _minor_of(path):
    ask = [path, "-c", "import sys; print(sys.version_info[1])"]
    return shutil.which(path) and subprocess.run(ask, capture_output=True, text=True).stdout.strip()


def interpreter(minor, has_numpy=False):
    paths = [*os.environ.get("TEST_PYTHONS", "").split(":"), sys.executable, f"python3.{minor}"]
    found = (path for path in paths if _minor_of(path) == str(minor))
    python = next(found, None) or pytest.skip(f"needs Python 3.{minor}")
    if has_numpy and subprocess.run([python, "-c", "import numpy"], capture_output=True).returncode:
        pytest.skip(f"needs NumPy in Python 3.{minor}")
    return python
