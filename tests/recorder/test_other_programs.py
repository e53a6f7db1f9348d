"""Third-party programs and libraries from Debian's packages, on PoCL."""

from support.expectations import assert_whole
from support.tracing import PROGRAMS, record, total

DEBIAN_PYTHON = "/usr/bin/python3"


def shapes(recording):
    rows = recording.rows("SELECT direction, bytes, segments FROM copies ORDER BY start")
    return [tuple(row.values()) for row in rows]


def test_pyopencl(tmp_path):
    recording = record(tmp_path, DEBIAN_PYTHON, PROGRAMS / "with_pyopencl.py")
    assert shapes(recording) == [
        ("HtoD", 4004, 1),
        *[("HtoD", 4000, 1)] * 3,
        ("DtoH", 80, 10),
        ("HtoD", 4008, 1),
        ("DtoD", 4008, 1),
        ("DtoH", 4008, 1),
    ]
    assert_whole(recording.report())


def test_opencv_which_uses_dlopen(tmp_path):
    env = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_CACHE_ENABLE": 0}
    recording = record(tmp_path, DEBIAN_PYTHON, PROGRAMS / "with_opencv.py", env=env)
    assert shapes(recording) == [*[("HtoD", 30000, 1)] * 3, ("DtoH", 30000, 1), ("DtoH", 400, 10)]
    assert_whole(recording.report())


def test_clpeak(tmp_path):
    env = {"POCL_MEMORY_LIMIT": 1}
    recording = record(tmp_path, "clpeak", "--transfer-bandwidth", env=env)
    report = recording.report()
    [size] = {row["bytes"] for row in recording.rows("FROM raw.memory")}
    # In each direction, clpeak makes one warm-up copy and 20 timed ones, blocking and then not.
    assert total(report, "HtoD") == total(report, "DtoH") == (42, 42 * size)
    assert_whole(report)
