"""Names in Python, on each CPython that is on the path or in TEST_PYTHONS (colon-separated)."""

import ast
import dis
import inspect
import os
import shutil
import subprocess
import sys

import pytest

from support.names import NAMED_PROGRAMS, claimed_names, names_by_size
from support.tracing import ROOT, STAND_IN, by_size, execute, record, warns
from xfertrace.naming.python.implicit import implicit_transfer
from xfertrace.naming.python.positions import Position, position_of
from xfertrace.naming.python.script import Script

SCRIPT = NAMED_PROGRAMS / "script.py"
ENV = STAND_IN | {"PYTHONPATH": NAMED_PROGRAMS / "site-packages"}


def interpreter(minor):
    for path in [
        *os.environ.get("TEST_PYTHONS", "").split(":"),
        sys.executable,
        f"python3.{minor}",
    ]:
        check = [path, "-c", f"import sys; sys.exit(sys.version_info[1] != {minor})"]
        if shutil.which(path) and subprocess.run(check, capture_output=True).returncode == 0:
            return path
    return pytest.skip(f"needs Python 3.{minor}")


@pytest.mark.parametrize("minor", range(10, 15))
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
