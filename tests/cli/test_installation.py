"""Installing from a copy of the sources, as a user would.

pip builds with the flags of `./dev`, so ccache has its objects. CMake compiles the recorder anew.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.tracing import BIN, ROOT, STAND_IN, execute, record, total


@pytest.fixture
def sources(tmp_path):
    copy = tmp_path / "sources"
    listed = execute("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in (name for name in listed.stdout.splitlines() if (ROOT / name).is_file()):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy


def assert_has_the_texts_that_it_links(notice):
    linked = {notice.parent / name for name in re.findall(r"\]\((.*?)\)", notice.read_text())}
    assert linked == {*notice.parent.glob("LICENSE"), *notice.parent.glob("licenses/*")}


def assert_a_cmake_project_can_label_its_arrays(directory, prefix, library):
    project = ROOT / "tests/programs/consumer"
    build = directory / "consumer"
    execute("cmake", "-S", project, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", build)
    recording = record(build, build / "consumer", env=STAND_IN | {"LD_PRELOAD": library})
    [row] = recording.report()["arrays"]
    assert (row["name"], row["named_by"]) == ("sea level", "label")


def test_pip_installs_from_git(tmp_path, sources):
    git = ("git", "-C", sources, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]):
        execute(*git, *step)
    execute(sys.executable, "-m", "venv", tmp_path / "venv")
    execute(tmp_path / "venv/bin/pip", "install", f"git+file://{sources}", "-Cbuild-dir=build")
    shutil.rmtree(sources)

    command = tmp_path / "venv/bin/xfertrace"
    library = Path(execute(command, "lib").stdout.strip())
    assert library.is_relative_to(tmp_path / "venv")
    [notice] = library.parents[2].glob("xfertrace-*.dist-info/licenses/NOTICE.md")
    assert_has_the_texts_that_it_links(notice)
    assert_a_cmake_project_can_label_its_arrays(tmp_path, library.parents[1], library)
    execute(command, "run", "--check", BIN / "opencl_scenarios", "storm", cwd=tmp_path)
    report = json.loads(execute(command, "report", "--json", tmp_path).stdout)
    assert total(report) == (5000, 320_000)
    execute(command, "view", tmp_path, "-o", tmp_path / "page.html")
    assert "main.js" in (tmp_path / "page.html").read_text()


def test_plain_cmake_installs_the_libraries_alone_with_nvidias_headers_from_pypi(tmp_path, sources):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    configure = ("cmake", "-S", sources, "-GNinja", "-DXFERTRACE_USE_TOOLKIT=OFF")
    # Unoptimised, which is quicker, and shows that no hook depends on the optimiser.
    execute(*configure, "-B", build, "-DCMAKE_BUILD_TYPE=None")
    execute("cmake", "--build", build)
    execute("cmake", "--install", build, "--prefix", prefix)
    # pip has those headers on this path already.
    packages = build / "cuda-headers"
    as_pip = execute(*configure, "-B", tmp_path / "other", f"-DCMAKE_PREFIX_PATH={packages}")
    assert f"CUDA headers: {packages}/nvidia/cu13/include" in as_pip.stdout
    shutil.rmtree(sources)
    prefix = prefix.rename(tmp_path / "moved")

    library, check = sorted(prefix.rglob("*.so"))
    assert (library.name, check.name) == ("libxfertrace.so", "libxfertrace_check.so")
    assert_has_the_texts_that_it_links(prefix / "share/doc/xfertrace/NOTICE.md")
    assert_a_cmake_project_can_label_its_arrays(tmp_path, prefix, library)
    recording = record(tmp_path, BIN / "opencl_scenarios", "storm", env={"LD_PRELOAD": library})
    [row] = recording.report()["arrays"]
    assert (row["copies"], row["sites"][0]["function"]) == (5000, "storm")
