"""OpenACC: GCC's own runtime on the stand-in driver, and a stand-in for NVHPC's."""

import sys

import pytest

from support.directives import OPENACC_PROGRAMS, assert_directives, gcc_program
from support.names import NAMED_PROGRAMS
from support.tracing import BUILD, STAND_IN, execute, record
from xfertrace.installation import recorder_library

ANNOUNCING = """
    #include <stddef.h>
    void transfer(_Bool is_upload, const char* name, size_t bytes, const char* function, int line);
    int main() {
      transfer(1, "salt(:,1:n)", 2500, "step", 10);
      transfer(1, "descriptor", 128, "step", 10);
      transfer(1, "grid%cells(i)%heat(:)", 700, "step", 10);
      transfer(1, "salt(:,:)", 300, "restart", 20);
      transfer(0, "salt(:,:)", 200, "step", 30);
      transfer(1, NULL, 100, "step", 40);
    }
"""


@pytest.mark.parametrize("name", OPENACC_PROGRAMS)
def test_gcc(tmp_path, name):
    assert_directives(record(tmp_path, gcc_program(name), env=STAND_IN).report(), name)


def test_descriptors_fold_into_their_array_and_a_region_ends_at_its_directive(tmp_path):
    report = record(tmp_path, gcc_program("directives_fortran"), env=STAND_IN).report()
    rows = {(row["direction"], row["name"]): row for row in report["arrays"]}
    c = rows["HtoD", "c"]
    assert (c["copies"], c["descriptor_copies"], c["named_by"]) == (3, 2, "directive")
    assert c["sites"][0]["source"] == "!$acc enter data copyin(a, b, c)"
    assert rows["DtoH", "left"]["sites"][0]["source"].startswith("!$acc data copy(left")
    assert ("HtoD", "(kernel arguments)") in rows


def test_without_the_source_values_name_fortrans_arrays(tmp_path):
    recording = record(tmp_path, gcc_program("directives_fortran"), env=STAND_IN)
    report = recording.report({str(NAMED_PROGRAMS): "/nowhere"})
    assert_directives(report, "directives_fortran")
    assert {row["named_by"] for row in report["arrays"] if row["bytes"] > 1000} == {"value"}


def test_a_program_that_stays_on_the_host_runs_as_it_did_and_leaves_no_trace(tmp_path):
    source = tmp_path / "sum.c"
    source.write_text("""
        #include <stdio.h>
        int main() {
          int values[100], sum = 0;
          for (int i = 0; i < 100; ++i) values[i] = i;
        #pragma acc data copyin(values)
        #pragma acc parallel loop reduction(+:sum) num_gangs(2) async(70000) wait(1, 2, 3)
          for (int i = 0; i < 100; ++i) sum += values[i];
        #pragma acc wait
          printf("%d", sum);
        }
    """)
    execute("gcc", "-fopenacc", "-foffload=disable", source, "-o", tmp_path / "sum")
    env = {"ACC_DEVICE_TYPE": "host", "ACC_PROFLIB": recorder_library()}
    recording = record(tmp_path / "out", tmp_path / "sum", env=env)
    assert (recording.stdout, recording.stderr, recording.files) == ("4950", "", [])


@pytest.fixture
def announcing(tmp_path):
    (tmp_path / "main.c").write_text(ANNOUNCING)
    libraries = (f"-L{BUILD}/stand_in", f"-Wl,-rpath-link,{BUILD}/stand_in", "-lacchost")
    execute("gcc", tmp_path / "main.c", *libraries, "-o", tmp_path / "main")
    return tmp_path / "main"


def test_the_profiling_interface_gives_names_and_places_without_dwarf(tmp_path, announcing):
    report = record(tmp_path, announcing, env=STAND_IN).report()
    assert {
        (row["direction"], row["name"], row["sites"][0]["line"], row["copies"], row["bytes"])
        for row in report["arrays"]
    } == {
        ("HtoD", "salt", 10, 3, 2500),
        ("HtoD", "(descriptors)", 10, 1, 128),
        ("HtoD", "grid%cells%heat", 10, 1, 700),
        ("HtoD", "salt", 20, 1, 300),
        ("DtoH", "salt", 30, 1, 200),
        ("HtoD", "step (ocean.f90:40)", 40, 1, 100),
    }
    assert not any("-g" in warning for warning in report["warnings"])


def test_another_tool_of_the_profiling_interface_is_still_started(tmp_path, announcing):
    (tmp_path / "tool.c").write_text(
        '#include <stdio.h>\nvoid acc_register_library() { puts("tool"); }'
    )
    execute("gcc", "-shared", "-fPIC", tmp_path / "tool.c", "-o", tmp_path / "tool.so")
    env = STAND_IN | {"LD_PRELOAD": f"{recorder_library()}:{tmp_path}/tool.so"}
    assert record(tmp_path, announcing, env=env).stdout == "tool\n"


def test_a_region_that_ends_in_a_tail_call_ends_in_its_own_libgomp(tmp_path):
    (tmp_path / "other.c").write_text("void GOACC_data_end() { __builtin_trap(); }")
    (tmp_path / "plugin.c").write_text(
        "int sched_yield();\nvoid step() {\n#pragma acc data\n sched_yield();\n}"
    )
    for name, flags in (("other", []), ("plugin", ["-fopenacc", "-foffload=disable"])):
        execute(
            "gcc", "-O2", "-shared", "-fPIC", *flags, f"{name}.c", "-o", f"{name}.so", cwd=tmp_path
        )
    script = (
        "from ctypes import CDLL; CDLL('./other.so'); CDLL('./plugin.so').step(); print('done')"
    )
    recording = record(
        tmp_path, sys.executable, "-c", script, cwd=tmp_path, env={"ACC_DEVICE_TYPE": "host"}
    )
    assert recording.stdout == "done\n"
