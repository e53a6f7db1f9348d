"""`xfertrace diff`, on a program that is really edited and rebuilt."""

import functools
import json

import pytest

import xfertrace
from support.tracing import BUILD, PROGRAMS, STAND_IN, cuda_includes, execute, record
from support.tracing import xfertrace as command
from xfertrace.output.diff.build import build_diff
from xfertrace.output.report.build import build_report
from xfertrace.trace.jobs import select

SOURCE = (PROGRAMS / "edited.c").read_text()
SIZES = range(1000, 1009)
# Lines and addresses move, and the arrays of one name change places.
MOVED = (
    ("#include <cuda.h>", "\n\n#include <cuda.h>\nint padding(int x) { return x * x + 1; }"),
    ("  first_stage();\n  second_stage();", "  second_stage();\n  first_stage();"),
    *(
        swap
        for a, b in (("1003", "1004"), ("1005", "1006"), ("1007", "1008"))
        for swap in ((a, "@"), (b, a), ("@", b))
    ),
)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(edits=(), name="solver.c", flag="-g"):
        text = SOURCE
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        source = tmp_path_factory.mktemp("edit") / name
        source.write_text(text)
        headers = cuda_includes()
        program = source.with_name("solver")
        execute("gcc", flag, *headers, source, BUILD / "stand_in/libcuda.so", "-o", program)
        return program

    return build


@pytest.fixture(scope="module")
def report(build):
    @functools.cache
    def report(*arguments, **options):
        program = build(*arguments, **options)
        record(program.parent, program, 3, env=STAND_IN)
        return build_report(select([program.parent]))

    return report


def matches(before, after):
    """Returns the diff's matches, with each array identified by the size of one copy."""

    def sizes(rows):
        return tuple(sorted(row.bytes // row.copies for row in rows))

    arrays = build_diff(before, after).arrays
    assert sum(len(array.before) for array in arrays) == len(before.arrays)
    assert sum(len(array.after) for array in arrays) == len(after.arrays)
    return {(sizes(array.before), sizes(array.after)): array.notes for array in arrays}


def same(*sizes):
    return {((size,), (size,)): [] for size in sizes}


def test_lines_addresses_and_the_folder_may_move(report):
    before, after = report(), report(MOVED)
    assert sorted(row.named_by == "site" for row in before.arrays) == [False] * 7 + [True] * 2
    assert matches(before, after) == same(*SIZES)


def test_a_renamed_file_is_followed_and_said(report):
    found = matches(report(), report(MOVED, name="model.c"))
    assert found.keys() == same(*SIZES).keys()
    assert found[(1000,), (1000,)] == ["was in main (solver.c)"]


def test_arrays_that_went_are_not_taken_for_those_that_came(report):
    edits = (
        ("first_stage", "last_stage"),
        ("1001", "2001"),
        ("1004", "2004"),
        ("1006", "2006"),
        ("1008", "2008"),
        ("rho", "phi"),
    )
    assert matches(report(), report(edits)) == same(1002, 1003, 1005, 1007) | {
        **{((size,), ()): [] for size in (1000, 1001, 1004, 1006, 1008)},
        **{((), (size,)): [] for size in (1000, 2001, 2004, 2006, 2008)},
    }


def test_a_match_says_what_else_changed(report):
    edits = (
        ("d_rho", "d_density"),
        ("int main(", "static void outer(void) { first_stage(); }\nint main("),
        ("  first_stage();\n", "  outer();\n"),
    )
    found = matches(report(), report(edits))
    assert found[(1000,), (1000,)] == ["was with d_rho"]
    assert found[(1001,), (1001,)] == ["was called from main"]


def test_without_debug_information_what_cannot_be_told_apart_is_summed(report):
    found = matches(report(flag="-g0"), report(MOVED, flag="-g0"))
    weak, summed = ["matched by its function alone"], ["rows summed: 2 before, 2 after"]
    assert found == {
        **{((size,), (size,)): weak for size in (1000, 1001, 1002)},
        **{(sizes, sizes): summed for sizes in ((1003, 1004), (1005, 1006), (1007, 1008))},
    }


def test_stripped_programs_are_paired_by_address_only_if_none_moved(report):
    before = report(flag="-s")
    assert matches(before, report(MOVED, flag="-s")) == {
        (tuple(SIZES), tuple(SIZES)): ["rows summed: 9 before, 9 after"]
    }
    assert matches(before, before) == {
        pair: ["matched by its place alone"] for pair in same(*SIZES)
    }


def test_one_directory_with_two_jobs_of_several_ranks(build, tmp_path):
    for job, steps in (("old", (5, 6)), ("new", (1, 2))):
        for rank in (0, 1):
            env = {"XFERTRACE_JOB": job, "PMI_RANK": rank, "PMI_SIZE": 2}
            program = build(MOVED) if job == "new" else build()
            record(tmp_path, program, steps[rank], env=STAND_IN | env)

    diff = xfertrace.diff(tmp_path, tmp_path)
    assert [array.status for array in diff.arrays] == ["matched"] * len(SIZES)
    rho = diff.arrays[0]
    assert (rho.name, rho.copies.before, rho.copies.after) == ("rho", 11, 3)
    assert "BEFORE: This is the job before the newest, old." in diff.warnings

    flags = ("--before-job", "new", "--after-job", "old", "--rank", 1, "--fail-over", 0, "--json")
    done = command("diff", tmp_path, tmp_path, *flags, status=1)
    assert json.loads(done.stdout)["arrays"][0]["copies"]["change"] == 4
    assert "failed: HtoD: copies grew from 10 to 14" in done.stderr
