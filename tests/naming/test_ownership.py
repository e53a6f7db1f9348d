"""Whose code a frame is: the program's entry package, --mine and --library."""

import json
import shutil
import sys

import pytest

import xfertrace as api
from support.names import NAMED_PROGRAMS
from support.tracing import BUILD, STAND_IN, cuda_includes, execute, record, warns, xfertrace
from xfertrace.errors import XfertraceError
from xfertrace.naming.places import is_mine_by
from xfertrace.trace.ownership import Ownership

TRAIN = """\
import torch
def main():
    images, masks = torch.Tensor(1000), torch.Tensor(2000)
    x = images.cuda()
    m = masks.cuda()
"""
CALL_MAIN = "from myproj.train import main\nmain()\n"
OWN_ROWS = {"images": ("train.py", 4), "masks": ("train.py", 5)}


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.fixture
def env(tmp_path):
    """`myproj` is installed, beside PyTorch and a tool that runs scripts."""
    site = shutil.copytree(NAMED_PROGRAMS / "site-packages", tmp_path / "site-packages")
    tool = "import runpy, sys\nrunpy.run_path(sys.argv[1])\n"
    write(site, {"myproj/train.py": TRAIN, "myproj/__main__.py": CALL_MAIN, "tool.py": tool})
    command = "import sys\nfrom myproj.train import main\nsys.exit(main())\n"
    write(tmp_path, {"bin/train": command, "script.py": CALL_MAIN})
    return STAND_IN | {"PYTHONPATH": site}


def cuda_flags():
    return *cuda_includes(), BUILD / "stand_in/libcuda.so"


def places(report):
    sites = {row["name"]: row["sites"][0] for row in report["arrays"]}
    return {name: (site["file"].rpartition("/")[2], site["line"]) for name, site in sites.items()}


def report_of(directory, *flags):
    return json.loads(xfertrace("report", directory, "--json", *flags).stdout)


@pytest.mark.parametrize("start", ["-m myproj", "bin/train"])
def test_the_installed_package_that_was_started_is_the_users(tmp_path, env, start):
    report = record(tmp_path, sys.executable, *start.split(), env=env, cwd=tmp_path).report()
    assert (places(report), report["warnings"]) == (OWN_ROWS, [])


def test_a_script_of_the_users_in_bin_does_not_make_pytorch_theirs(tmp_path, env):
    write(tmp_path, {"bin/own": "import torch\nweights = torch.Tensor(1000)\nweights.cuda()\n"})
    report = record(tmp_path, sys.executable, "bin/own", env=env, cwd=tmp_path).report()
    assert places(report) == {"weights": ("own", 3)}


def test_a_tool_that_runs_the_users_script_stays_a_library(tmp_path, env):
    recording = record(tmp_path, sys.executable, "-m", "tool", "script.py", env=env, cwd=tmp_path)
    [row] = recording.report()["arrays"]
    assert [caller["file"] for caller in row["callers"]] == [str(tmp_path / "script.py")]


def test_mine_holds_for_one_command_whatever_was_saved_or_cached(tmp_path, env):
    recording = record(tmp_path, sys.executable, "script.py", env=env, cwd=tmp_path)
    usual = recording.report()
    assert places(usual) == {"<module> (script.py:2)": ("script.py", 2)}
    assert places(report_of(tmp_path, "--mine", "myproj")) == OWN_ROWS
    assert recording.report() == usual
    # The side file has both sets of names.
    shutil.rmtree(tmp_path / "site-packages")
    trace = api.open(tmp_path, mine=tmp_path / "site-packages/myproj")
    assert set(trace.copies["name"].to_pylist()) == set(OWN_ROWS)


def test_a_packages_extension_without_lines_does_not_hide_its_python_line(tmp_path):
    source = "#include <cuda.h>\nvoid send(void* p) { CUdeviceptr d; cuInit(0); cuMemAlloc(&d, 8);"
    caller = "import ctypes\nctypes.CDLL(__path__[0] + '/native.so').send(bytes(8))\n"
    package = tmp_path / "site-packages/mixed"
    write(package, {"native.c": source + "cuMemcpyHtoD(d, p, 8); }", "__init__.py": caller})
    execute("gcc", "-shared", "-fPIC", "native.c", *cuda_flags(), "-o", "native.so", cwd=package)
    record(tmp_path, sys.executable, "-c", "import mixed", env=STAND_IN, cwd=package.parent)
    assert [*places(report_of(tmp_path, "--mine", "mixed")).values()] == [("__init__.py", 2)]


def test_run_passes_the_flags_to_its_report(tmp_path, env):
    command = ("run", "--mine", "myproj", "--library", "typo", sys.executable, "script.py")
    shown = xfertrace(*command, env=env, cwd=tmp_path).stderr
    assert "train.py:4" in shown
    assert "--library=typo matches no source file or binary" in shown
    assert "--mine=myproj matches" not in shown
    assert shown.endswith(" --mine=myproj --library=typo\n")


def test_a_vendored_library_is_passed_over_for_the_users_line(tmp_path):
    wrapper = """#include <cuda.h>
        struct Grid {
          char cells[4096];
          CUdeviceptr on_device;
          void upload() { cuMemcpyHtoD(on_device, cells, sizeof cells); }
        };"""
    main = """#include "third_party/grid.h"
        int main() {
          static Grid heat;
          cuInit(0), cuMemAlloc(&heat.on_device, 4096);
          heat.upload();
        }"""
    write(tmp_path, {"third_party/grid.h": wrapper, "main.cpp": main})
    execute("g++", "-g", "main.cpp", *cuda_flags(), "-o", "app", cwd=tmp_path)
    recording = record(tmp_path, tmp_path / "app", env=STAND_IN)
    assert places(recording.report()) == {"heat.cells": ("main.cpp", 5)}
    report = report_of(tmp_path, "--mine", "third_party")
    assert places(report) == {"heat.cells": ("grid.h", 5)}
    assert not warns(report, "matches no")


@pytest.mark.parametrize(
    ("path", "is_mine"),
    [
        ("/env/myproj/train.py", True),
        ("/env/myproj.py", True),
        ("/env/myproj_extras/train.py", None),
        ("/env/myproj/vendor/six.py", False),
        ("/home/myproj/.venv/lib/python3.12/site-packages/torch/serialization.py", None),
        ("/home/myproj/.venv/lib/python3.12/site-packages/myproj/train.py", True),
        ("/src/app/main.cpp", False),
        ("/src/app/build/../core/main.cpp", True),
        ("/elsewhere/src/app/main.cpp", None),
    ],
)
def test_the_innermost_directory_decides(path, is_mine):
    ownership = Ownership.of(["myproj", "/src/app/core/"], ["myproj.vendor", "/src/app"])
    assert is_mine_by(ownership.claims_on(path)) is is_mine


@pytest.mark.parametrize(("mine", "library"), [([""], []), (["vendor"], ["vendor"])])
def test_an_empty_or_contradictory_flag_is_refused(mine, library):
    with pytest.raises(XfertraceError, match="--mine and --library"):
        Ownership.of(mine, library)
