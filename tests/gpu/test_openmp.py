"""OpenMP's target directives on a real NVIDIA GPU. TEST_CLANGS may name a newer Clang."""

import pytest

from support.directives import (
    CLANG_SOURCES,
    CLANGS,
    ON_DEVICE,
    OPENMP_PROGRAMS,
    assert_directives,
    clang_program,
    gcc_program,
)
from support.tracing import execute, record


@pytest.mark.parametrize("name", OPENMP_PROGRAMS)
def test_gcc(tmp_path, name):
    assert_directives(record(tmp_path, gcc_program(name), env=ON_DEVICE).report(), name)


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("source", CLANG_SOURCES)
def test_clang(tmp_path, source, clang):
    query = ("nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader")
    architecture = "sm_" + execute(*query).stdout.strip().replace(".", "")
    program = clang_program(tmp_path, source, clang=clang, architecture=architecture)
    assert_directives(record(tmp_path, program, env=ON_DEVICE).report(), source)
