"""Names in Python, on each CPython that is on the path or in TEST_PYTHONS (colon-separated)."""

import ast
import dis
import inspect
import os
import runpy
import shutil
import sys

import pytest

from support.names import NAMED_PROGRAMS, claimed_names, names_by_size
from support.pythons import ENV, MINORS, interpreter
from support.tracing import BIN, BUILD, ROOT, STAND_IN, by_size, execute, record, total, warns
from xfertrace.installation import recorder_library
from xfertrace.naming.python.implicit import implicit_transfer
from xfertrace.naming.python.positions import Position, position_of
from xfertrace.naming.python.script import Script

SCRIPT = NAMED_PROGRAMS / "script.py"


@pytest.mark.parametrize("minor", MINORS)
def test_the_users_own_expression(tmp_path, minor):
    script = shutil.copy(SCRIPT, tmp_path / "skript-größe-训练.py")
    report = record(tmp_path, interpreter(minor), script, env=ENV).report()
    names, rows = names_by_size(report), by_size(report)
    expected = claimed_names(SCRIPT)
    if minor > 10:
        expected |= {1009: ("left", None), 1010: ("right", None)}
    else:
        del expected[1017]
    assert {
        size: names[size] for size in names if rows[int(size)]["named_by"] == "python"
    } == expected
    assert rows[1011]["name"].startswith("<module> (skript-größe-训练.py:")
    assert warns(report, "For 1 row the stack has none of your code")


@pytest.mark.parametrize("minor", MINORS)
def test_the_layouts_are_those_of_cpythons_headers(minor):
    tool = runpy.run_path(str(ROOT / "tools/python_layouts.py"))
    python = interpreter(minor)
    if not (tool["include_directory_of"](python) / "Python.h").exists():
        pytest.skip(f"needs the headers of Python 3.{minor}")
    assert tool["row_of"](python) in tool["HEADER"].read_text()


def beside_stand_in(directory, library, version, scenario="once", program=BIN / "lifetimes", **env):
    preload = f"{recorder_library()} {BUILD}/stand_in/lib{library}.so"
    env |= STAND_IN | {"LD_PRELOAD": preload, "STAND_IN_PYTHON": f"{version} (main, beta) [GCC]"}
    return record(directory, program, scenario, env=env)


@pytest.mark.parametrize(
    ("library", "version", "reason"),
    [
        ("cpython", "2.7.18", "Python 2.7.18 is too old"),
        ("cpython", "3.9.25", "Python 3.9.25 is too old"),
        ("cpython", "3.16.0", "Python 3.16.0 is too new"),
        ("cpython", "4.0.0", "Python 4.0.0 is too new"),
        ("cpython", "3.15.0b2", "Python 3.15.0b2 is an alpha or a beta"),
        ("cpython", "3.15.0rc1", "Python 3.15.0rc1 lays out its frames in another way"),
        ("free_threaded", "3.14.1", "Python 3.14.1 is a free-threaded build"),
        ("pypy", "3.11.13", "PyPy is not CPython"),
    ],
)
def test_an_interpreter_that_is_not_read_is_named_with_the_reason(
    tmp_path, library, version, reason
):
    report = beside_stand_in(tmp_path, library, version).report()
    supported = f"the default builds of CPython 3.{MINORS[0]} to 3.{MINORS[-1]}"
    assert report["warnings"] == [
        f"No Python names or lines: {reason}; xfertrace reads {supported}."
    ]
    assert (total(report), report["complete"]) == ((1, 1000), True)


@pytest.mark.parametrize("name", ["pypy3", "python3.14t"])
def test_nobody_is_told_to_rebuild_such_an_interpreter(tmp_path, name):
    execute("strip", "-o", tmp_path / name, BIN / "lifetimes")
    report = beside_stand_in(tmp_path, "cpython", "3.9.25", program=tmp_path / name).report()
    assert [warning.split(":")[0] for warning in report["warnings"]] == ["No Python names or lines"]


def test_each_process_records_that_reason_once(tmp_path):
    losses = beside_stand_in(tmp_path, "cpython", "3.9.25", "forking").rows("FROM raw.losses")
    assert sorted(loss["process"] for loss in losses) == [0, 1]


def test_a_python_that_is_linked_but_not_started_is_not_mentioned(tmp_path):
    recording = beside_stand_in(tmp_path, "cpython", "3.9.25", STAND_IN_PYTHON_UNUSED=1)
    assert recording.report()["warnings"] == []


