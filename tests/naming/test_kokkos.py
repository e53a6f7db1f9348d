"""Kokkos' tools interface, with the Kokkos that Debian has as part of Trilinos."""

import json
from pathlib import Path

import pytest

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
AS_TOOL = STAND_IN | {"KOKKOS_TOOLS_LIBS": recorder_library()}
RANGES = {"step": 1001, "upload": 1002}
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


def users_tool(directory, *flags):
    tool = directory / "tool.so"
    execute("gcc", "-shared", "-fPIC", *flags, PROGRAMS / "kokkos/tool.c", "-o", tool)
    return tool


def bytes_by_range(directory):
    report = json.loads(xfertrace("report", directory, "--json", "--by", "range").stdout)
    return {row["name"]: row["bytes"] for row in report["groups"] if row["name"] in RANGES}


def names(directory):
    return {row["name"] for row in Recording(directory).report()["arrays"]}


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
    rows = record(tmp_path, program, "internals", env=AS_TOOL).report()["arrays"]
    assert {(row["direction"], row["name"], row["copies"]) for row in rows} == {
        ("HtoD", "(Kokkos internals)", 3),
        ("DtoH", "sum", 1),
    }


@pytest.mark.parametrize(
    "flags", [(), (f"--kokkos-tools-library={recorder_library()}",)], ids=["registered", "loaded"]
)
def test_regions_are_ranges_and_add_no_fence(tmp_path, program, flags):
    assert record(tmp_path, program, "regions", *flags, env=AS_TOOL).stdout == "0 fences\n"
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
    assert record(tmp_path, *command, env=AS_TOOL | env).stdout == alone
    assert names(tmp_path) == {"density"}
    assert bytes_by_range(tmp_path) == (RANGES if has_regions else {})


@pytest.mark.parametrize(
    ("env", "script", "seen"),
    [
        ({}, "", f"KOKKOS_TOOLS_LIBS={recorder_library()}"),
        ({"KOKKOS_TOOLS_LIBS": "mine.so"}, "", "KOKKOS_TOOLS_LIBS=mine.so"),
        ({"KOKKOS_TOOLS_LIBS": ""}, "", "KOKKOS_TOOLS_LIBS="),
        ({"KOKKOS_PROFILE_LIBRARY": "mine.so"}, "", "KOKKOS_PROFILE_LIBRARY=mine.so"),
        ({}, "KOKKOS_PROFILE_LIBRARY=mine.so", "KOKKOS_PROFILE_LIBRARY=mine.so"),
    ],
    ids=["none", "new", "empty", "old", "old in a script"],
)
def test_a_program_never_gets_two_variables_that_name_different_tools(tmp_path, env, script, seen):
    done = xfertrace("run", "-o", tmp_path, "--", "bash", "-c", f"{script} env", env=env)
    assert [line for line in done.stdout.splitlines() if line.startswith("KOKKOS_")] == [seen]


def test_labels_are_freed_with_their_views(tmp_path, program):
    growth_in_bytes = int(record(tmp_path, program, "new_labels", env=AS_TOOL).stdout)
    assert growth_in_bytes < 100_000
    assert names(tmp_path) == {"last"}
