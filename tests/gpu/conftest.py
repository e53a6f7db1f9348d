import shutil
import subprocess

import pytest

from support import gpu_results
from support.gpu_programs import is_alone


def has_gpu():
    tool = shutil.which("nvidia-smi")
    return tool and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout


@pytest.fixture
def gpu_alone():
    if not is_alone():
        pytest.skip("needs the GPU to itself: run with -n0")


@pytest.fixture
def nvidia_opencl(tmp_path):
    return gpu_results.nvidia_opencl(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _needs_gpu():
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU")
