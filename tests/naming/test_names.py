"""Names in C++ and Fortran."""

import json
import os
import re
import shutil

import pytest

from support.names import NAMED_PROGRAMS, claimed_names, names_by_size, trace
from support.tracing import (
    ROOT,
    STAND_IN,
    by_size,
    execute,
    warns,
    xfertrace,
)
from xfertrace.naming.frame import plain_name
from xfertrace.naming.source.calls import Source
from xfertrace.naming.source.expressions import variable_in
from xfertrace.naming.source.tokens import tokenize

FORMS = claimed_names(NAMED_PROGRAMS / "forms.cc")


def assert_none_is_wrong(report):
    """Where the text cannot be used, a variable on the way to the array is its name too."""
    on_the_way = {"from", "values", "staging", "rho", "grid->rho", "odd", "even"}
    for size, row in by_size(report).items():
        assert row["named_by"] == "site" or row["name"] in {FORMS[size][0], *on_the_way}


@pytest.mark.parametrize("compiler", ["g++ -O2", "g++ -O0", "clang++ -std=c++17 -O2"])
def test_each_way_of_writing_a_copy(tmp_path, compiler):
    assert names_by_size(trace(tmp_path, "forms.cc", compiler).report()) == FORMS


@pytest.mark.parametrize(
    ("name", "compiler"), [("wrapped.cc", "g++ -O2"), ("solver.f90", "gfortran -O2")]
)
def test_wrappers_and_fortran(tmp_path, name, compiler):
    report = trace(tmp_path, name, compiler).report()
    assert names_by_size(report) == claimed_names(NAMED_PROGRAMS / name)


