"""Intel's OpenCL runtime for CPUs and its SYCL compiler, which are too large to install for CI."""

import os
from pathlib import Path

import pytest

# A conda environment with the packages intel-opencl-rt and dpcpp_linux-64.
PREFIX = Path(os.environ.get("TEST_SYCL_PREFIX", ""))
ON_INTEL = {"OCL_ICD_VENDORS": PREFIX / "etc/OpenCL/vendors", "LD_LIBRARY_PATH": PREFIX / "lib"}
needs_intel = pytest.mark.skipif(
    "TEST_SYCL_PREFIX" not in os.environ, reason="TEST_SYCL_PREFIX is not set; see docs/runtimes.md"
)
