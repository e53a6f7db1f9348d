"""OpenMP's target directives, with GCC's and LLVM's own runtimes on the stand-in driver.

TEST_CLANGS lists more commands to try as Clang, separated by colons.
"""

import importlib
import pkgutil
import sys

import pytest

from support.directives import (
    CLANG_SOURCES,
    CLANGS,
    ON_DEVICE,
    OPENMP_PROGRAMS,
    assert_directives,
    clang_program,
    gcc_program,
    users_rows,
)
from support.names import NAMED_PROGRAMS
from support.tracing import BUILD, STAND_IN, by_size, cuda_includes, execute, record
from xfertrace.model.findings import Dialect
from xfertrace.output import findings

DRIVER = BUILD / "stand_in/libcuda.so"


def report_of(directory, *command):
    return record(directory, *command, env=STAND_IN | ON_DEVICE).report()


def build(directory, compiler, text, *flags):
    """With GCC, the program has no device code, so only its data directives use the device."""
    source = directory / "main.c"
    source.write_text(text)
    if compiler == "clang":
        return clang_program(directory, source, *flags)
    options = ("-g", "-O2", "-fopenmp", "-foffload=disable")
    execute("gcc", *options, source, *flags, "-o", directory / "program")
    return directory / "program"


def with_own_runtime(directory):
    """Builds main.c, and links it to a library that is built from runtime.c."""
    shared = ("-shared", "-fPIC", *cuda_includes(), "runtime.c", DRIVER)
    execute("gcc", *shared, "-o", "runtime.so", cwd=directory)
    linked = (directory / "runtime.so", f"-Wl,-rpath-link,{DRIVER.parent}")
    execute("gcc", "main.c", *linked, "-o", "main", cwd=directory)
    return directory / "main"


@pytest.mark.parametrize("name", OPENMP_PROGRAMS)
def test_gcc(tmp_path, name):
    assert_directives(report_of(tmp_path, gcc_program(name)), name)


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("source", CLANG_SOURCES)
def test_clang(tmp_path, source, clang):
    assert_directives(report_of(tmp_path, clang_program(tmp_path, source, clang=clang)), source)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_rows_place_is_its_directive(tmp_path, compiler):
    program = gcc_program("target_c") if compiler == "gcc" else clang_program(tmp_path, "target.c")
    report = report_of(tmp_path, program)
    sites = {key: row["sites"][0] for key, row in users_rows(report).items()}
    places = {
        name: (sites["DtoH", name]["function"], sites["DtoH", name]["source"])
        for name in ("region", "work", "x")
    }
    assert places == {
        "region": ("main", "#pragma omp target data map(tofrom : region[1 : 12000])"),
        "work": (
            "main",
            "#pragma omp target update from(work[0 : 10000]) nowait depend(in : work[0])",
        ),
        "x": ("fetch_one", "#pragma omp target update from(odd[0 : 11])"),
    }
    assert "(OpenMP start-up)" in {row["name"] for row in report["arrays"]}


def test_clangs_names_need_no_source(tmp_path):
    recording = record(tmp_path, clang_program(tmp_path, "target.cc"), env=STAND_IN | ON_DEVICE)
    rows = users_rows(recording.report({str(NAMED_PROGRAMS): "/nowhere"}))
    uploads = {name for direction, name in rows if direction == "HtoD"}
    assert uploads == {"values", "numbers", "one", "other"}


def test_without_debug_information_clang_gives_no_names(tmp_path):
    report = report_of(tmp_path, clang_program(tmp_path, "target.cc", "-g0"))
    assert {row["named_by"] for row in report["arrays"] if row["bytes"] > 50_000} == {"site"}