@pytest.mark.parametrize("compiler", ["g++ -O2", "g++ -O0"])
def test_misleading_text_gives_no_wrong_name_and_merges_no_arrays(tmp_path, compiler):
    source = (NAMED_PROGRAMS / "misleading.cc").read_text()
    allowed = {int(size): names.split() for size, names in re.findall(r"// (\d+): (.*)", source)}
    rows = trace(tmp_path, "misleading.cc", compiler).report()["arrays"]
    assert {row["bytes"] / row["copies"] for row in rows} == set(allowed)
    for row in rows:
        assert row["named_by"] == "site" or row["name"] in allowed[row["bytes"] // row["copies"]]


def test_mapped_files_device_globals_batches_and_an_unseen_macro(tmp_path):
    report = trace(tmp_path, "unspoken.cc", "g++ -O0").report()
    assert names_by_size(report) == claimed_names(NAMED_PROGRAMS / "unspoken.cc")
    rows = by_size(report)
    assert (rows[1001]["named_by"], rows[1001]["copies"]) == ("file", 2)
    assert rows[1003]["mapped_files"] == [{"path": str(tmp_path / "weights.bin"), "offset": 32}]
    assert rows[904]["mapped_files"] == []
    assert "in weights.bin+0x20" in xfertrace("report", tmp_path).stdout


def test_a_macro_from_a_header_beside_the_source_shifts_no_name(tmp_path):
    def change(content):
        shutil.copy(NAMED_PROGRAMS / "shifted.h", tmp_path / "src")
        return content.replace(b"push(third, pinned", b"push(third + 1, pinned")

    assert by_size(trace(tmp_path, "unspoken.cc", change=change).report())[1005]["name"] != "pinned"


def test_notify_lines_have_the_names_of_the_report(tmp_path):
    recording = trace(tmp_path, "forms.cc", env={"XFERTRACE_NOTIFY": 2})
    lines = re.findall(
        r"file=(\S+) function=(\S+) line=(\S+) .* variable=(\S+) bytes=(\d+)", recording.stderr
    )
    rows = by_size(recording.report())
    assert len(lines) == sum(row["copies"] for row in rows.values())
    for file, function, line, variable, size in lines:
        places = [(site["function"], str(site["line"])) for site in rows[int(size)]["sites"]]
        assert (file, variable) == ("forms.cc", FORMS[int(size)][0])
        assert (function, line) in places


@pytest.mark.parametrize("flags", ["", "-gz -gdwarf64"])
def test_a_checksum_decides_whether_a_source_is_the_one_that_was_compiled(tmp_path, flags):
    # Clang 14 leaves all checksums out of a unit that includes the C++ library.
    plain = b"""
        #include <cuda.h>
        int main() {
          static char samples[100];
          CUdeviceptr pool;
          return cuInit(0) + cuMemAlloc(&pool, 100) + cuMemcpyHtoD(pool, samples, 100);
        }
    """
    recording = trace(tmp_path, "directives.c", f"clang -gdwarf-5 {flags}", lambda _: plain)
    source = tmp_path / "src/directives.c"
    original = source.read_text()
    source.write_text(original.replace("samples", "renamed"))
    os.utime(source, (1, 1))
    report = recording.report()
    assert warns(report, "directives.c has changed")
    assert "renamed" not in str(report)

    source.write_text(original)
    os.utime(source, (2**32, 2**32))
    recording.files[0].with_suffix(".xft.names").unlink()
    [row] = recording.report()["arrays"]
    assert (row["name"], row["named_by"]) == ("samples", "source")


def test_names_and_source_lines_travel_with_the_trace(tmp_path):
    recording = trace(tmp_path, "forms.cc")
    before = recording.report()["arrays"]
    shutil.rmtree(tmp_path / "src")
    (tmp_path / "program").unlink()
    assert recording.report()["arrays"] == before
    assert all(site["source"] for row in before for site in row["sites"])
    assert by_size({"arrays": before})[1007]["sites"][0]["source"].startswith("upload(pool, by_")


def test_labels_win_and_need_no_recorder(tmp_path):
    report = trace(
        tmp_path, "labelled.cc", "g++ -O2 -Wall -Wpedantic -Werror -fno-pie -no-pie"
    ).report()
    assert names_by_size(report) == claimed_names(NAMED_PROGRAMS / "labelled.cc")
    assert by_size(report)[1001]["named_by"] == "label"
    execute(tmp_path / "program", env=STAND_IN)
    execute(
        "gcc",
        "-std=c89",
        "-Wpedantic",
        "-Werror",
        "-Dinline=__inline__",
        "-fsyntax-only",
        ROOT / "interpose/include/xfertrace.h",
    )


def test_a_source_from_windows(tmp_path):
    def change(content):
        return b"\xef\xbb\xbf// caf\xe9\r\n" + content.replace(b"\n", b"\r\n").replace(b"  ", b"\t")

    assert names_by_size(trace(tmp_path, "forms.cc", change=change).report()) == FORMS


def test_latin_1_in_strings_and_comments_on_every_line_changes_no_name(tmp_path):
    def change(content):
        return content.replace(b");\n", b'); static_assert(sizeof "\xe9t\xe9"); /* \xe9 */\n')

    report = trace(tmp_path, "forms.cc", change=change).report()
    assert names_by_size(report) == FORMS
    assert by_size(report)[1020]["sites"][0]["source"].endswith("/* \\xe9 */")


def test_latin_1_in_the_comment_of_a_directive_leaves_its_variables():
    source = Source("any.c", b"#pragma acc update device(rho) // caf\xe9\r\nf();\r\n", {})
    assert [variable.tokens[0].text for variable in source.directives[0].variables] == ["rho"]


def test_a_tail_call_is_placed_in_its_own_function(tmp_path):
    def change(content):
        return b"float own[1024];\n" + content.replace(b"from, 1012)", b"own, 1012)")

    [site] = by_size(trace(tmp_path, "forms.cc", change=change).report())[1012]["sites"]
    assert site["function"] == "ends_in_copy"


def test_without_the_source_values_give_names_and_a_path_map_gives_the_rest(tmp_path):
    recording = trace(tmp_path, "forms.cc")
    shutil.move(tmp_path / "src", tmp_path / "moved")
    report = recording.report()
    assert_none_is_wrong(report)
    assert (by_size(report)[1008]["name"], by_size(report)[1008]["named_by"]) == (
        "coarse.energy",
        "value",
    )

    mapped = xfertrace(
        "report", tmp_path, "--json", "--source-map", f"{tmp_path}/src={tmp_path}/moved"
    )
    assert names_by_size(json.loads(mapped.stdout)) == FORMS
    assert names_by_size(recording.report()) == FORMS


def test_a_source_that_is_newer_than_its_program_is_not_read(tmp_path):
    recording = trace(tmp_path, "forms.cc")
    source = tmp_path / "src/forms.cc"
    source.write_text(source.read_text().replace("samples", "renamed"))
    os.utime(source, (2**32, 2**32))
    report = recording.report()
    assert_none_is_wrong(report)
    assert warns(report, "forms.cc has changed")


def test_a_path_map_to_a_changed_source_keeps_the_stored_names(tmp_path):
    recording = trace(tmp_path, "forms.cc")
    assert names_by_size(recording.report()) == FORMS
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone/forms.cc").write_text("// Another version\n")
    assert names_by_size(recording.report({f"{tmp_path}/src": f"{tmp_path}/clone"})) == FORMS


def test_a_variable_that_is_not_yet_declared_lends_no_name(tmp_path):
    # In the second round, the slot of `later` still has the pointer that is being copied.
    source = b"""
        #include <cuda.h>
        char* same() { static auto kept = ~(unsigned long)new char[1000]; return (char*)~kept; }
        int main() {
          CUdeviceptr device;
          cuInit(0);
          cuMemAlloc(&device, 1000);
          for (int round = 0; round < 2; ++round) {
            if (round == 1) cuMemcpyHtoD(device, same(), 1000);
            char* later = same();
          }
        }
    """
    [row] = trace(tmp_path, "forms.cc", "g++ -O0", lambda _: source).report()["arrays"]
    assert (row["named_by"], row["device_name"]) == ("site", "device")


def test_a_stripped_programs_static_array_has_its_symbol(tmp_path):
    row = by_size(trace(tmp_path, "forms.cc", "g++ -O2 -Wl,--strip-debug").report())[1004]
    assert (row["name"], row["named_by"]) == ("table", "symbol")


@pytest.mark.parametrize(
    ("argument", "name"),
    [
        ("(const float *) a + n * 2", "a"),
        ("&(a->b[i].c)[2]", "a->b.c"),
        ("n + a", "a"),
        ("thrust::raw_pointer_cast(&a[0])", "a"),
        ("reinterpret_cast<Pair<int, int>*>(a.data())", "a"),
        ("config::unknown", "config::unknown"),
        ("b.size + a", "a"),
        ("b.data + a[1]", "b.data"),
        ("b.data + a.back()", "b.data"),
        ("n + a[1]", None),
        ('a.get("rho")', 'a.get("rho")'),
        ('a["rho"].data()', 'a["rho"]'),
        ("a[DENSITY]", "a[DENSITY]"),
        ("&a[Field::kRho][n]", "a[Field::kRho]"),
        ("a[n]->rho", "a->rho"),
        ("&a[0]", "a"),
        ("a.front().rho", None),
        ("n + b.size", None),
        ("n ? a : b", None),
        ("choose(a, b)", None),
        ("a.row(3)", None),
        ("nullptr", None),
        ("((", None),
        ("", None),
    ],
)
def test_the_variable_in_an_argument(argument, name):
    path = variable_in(tokenize(argument, False), {"a": False, "b": False, "n": True}.get)
    assert (path and str(path)) == name


@pytest.mark.parametrize(
    ("argument", "name"),
    [("a(n + 1:)", "a"), ("n + 8", "n"), ("a + b(1:n)", None), ("a - 1", None), ("-a", None)],
)
def test_fortrans_sum_of_arrays_is_no_variable(argument, name):
    is_number = {"a": False, "b": False, "n": True}.get
    path = variable_in(tokenize(argument, True), is_number, fortran=True)
    assert (path and str(path)) == name


@pytest.mark.parametrize(
    ("function", "name"),
    [
        ("operator=<float, std::allocator<float> >", "operator="),
        ("Grid<2>::operator<< <char>(int) const", "Grid::operator<<"),
        ("bool ns::operator<=(A const&, A const&)", "ns::operator<="),
    ],
)
def test_an_operator_keeps_its_sign_and_loses_its_template(function, name):
    assert plain_name(function) == name
