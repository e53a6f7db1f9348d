"""What the OpenACC and OpenMP programs in tests/programs/names must give, on any driver."""

import os
import re
import shutil

import pytest

from support.expectations import assert_whole
from support.names import NAMED_PROGRAMS
from support.tracing import BIN, execute, warns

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
_NESTED = {
    "HtoD": {
        "chunk%halo%density": 56_004,
        "chunk%halo%energy": 52_004,
        "chunk%tiles(1)%field%density": 160_004,
        "chunk%tiles(1)%field%energy": 120_004,
        "chunk%tiles(1)%field%pressure": 80_004,
    },
    "DtoH": {"chunk%tiles(1)%field%density": 160_004, "chunk%tiles(1)%field%energy": 120_004},
}
_FIXED_FORM = {"HtoD": {"first": 80_004, "second": 80_008}, "DtoH": {"third": 80_012 + 40_000}}
_ORDER = {
    "HtoD": {"a": 40_004, "b": 40_008, "c": 44_004, "d": 44_008, "e": 44_012, "f": 44_016},
    "DtoH": {"e": 44_012, "f": 44_016},
}
_TARGET_C = {
    "HtoD": {
        "constants": 1024,
        "frame": 40 * 36_000,
        "mesh.edges": 80_016,
        "mesh.nodes": 160_016,
        "region": 48_000,
        "table": 40_004,
        "work": 160_020,
        "x": 160_004 + 80_000,
        "y": 160_008 + 120_000,
    },
    "DtoH": {
        "frame": 40 * 36_000,
        "left": 36_004,
        "mesh.nodes": 160_016,
        "region": 48_000,
        "right": 2 * 36_008,
        "table": 40_004,
        "work": 40_000,
        "x": 44,
        "y": 88 + 20_000,
        "z": 160_012,
    },
}
_TARGET_CXX = {
    "HtoD": {
        "heat": 120_004,
        "salt": 120_008,
        "u": 80_008,
        "v": 160_016,
        "weights": 36_000,
    },
    "DtoH": {"salt": 120_008, "sum": 8, "weights": 36_000},
}
_TARGET_FORTRAN = {
    "HtoD": {
        "a": 2 * 400_004,
        "b": 200_000,
        "c": 220,
        "coarse": 200_004,
        "depth": 361_200,
        "fine": 0,
        "grid%energy": 120_004,
        "grid%rho": 160_800,
        "left, right": 1200,
        "unlisted": 80_004,
    },
    "DtoH": {
        "c": 220,
        "depth": 2400,
        "fine": 200_004,
        "grid%rho": 160_800,
        "left": 400,
        "right": 800,
        "unlisted": 80_004,
    },
}
_TARGET_CLANG = {
    "HtoD": {"even": 400, "force": 120_004, "large": 20_000, "odd": 800},
    "DtoH": {"force": 120_004},
}

# These two are by the names of the programs that GCC has built.
OPENACC_PROGRAMS = {
    "directives_fortran": _FORTRAN,
    "directives_fortran_plain": _FORTRAN,
    "directives_c": _C,
    "nested_openacc": _NESTED,
    "fixed_form_openacc": _FIXED_FORM,
    "order_openacc": _ORDER,
}
OPENMP_PROGRAMS = {
    "target_c": _TARGET_C,
    "target_cxx": _TARGET_CXX,
    "target_fortran": _TARGET_FORTRAN,
    "fixed_form_openmp": _FIXED_FORM,
    "order_openmp": _ORDER | {"DtoH": _ORDER["DtoH"] | {"sum": 4}},
}
# Clang's code runs only on the GPU that it was built for, so the tests build these sources.
CLANG_SOURCES = {"target.c": _TARGET_C, "target.cc": _TARGET_CXX, "target_clang.cc": _TARGET_CLANG}
CLANGS = ["clang", *filter(None, os.environ.get("TEST_CLANGS", "").split(":"))]
ON_DEVICE = {"OMP_TARGET_OFFLOAD": "mandatory"}


def gcc_program(name):
    if not (BIN / name).exists():
        pytest.skip("needs GCC's nvptx offload compiler at build time")
    return BIN / name


def clang_program(directory, source, *flags, clang="clang", architecture="sm_80"):
    """`source` is a path, or the name of a file in tests/programs/names."""
    if not shutil.which("ptxas") or not shutil.which(clang):
        pytest.skip("needs Clang and the CUDA toolkit")
    program = directory / "program"
    target = ("-fopenmp-targets=nvptx64", "-Xopenmp-target", f"-march={architecture}")
    command = (clang, "-g", "-O2", "-fopenmp", *target, *flags, NAMED_PROGRAMS / source)
    done = execute(*command, "-lstdc++", "-o", program, status=None)
    if re.search(rf"(?i)(unsupported|unknown|no library).*{architecture}", done.stderr):
        pytest.skip(f"needs a Clang that supports {architecture}")
    assert done.returncode == 0, done.stderr
    return program


def users_rows(report):
    """Returns the rows that are not the runtime's own, by direction and name."""
    rows = [row for row in report["arrays"] if not row["name"].startswith("(")]
    by_name = {(row["direction"], row["name"]): row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


def assert_directives(report, name):
    sizes = (OPENACC_PROGRAMS | OPENMP_PROGRAMS | CLANG_SOURCES)[name]
    expected = {(d, n): size for d, own in sizes.items() for n, size in own.items()}
    rows = users_rows(report)
    assert sorted(rows) == sorted(expected)
    for key, row in rows.items():
        assert 0 <= row["bytes"] - expected[key] < 200, row
    assert_whole(report)
    assert not warns(report, "staging")