MAPS_AT_EACH_STEP = """
    float field[1 << 20];
    int main() {
      for (int step = 0; step < 100; ++step) {
    #pragma omp target enter data map(to : field)
    #pragma omp target exit data map(from : field)
      }
    }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_advice_is_in_openmps_words(tmp_path, compiler):
    report = report_of(tmp_path, build(tmp_path, compiler, MAPS_AT_EACH_STEP))
    # Several findings fit, and the run's timing decides which of them is given.
    advice = " ".join(finding["fix"] for finding in report["findings"])
    assert "`map(" in advice or "`target " in advice
    assert "OpenACC" not in advice
    assert "copyin" not in advice


def test_all_advice_for_openacc_has_a_version_for_openmp():
    modules = pkgutil.iter_modules(findings.__path__, f"{findings.__name__}.")
    values = (v for module in modules for v in vars(importlib.import_module(module.name)).values())
    tables = [value for value in values if isinstance(value, dict) and Dialect.OPENACC in value]
    assert tables
    assert [table for table in tables if Dialect.OPENMP not in table] == []


def test_what_the_runtime_sends_at_each_launch_draws_no_advice(tmp_path):
    source = tmp_path / "launches.c"
    source.write_text("""
        int main() {
          float weights[10] = {0};
          for (int step = 0; step < 3000; ++step) {
        #pragma omp target firstprivate(weights)
            weights[0] = step;
          }
        }
    """)
    report = report_of(tmp_path, clang_program(tmp_path, source))
    copies = {row["name"]: row["copies"] for row in report["arrays"]}
    assert (copies["(kernel arguments)"], report["findings"]) == (3000, [])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_runtime_that_a_plugin_brings_in(tmp_path, compiler):
    text = """
        static float pressure[30000];
        void step() {
        #pragma omp target data map(tofrom : pressure)
          pressure[0] = 1;
        }
    """
    plugin = build(tmp_path, compiler, text, "-shared", "-fPIC")
    script = f"""if True:
        import ctypes, _ctypes
        for _ in range(2):
            plugin = ctypes.CDLL({str(plugin)!r})
            plugin.step()
            _ctypes.dlclose(plugin._handle)
    """
    rows = users_rows(report_of(tmp_path, sys.executable, "-c", script))
    assert {key: row["copies"] for key, row in rows.items()} == {
        ("HtoD", "pressure"): 2,
        ("DtoH", "pressure"): 2,
    }


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_program_that_stays_on_the_host_runs_as_it_did_and_leaves_no_trace(tmp_path, compiler):
    text = """
        #include <stdio.h>
        int main() {
          int values[100], sum = 0;
          for (int i = 0; i < 100; ++i) values[i] = i;
        #pragma omp target data map(to : values)
        #pragma omp target teams distribute parallel for reduction(+ : sum) map(sum)
          for (int i = 0; i < 100; ++i) sum += values[i];
          printf("%d", sum);
        }
    """
    program = build(tmp_path, compiler, text)
    recording = record(tmp_path / "out", program, env={"OMP_TARGET_OFFLOAD": "disabled"})
    assert (recording.stdout, recording.stderr, recording.files) == ("4950", "", [])


def test_a_task_that_runs_while_a_directive_waits_keeps_its_own_copies(tmp_path):
    text = """
        #include <cuda.h>
        float grid[20000], table[10000];
        int main() {
          CUdeviceptr device;
        #pragma omp target enter data map(alloc : grid)
          cuMemAlloc(&device, sizeof table);
        #pragma omp parallel num_threads(1)
          {
        #pragma omp task depend(out : grid[0])
            if (cuMemcpyHtoD(device, table, sizeof table)) __builtin_trap();
        #pragma omp target update to(grid) depend(in : grid[0])
          }
        }
    """
    report = report_of(tmp_path, build(tmp_path, "gcc", text, *cuda_includes(), DRIVER))
    named = {name: (row["bytes"], row["named_by"]) for (_, name), row in users_rows(report).items()}
    assert named == {"grid": (80_000, "directive"), "table": (40_000, "source")}


def test_flangs_names_which_start_with_the_file(tmp_path):
    (tmp_path / "runtime.c").write_text("""
        #include <cuda.h>
        void __tgt_target_data_update_mapper(void* location, long device, int count, void** bases,
                                             void** addresses, long* sizes) {
          CUdeviceptr target;
          cuMemAlloc(&target, 9000);
          for (int i = 0; i < count; ++i) cuMemcpyHtoD(target, addresses[i], sizes[i]);
        }
    """)
    (tmp_path / "main.c").write_text("""
        #include <stdlib.h>
        void __tgt_target_data_update_mapper();
        int main() {
          char* place[] = {0, 0, ";FIRModule;_QQmain;5;9;;"};
          char* names[] = {";sea.f90;salt;2;24;;", ";sea.f90;unknown;6;23;;", ";s.f;sea.c;3;1;;"};
          void* arrays[] = {malloc(1000), malloc(2000), malloc(3000)};
          long sizes[] = {1000, 2000, 3000}, types[] = {1, 1, 1};
          __tgt_target_data_update_mapper(place, -1L, 3, arrays, arrays, sizes, types, names, 0L);
        }
    """)
    rows = by_size(report_of(tmp_path, with_own_runtime(tmp_path)))
    assert (rows[1000]["name"], rows[2000]["named_by"], rows[3000]["name"]) == (
        "salt",
        "site",
        "s.f",
    )


def test_a_runtime_with_other_arguments_gets_them_unchanged(tmp_path):
    names = [f"a{number}" for number in range(16)]
    parameters = ", ".join(f"long {name}" for name in names)
    (tmp_path / "runtime.c").write_text(f"""
        #include <cuda.h>
        #include <stdio.h>
        static int run({parameters}) {{
          CUdeviceptr device;
          cuMemAlloc(&device, 8000);
          cuMemcpyHtoD(device, stdout, 8000);
          return printf("{"%ld " * 16}", {", ".join(names)});
        }}
        int __tgt_target_kernel() __attribute__((alias("run")));
        int __tgt_target_teams_nowait_mapper() __attribute__((alias("run")));
    """)
    arguments = ", ".join(f"{number}L" for number in range(1, 17))
    (tmp_path / "main.c").write_text(f"""
        int __tgt_target_kernel(), __tgt_target_teams_nowait_mapper();
        int main() {{
          return __tgt_target_kernel({arguments}) + __tgt_target_teams_nowait_mapper({arguments});
        }}
    """)
    printed = "".join(f"{number} " for number in range(1, 17))
    recording = record(tmp_path, with_own_runtime(tmp_path), env=STAND_IN, status=2 * len(printed))
    assert (recording.stdout, recording.sizes()) == (2 * printed, [("HtoD", 8000)] * 2)
