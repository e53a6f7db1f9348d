"""What the tests of Kokkos share."""

import json

from support.tracing import PROGRAMS, Recording, execute, xfertrace

RANGES = {"step": 1001, "upload": 1002}


def users_tool(directory, *flags):
    tool = directory / "tool.so"
    execute("gcc", "-shared", "-fPIC", *flags, PROGRAMS / "kokkos/tool.c", "-o", tool)
    return tool


def bytes_by_range(directory):
    report = json.loads(xfertrace("report", directory, "--json", "--by", "range").stdout)
    return {row["name"]: row["bytes"] for row in report["groups"] if row["name"] in RANGES}


def names(directory):
    return {row["name"] for row in Recording(directory).report()["arrays"]}
