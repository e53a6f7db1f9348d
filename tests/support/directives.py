"""What the OpenACC programs in tests/programs/names must give, on any driver."""

import pytest

from support.expectations import assert_whole
from support.tracing import BIN, warns

# The bytes of content, by direction and name. Descriptors and pointers add less than 200.
_FORTRAN = {
    "HtoD": {
        "a": 2 * 400_004,
        "b": 400_008 + 200_000,
        "c": 220,
        "coarse": 200_004,
        "depth": 361_200,
        "grid": 152,
        "grid%energy": 120_004,
        "grid%rho": 160_800,
        "left, right": 120,
        "weights": 400,
    },
    "DtoH": {
        "c": 220,
        "coarse": 200_004,
        "depth": 2400,
        "fine": 200_004,
        "grid%energy": 120_004,
        "grid%rho": 160_800,
        "left": 40,
        "right": 80,
    },
}
_C = {
    "HtoD": {
        "frame": 40 * 36_000,
        "mesh": 16,
        "mesh.nodes": 160_016,
        "table": 40_004,
        "x": 160_004 + 80_000,
        "y": 160_008 + 120_000,
    },
    "DtoH": {"frame": 40 * 36_000, "x": 44, "y": 88, "z": 160_012},
}
PROGRAMS = {
    "directives_fortran": _FORTRAN,
    "directives_fortran_plain": _FORTRAN,
    "directives_c": _C,
}


def openacc_program(name):
    if not (BIN / name).exists():
        pytest.skip("needs GCC's nvptx offload compiler at build time")
    return BIN / name


def assert_directives(report, name):
    rows = [row for row in report["arrays"] if not row["name"].startswith("(")]
    expected = {(d, n): size for d, sizes in PROGRAMS[name].items() for n, size in sizes.items()}
    assert sorted((row["direction"], row["name"]) for row in rows) == sorted(expected)
    for row in rows:
        assert 0 <= row["bytes"] - expected[row["direction"], row["name"]] < 200, row
    assert "(kernel arguments)" in {row["name"] for row in report["arrays"]}
    assert_whole(report)
    assert not warns(report, "staging")
