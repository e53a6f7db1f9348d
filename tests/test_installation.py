"""Installing from a copy of the sources, as a user would. Each of these compiles the recorder."""

import json
import shutil
import sys

import pytest

from support.tracing import BIN, ROOT, execute, record, total


@pytest.fixture
def sources(tmp_path):
    copy = tmp_path / "sources"
    listed = execute("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in (name for name in listed.stdout.splitlines() if (ROOT / name).is_file()):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy


def test_pip_installs_from_git_with_nvidias_headers_from_pypi(tmp_path, sources):
    git = ("git", "-C", sources, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]):
        execute(*git, *step)
    execute(sys.executable, "-m", "venv", tmp_path / "venv")
    # Unoptimised, which is quicker.
    options = {"CMAKE_ARGS": "-DXFERTRACE_USE_TOOLKIT=OFF", "SKBUILD_CMAKE_BUILD_TYPE": "None"}
    execute(tmp_path / "venv/bin/pip", "install", f"git+file://{sources}", env=options)
    shutil.rmtree(sources)

    command = tmp_path / "venv/bin/xfertrace"
    assert execute(command, "lib").stdout.startswith(str(tmp_path / "venv"))
    execute(command, "run", "--check", BIN / "opencl_scenarios", "storm", cwd=tmp_path)
    report = json.loads(execute(command, "report", "--json", tmp_path).stdout)
    assert total(report) == (5000, 320_000)
    execute(command, "view", tmp_path, "-o", tmp_path / "page.html")
    assert "main.js" in (tmp_path / "page.html").read_text()


def test_plain_cmake_installs_the_libraries_alone(tmp_path, sources):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    # Unoptimised, which is quicker, and shows that no hook depends on the optimiser.
    execute("cmake", "-S", sources, "-B", build, "-GNinja", "-DCMAKE_BUILD_TYPE=None")
    execute("cmake", "--build", build)
    execute("cmake", "--install", build, "--prefix", prefix)
    header, library, check = sorted(path for path in prefix.rglob("*") if path.is_file())
    assert (header.name, library.name) == ("xfertrace.h", "libxfertrace.so")
    assert check.name == "libxfertrace_check.so"
    recording = record(tmp_path, BIN / "opencl_scenarios", "storm", env={"LD_PRELOAD": library})
    [row] = recording.report()["arrays"]
    assert (row["copies"], row["sites"][0]["function"]) == (5000, "storm")
