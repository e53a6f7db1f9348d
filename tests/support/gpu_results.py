"""What the programs for a real GPU must give, whether run now or stored in tests/traces."""

import os
import sys

from support.expectations import assert_whole
from support.tracing import ROOT, warns

SCRIPTS = ROOT / "tests/gpu/programs"
PYTHON = os.environ.get("GPU_TEST_PYTHON", sys.executable)
MEBIBYTE = 1 << 20
MILLISECOND = 1_000_000

# The direction, bytes and host memory of each copy, in order.
FRAMEWORKS = {
    "torch": [
        *[("HtoD", 4004, "pageable")] * 3,
        ("HtoD", 4008, "pinned"),
        ("DtoD", 4008, None),
        ("DtoH", 4004, "pageable"),
        ("DtoH", 4, "pinned"),
        *[("HtoD", 4012, "pinned")] * 4,
    ],
    "cupy": [
        *[("HtoD", 4004, "pageable")] * 3,
        ("HtoD", 4008, "pinned"),
        ("DtoH", 4004, "pageable"),
        ("DtoH", 4008, "pinned"),
    ],
    "jax": [*[("HtoD", 400_004, "pinned")] * 3, ("DtoH", 400_004, "pinned")],
    "numba": [
        *[("HtoD", 4004, "pageable")] * 3,
        ("DtoH", 4004, "pageable"),
        ("HtoD", 4008, "pinned"),
    ],
}


# Each upload's name and device name.
UPLOADED = {
    "torch": {("pageable", "first"), ("pinned", "second"), ("source", "target")},
    "cupy": {("device", "device"), ("staged", "staged")},
    "jax": {("device", "device")},
    "numba": {("device", "device"), ("cuda.pinned_array(1002, numpy.float32)", None)},
}


def nvidia_opencl(directory):
    """The toolkit's OpenCL loader ignores OCL_ICD_VENDORS, so the system's goes first."""
    (directory / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    libraries = "/usr/lib/x86_64-linux-gnu:" + os.environ.get("LD_LIBRARY_PATH", "")
    return {"OCL_ICD_VENDORS": directory, "LD_LIBRARY_PATH": libraries}


def assert_framework(recording, name):
    copies = recording.rows("FROM copies ORDER BY start")
    assert [(c["direction"], c["bytes"], c["host_memory"]) for c in copies] == FRAMEWORKS[name]
    assert all(c["segments"] == 1 and c["device_bytes"] == c["bytes"] for c in copies)
    report = recording.report()
    assert_whole(report)
    assert report["failures"] == []
    named = [r for r in report["arrays"] if (r["direction"], r["named_by"]) == ("HtoD", "python")]
    # Before format 1.5, a trace has only the stacks of JAX's own threads.
    is_unnamed = name == "jax" and not recording.rows("FROM raw.inspections")
    expected = set() if is_unnamed else UPLOADED[name]
    assert {(row["name"], row["device_name"]) for row in named} == expected


def assert_waiting(recording):
    rows = recording.copies()
    assert rows[1002]["wait_ns"] == 0
    for size in (1001, 1003):
        assert rows[size]["wait_ns"] > 0.9 * rows[size]["host_ns"] > 10 * MILLISECOND


def assert_maps(recording):
    """The sizes are those of tests/programs/opencl_maps.cpp."""
    moved = [(direction, size // MEBIBYTE) for direction, size in recording.sizes()]
    both_ways = {size: [("DtoH", size), ("HtoD", size)] for size in (12, 14, 15, 19, 20)}
    assert moved == [
        ("DtoH", 11),
        *both_ways[12],
        ("HtoD", 13),
        *both_ways[14],
        *both_ways[15],
        ("HtoD", 16),
        ("DtoH", 17),
        *both_ways[19],
        *both_ways[20],
    ]
    report = recording.report()
    assert all(row["inferred_copies"] == row["copies"] for row in report["arrays"])
    assert warns(report, "bytes are inferred")
    assert warns(report, "Not counted: 6 ")


def assert_jax_forms(recording):
    rows = [row for row in recording.report()["arrays"] if row["named_by"] == "python"]
    assert {row["host_memory"] for row in rows} == {"pageable"}
    found = {
        row["name"]: (row["copies"], row["staging"], len(row["parts"]), row["sites"][0]["line"])
        for row in rows
    }
    assert found == {
        "images": (5, "bounced", 0, 10),
        "table": (5, "packed", 0, 10),
        "wide": (5, "converted", 0, 10),
        "labels": (5, "bounced", 0, 10),
        "given": (5, "converted", 0, 11),
        "loss": (5, "bounced", 0, 12),
        "params": (4, "bounced", 4, 13),
        "saved": (4, "bounced", 4, 14),
        "resident": (1, "bounced", 0, 15),
    }
