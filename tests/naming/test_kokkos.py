"""Kokkos' tools interface, with the Kokkos that Debian has as part of Trilinos."""

from pathlib import Path

import pytest

from support.kokkos import RANGES, bytes_by_range, names, users_tool
from support.names import names_by_size
from support.tracing import (
    BUILD,
    PROGRAMS,
    ROOT,
    STAND_IN,
    Recording,
    cuda_includes,
    execute,
    record,
    xfertrace,
)
from xfertrace.installation import recorder_library

HEADERS = Path("/usr/include/trilinos")
pytestmark = pytest.mark.skipif(
    not (HEADERS / "Kokkos_Core.hpp").exists(), reason="libtrilinos-kokkos-dev is not installed"
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("kokkos") / "views"
    headers = (f"-I{HEADERS}", f"-I{PROGRAMS}", f"-I{ROOT}/interpose/include", *cuda_includes())
    libraries = (BUILD / "stand_in/libcuda.so", "-ltrilinos_kokkoscore")
    execute("g++", "-g", *headers, PROGRAMS / "kokkos/views.cc", *libraries, "-o", built)
    return built


def test_run_names_rows_by_the_labels_of_their_views(tmp_path, program):
    xfertrace("run", "-o", tmp_path, "--", program, "labels", env=STAND_IN)
    assert names_by_size(Recording(tmp_path).report()) == {
        1001: ("density", "density"),
        1002: ("density", "density"),
        1003: ("velocity", "velocity"),
        1004: ("halo", "density"),
        8: ("step", "step"),
        1005: ("mesh", "raw"),
        1006: ("left_mirror", "raw"),
        1007: ("mine_mirror", "velocity"),
        1008: ("p", "p"),
        1009: ("headless", "headless"),
        1010: ("plain", "raw"),
    }


def test_kokkos_own_uploads_are_one_row_and_a_result_keeps_its_name(tmp_path, program):
    rows = record(tmp_path, program, "internals", env=STAND_IN).report()["arrays"]
    assert {(row["direction"], row["name"], row["copies"]) for row in rows} == {
        ("HtoD", "(Kokkos internals)", 3),
        ("DtoH", "sum", 1),
    }


@pytest.mark.parametrize(
    "flags", [(), (f"--kokkos-tools-library={recorder_library()}",)], ids=["registered", "loaded"]
)
def test_regions_are_ranges_and_add_no_fence(tmp_path, program, flags):
    assert record(tmp_path, program, "regions", *flags, env=STAND_IN).stdout == "0 fences\n"
    assert bytes_by_range(tmp_path) == RANGES


@pytest.mark.parametrize("has_regions", [False, True])
@pytest.mark.parametrize("way", ["variable", "flag"])
def test_the_users_tool_sees_what_it_would_alone(tmp_path, program, way, has_regions):
    tool = users_tool(tmp_path, *["-DREGIONS"] * has_regions)
    env = {"KOKKOS_PROFILE_LIBRARY": tool} if way == "variable" else {}
    command = (program, "regions", *[f"--kokkos-tools-library={tool}"] * (way == "flag"))
    alone = execute(*command, env=STAND_IN | env).stdout
    assert "allocate Cuda density 1 8192" in alone
    assert alone.endswith("4 fences\n" if has_regions else "0 fences\n")
    assert record(tmp_path, *command, env=STAND_IN | env).stdout == alone
    assert names(tmp_path) == {"density"}
    assert bytes_by_range(tmp_path) == (RANGES if has_regions else {})


def test_labels_are_freed_with_their_views(tmp_path, program):
    growth_in_bytes = int(record(tmp_path, program, "new_labels", env=STAND_IN).stdout)
    assert growth_in_bytes < 100_000
    assert names(tmp_path) == {"last"}
