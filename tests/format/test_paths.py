"""Odd bytes in the paths of traces, programs, sources and outputs, and in the sources."""

import json
import os
import sys

import pytest

from support.names import NAMED_PROGRAMS, claimed_names, names_by_size
from support.tracing import BUILD, STAND_IN, execute, record, xfertrace
from xfertrace.naming.source.expansion import definitions_in
from xfertrace.naming.source.tokens import decoded, tokenize
from xfertrace.text import printable

ODD = os.fsdecode("größe 训练 'q' \"d\" *?[a] %s ".encode() + b"caf\xe9")
SHOWN = "größe 训练 'q' \"d\" *?[a] %s caf\\xe9"


def from_windows(content, comment):
    return b"\xef\xbb\xbf" + comment + b"\r\n" + content.replace(b"\n", b"\r\n")


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    directory = tmp_path_factory.mktemp("paths") / ODD
    directory.mkdir()
    source, program = directory / f"{ODD}.f90", directory / ODD
    content = (NAMED_PROGRAMS / "solver.f90").read_bytes().replace(b"  ", b"\t")
    source.write_bytes(from_windows(content, b"! caf\xe9"))
    execute("gfortran", "-g", source, BUILD / "stand_in/libcuda.so", "-o", program, cwd=directory)
    return record(directory / "traces", program, env=STAND_IN)


def test_a_fortran_program_at_an_odd_path_keeps_its_names_with_and_without_its_files(fortran):
    first = json.loads(xfertrace("report", "--json", fortran.directory).stdout)
    assert names_by_size(first) == claimed_names(NAMED_PROGRAMS / "solver.f90")
    assert {row["named_by"] for row in first["arrays"]} >= {"source"}
    assert first["arrays"][0]["sites"][0]["file"].endswith(f"/{SHOWN}/{SHOWN}.f90")
    for path in fortran.directory.parent.iterdir():
        if path.is_file():
            path.unlink()
    assert fortran.report()["arrays"] == first["arrays"]


@pytest.mark.parametrize(
    ("command", "written"),
    [("export --format parquet -o", "copies.parquet"), ("view -o", "")],
    ids=["export", "view"],
)
def test_output_and_temporary_files_may_have_odd_paths(fortran, tmp_path, command, written):
    temporary, output = tmp_path / "tmp größe 'q' *", tmp_path / ODD
    temporary.mkdir()
    env = {"TMPDIR": temporary, "XDG_CACHE_HOME": tmp_path / f"cache {ODD}", "LC_ALL": "POSIX"}
    done = xfertrace(*command.split(), output, fortran.files[0], env=env)
    assert SHOWN in done.stderr
    assert (output / written).stat().st_size > 1000
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_python_script_from_windows_at_an_odd_path(tmp_path, encoding):
    text = (NAMED_PROGRAMS / "script.py").read_text().replace("    ", "\t").replace("\n", "\r\n")
    head = "# coding: latin-1\r\n" * (encoding == "latin-1")
    tail = "été = torch.Tensor(777); 'é'; déjà = été.cuda()\r\n"
    script = tmp_path / f"{ODD}.py"
    script.write_bytes((head + text + tail).encode(encoding))
    env = STAND_IN | {"PYTHONPATH": NAMED_PROGRAMS / "site-packages"}
    report = record(tmp_path, sys.executable, script, env=env).report()
    assert tail.strip() in {site["source"] for row in report["arrays"] for site in row["sites"]}
    names = names_by_size(report)
    expected = claimed_names(NAMED_PROGRAMS / "script.py") | {777: ("été", "déjà")}
    # Python 3.10 has no columns to find that one by.
    del expected[1017]
    assert {size: names[size] for size in expected} == expected


def test_latin_1_in_a_comment_spoils_neither_a_utf_8_name_nor_the_first_line():
    content = from_windows("copy(größe); // caf".encode() + b"\xe9\n", b"#define SEND(x) x")
    assert [token.text for token in tokenize(decoded(content), False)] == [
        "copy",
        "(",
        "größe",
        ")",
        ";",
    ]
    assert [name for name, _ in definitions_in("any.c", decoded(content))] == ["SEND"]
    assert printable(decoded(content).splitlines()[-1]) == "copy(größe); // caf\\xe9"