def test_syntax_that_is_too_new_for_the_viewer_gives_lines_and_the_reason(tmp_path):
    script = tmp_path / "newer.py"
    script.write_text("lazy import torch\nbatch = torch.Tensor(1000)\nbatch.cuda()\n$")
    # No Python can parse the last line. Running the rest imitates a newer Python that could.
    text = script.read_text().removeprefix("lazy ").removesuffix("$")
    program = f"exec(compile({text!r}, {str(script)!r}, 'exec'))"
    os.utime(script, (0, 0))
    recording = record(tmp_path, sys.executable, "-c", program, env=ENV)
    report = recording.report()
    assert [row["name"] for row in report["arrays"]] == ["<module> (newer.py:3)"]
    assert warns(report, f"cannot parse {script}, so it gives lines but no names")
    # This imitates a viewer that can parse the script. The side file must not block the names.
    script.write_text(text)
    os.utime(script, (0, 0))
    assert [row["name"] for row in recording.report()["arrays"]] == ["batch"]


def test_labels_last_as_long_as_their_arrays(tmp_path):
    script = NAMED_PROGRAMS / "labelled.py"
    command, env = ("/usr/bin/python3", script), {"PYTHONPATH": ROOT / "viewer"}
    assert names_by_size(record(tmp_path, *command, env=env).report()) == claimed_names(script)
    execute(*command, env=env)


def test_a_script_that_changed_since_the_run_gives_only_places(tmp_path):
    script = shutil.copy(SCRIPT, tmp_path / "script.py")
    recording = record(tmp_path, sys.executable, script, env=ENV)
    os.utime(script, (2**32, 2**32))
    report = recording.report()
    assert {row["named_by"] for row in report["arrays"]} == {"site"}
    assert warns(report, "script.py has changed")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="co_positions is new in 3.11")
def test_positions_are_those_of_cpython():
    codes = [
        f.__code__
        for module in (dis, inspect)
        for f in vars(module).values()
        if inspect.isfunction(f)
    ]
    assert len(codes) > 50
    for code in codes:
        for index, (line, end_line, *columns) in enumerate(code.co_positions()):
            ours = position_of(
                2 * index, code.co_linetable, code.co_firstlineno, sys.version_info[1]
            )
            theirs = (line, end_line, None if None in columns else tuple(columns))
            assert ((ours.line, ours.end_line, ours.columns) if ours else (None,) * 3) == theirs


@pytest.mark.parametrize(
    ("statement", "part", "direction", "source"),
    [
        ('f"{n + 1} of {loss:.2f}"', "{loss:.2f}", "DtoH", "loss"),
        ('"%d %f" % (len(a), loss)', '"%d %f" % (len(a), loss)', "DtoH", "loss"),
        ("print(epoch, loss.float())", "print(epoch, loss.float())", "DtoH", None),
        ("print(a, b)", "print(a, b)", "DtoH", None),
        ("if loss < best: pass", "loss < best", "DtoH", "loss < best"),
        ("y = table[:, picks]", "table[:, picks]", "HtoD", "picks"),
        ("y = table[positive]", "table[positive]", "DtoH", "positive"),
        ("n = int(max(labels))", "max(labels)", "DtoH", "labels"),
        ("n = max(low, high)", "max(low, high)", "DtoH", None),
        ("table[2:] = rows", "table[2:]", "HtoD", "rows"),
        ("table[picks] = rows", "table[picks]", "HtoD", None),
    ],
)
def test_copies_that_syntax_causes(statement, part, direction, source):
    script = Script(statement.encode())
    start = statement.index(part)
    node = script.node_at(Position(1, 1, (start, start + len(part))))
    if part.startswith("{"):
        # Only from Python 3.12 does a field have a place of its own.
        node = ast.parse(statement).body[0].value.values[-1]
    found = implicit_transfer(node, direction, script, True)
    assert (found and ast.unparse(found.source)) == source


ONE_COPY = "import torch\nbatch = torch.Tensor(1000)\nbatch.cuda()\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", ONE_COPY],
        ["-"],
        ["-c", f"exec(compile({ONE_COPY!r}, '/tmp/ipykernel_1/123.py', 'exec'))"],
    ],
    ids=["-c", "standard input", "notebook"],
)
def test_code_that_has_no_file_gives_lines_and_the_reason(tmp_path, arguments):
    report = record(tmp_path, sys.executable, *arguments, env=ENV, input=ONE_COPY).report()
    assert [(row["named_by"], row["sites"][0]["line"]) for row in report["arrays"]] == [("site", 3)]
    assert warns(report, "has no source file, so only arrays that a variable held")


def test_a_script_that_has_moved_is_named_until_it_is_found(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/train.py").write_text(ONE_COPY)
    recording = record(tmp_path, sys.executable, tmp_path / "old/train.py", env=ENV)
    (tmp_path / "old").rename(tmp_path / "new")
    assert warns(recording.report(), "old/train.py cannot be read")
    report = recording.report({str(tmp_path / "old"): str(tmp_path / "new")})
    assert ([row["name"] for row in report["arrays"]], report["warnings"]) == (["batch"], [])
