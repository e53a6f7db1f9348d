"""Names where a program has many of something. tests/bench/naming.py shows what they cost."""

import re

import pytest

import xfertrace
from support.directives import gcc_program
from support.generated import SHAPES, SIZE, arms, functions, merged_arms, searches
from xfertrace.naming.source.calls import Source


def names(report):
    rows = [row for row in report["arrays"] if not row["name"].startswith("(")]
    return sorted((row["bytes"] / row["copies"], row["name"]) for row in rows)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_array_has_its_name(tmp_path, shape):
    program = SHAPES[shape](12)
    if "-fopenacc" in program.flags:
        gcc_program("directives_c")
    assert names(program.record(tmp_path).report()) == sorted(program.names.items())


def test_notify_lines_name_the_arms_of_a_switch_before_the_others_have_run(tmp_path):
    program = arms(12)
    errors = program.record(tmp_path, {"XFERTRACE_NOTIFY": 2}).stderr
    lines = re.findall(r"variable=(\S+) bytes=(\d+)", errors)
    assert {int(size): name for name, size in lines} == program.names


def test_among_many_arms_that_share_one_call_the_pointer_decides(tmp_path):
    program = merged_arms(12)
    report = program.record(tmp_path).report()
    assert len({site["line"] for row in report["arrays"] for site in row["sites"]}) == 1
    assert names(report) == sorted(program.names.items())


def test_each_of_many_namesakes_is_told_apart(tmp_path):
    rows = functions(12).record(tmp_path).report()["arrays"]
    assert {row["bytes"]: row["distinction"] for row in rows} == {
        SIZE + i: f"in f{i}" for i in range(12)
    }


def test_two_runs_pass_the_gate_however_many_searches_each_had_time_for(tmp_path):
    stacks = 3000
    runs = [searches(stacks).record(tmp_path) for _ in range(2)]
    for run in runs:
        searched = run.rows("SELECT DISTINCT call FROM raw.pointer_searches")
        assert run.report()["skipped_searches"] or len(searched) == stacks
    for before, after in (runs, runs[::-1]):
        diff = xfertrace.diff(before.directory, after.directory, fail_over=0, per="array")
        assert diff.gate.result == "passed"


@pytest.mark.parametrize(
    ("file", "text", "are_alternatives"),
    [
        ("a.c", "one(x); other(x);", False),
        ("a.c", "if (c) one(x); else other(x);", True),
        ("a.c", "if (c) { one(x); ++n; } else { other(x); }", True),
        ("a.c", "one(x); if (c) ++n; else other(x);", False),
        ("a.c", "one(x); if (c) { return; } other(x);", False),
        ("a.c", "if (c) { one(x); return; } other(x);", True),
        ("a.c", "switch (c) { case 1: one(x); case 2: other(x); }", True),
        ("a.c", "c ? one(x) : other(x);", True),
        ("a.f90", "if (c) then\ncall one(x)\nelse\ncall other(x)\nend if", True),
        ("a.f90", "call one(x)\nif (c) then\nn = 1\nelse\ncall other(x)\nend if", False),
    ],
)
def test_which_calls_may_be_on_two_arms(file, text, are_alternatives):
    source = Source(file, text.encode(), {})
    calls = {call.name: call for call in source.calls_in(range(len(source.tokens)))}
    assert source.are_alternatives(calls["one"], calls["other"]) == are_alternatives
    assert source.are_alternatives(calls["other"], calls["one"]) == are_alternatives
