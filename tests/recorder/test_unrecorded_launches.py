"""What the recorder concludes on the host must not depend on launches that it does not record."""

import sys

import pytest

from support.pythons import ENV
from support.tracing import record

# `-kernel` launches without a call in Python, after which that would make its pending calls.
PRELUDE = """
import collections, ctypes, functools, cupy, framework
launch = functools.partial(cupy.cuda.cuLaunchKernel, None, 1, 1, 1, 1, 1, 1, 0, None, None, None)
stop = cupy.cuda.cuProfilerStop
kernel = type("Kernel", (), {"__neg__": staticmethod(launch), "__pos__": staticmethod(stop)})()
cupy.cuda.cuProfilerStart()
framework.Tensor(1 << 17).cuda()
for _ in range(2100):
    launch()
"""
SAMPLED = {"XFERTRACE_TIMING": "sampled"}


def run(directory, text, env):
    return record(directory, sys.executable, "-", env=ENV | env, input=PRELUDE + text)


@pytest.mark.parametrize(
    ("env", "then"), [({}, ""), (SAMPLED, ""), ({"XFERTRACE_CAPTURE": "profiler-api"}, "+kernel")]
)
def test_a_kernels_result_did_not_receive_an_upload_to_the_same_memory(tmp_path, env, then):
    text = f"""
pool = collections.deque([cupy.Array(8)])
cupy._free.append(pool[0].data.ptr)
cupy.load(8)
-kernel
{then}
-kernel
result = pool[0]
len(pool), print()
"""
    assert "result" not in [row["name"] for row in run(tmp_path, text, env).report()["arrays"]]


@pytest.mark.parametrize(
    ("env", "between", "count"), [({}, "0", 1), ({}, "launch()", 0), (SAMPLED, "launch()", 0)]
)
def test_launches_are_no_part_of_making_a_temporary(tmp_path, env, between, count):
    text = f"""
make, upload = framework.c10.make_array, framework.c10.upload_array
make.restype, upload.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
upload((make(), {between})[0])
"""
    assert len(run(tmp_path, text, env).rows(f"FROM raw.stagings WHERE bytes = {1 << 18}")) == count
