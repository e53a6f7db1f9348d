"""Names and places through wrappers, and one row for each buffer."""

import re

import pytest

import xfertrace
from support.names import NAMED_PROGRAMS, claimed_names, names_by_size, trace, trace_text
from support.tracing import by_size, warns
from support.tracing import xfertrace as run_xfertrace

WRAPPERS = NAMED_PROGRAMS / "wrappers.cc"
FIELD = """
    struct Field {
      std::vector<char> host;
      CUdeviceptr device;
      explicit Field(size_t bytes) : host(bytes) { cuMemAlloc(&device, bytes); }
      void send() { cuMemcpyHtoD(device, host.data(), host.size()); }
    };
"""


def claimed_lines():
    """A claim that has a line to itself is about the line above."""
    lines, last = {}, 0
    for number, text in enumerate(WRAPPERS.read_text().splitlines(), 1):
        last = last if text.strip().startswith("//") else number
        lines |= dict.fromkeys(map(int, re.findall(r"// (\d+): ", text)), last)
    return lines


@pytest.mark.parametrize(
    "compiler",
    [
        "g++ -O2",
        "g++ -O0",
        "g++ -O2 -gsplit-dwarf",
        "g++ -O2 -fdebug-types-section",
        "clang++ -O2",
        "clang++ -O1 -gsplit-dwarf",
    ],
)
def test_each_kind_of_wrapper_gives_the_name_and_the_line(tmp_path, compiler):
    report = trace(tmp_path, WRAPPERS.name, f"{compiler} -std=c++17 -pthread").report()
    assert names_by_size(report) == claimed_names(WRAPPERS)
    rows = by_size(report)
    assert {size: row["sites"][0]["line"] for size, row in rows.items()} == claimed_lines()
    assert (rows[1011]["staging_buffer"], rows[1012]["staging_buffer"]) == ("mirror", "scratch")
    assert rows[1013]["named_by"] == "allocation"
    assert report["warnings"] == []


def test_a_view_of_an_arrays_start_does_not_give_the_array_its_name(tmp_path):
    text = """
        struct View {
          char* host; CUdeviceptr device; size_t size;
          [[gnu::noinline]] void send() { cuMemcpyHtoD(device, host, size); }
        };
        int main() {
          cuInit(0);
          View whole{new char[400], 0, 400};
          cuMemAlloc(&whole.device, 400);
          View half{whole.host, whole.device, 200};
          half.send();
          whole.send();
        }
    """
    assert names_by_size(trace_text(tmp_path, text).report()) == {300: ("whole", "whole")}


def test_an_object_whose_part_has_device_arrays_is_no_wrapper(tmp_path):
    text = """
        struct Factors { CUdeviceptr d_order, d_values; };
        struct Solver {
          std::vector<char> p = std::vector<char>(300);
          Factors factors;
          [[gnu::noinline]] void send() { cuMemcpyHtoD(factors.d_order, p.data(), p.size()); }
        };
        int main() {
          cuInit(0);
          Solver solver;
          cuMemAlloc(&solver.factors.d_order, 300);
          solver.send();
        }
    """
    names = names_by_size(trace_text(tmp_path, text).report())
    assert names == {300: ("solver.p", "solver.factors.d_order")}


def test_a_build_with_lines_alone_is_told_which_flag_to_use(tmp_path):
    text = FIELD + "int main() { cuInit(0); Field rho(100); rho.send(); }"
    assert warns(trace_text(tmp_path, text, last_flags="-g1").report(), "-g in place of -g1")


def test_clang_describes_a_class_only_in_the_unit_that_has_its_constructor(tmp_path):
    header = """
        struct Field { char* host; CUdeviceptr device; Field(size_t); void send(); size_t n; };
        struct State { Field rho, vel; State(); };
    """
    other = """
        Field::Field(size_t n) : host(new char[n]), n(n) { cuMemAlloc(&device, n); }
        State::State() : rho(100), vel(200) {}
        void Field::send() { cuMemcpyHtoD(device, host, n); }
    """
    main = "int main() { cuInit(0); State s; for (Field* f : {&s.rho, &s.vel}) f->send(); }"
    compiler = "clang++ -O1 -Xclang -fuse-ctor-homing"
    report = trace_text(tmp_path, header + main, compiler, other=header + other).report()
    assert names_by_size(report) == {100: ("s.rho", "s.rho"), 200: ("s.vel", "s.vel")}


@pytest.mark.parametrize("step", [512, 600], ids=["adjacent", "with gaps"])
@pytest.mark.parametrize("memory", ["static char grid[600000];", "char* grid = new char[600000];"])
def test_slices_beyond_the_searches_stay_in_their_arrays_row(tmp_path, memory, step):
    # The text gives no name, and only the first slice's address is in a variable.
    text = f"""
        [[gnu::noinline]] char* slice(char* all, int row) {{ return all + row * {step}; }}
        int main() {{
          {memory}
          CUdeviceptr d_grid;
          cuInit(0), cuMemAlloc(&d_grid, 512000);
          for (int row = 0; row < 1000; ++row)
            cuMemcpyHtoD(d_grid + row * 512, slice(grid, row), 512);
          return grid == nullptr;
        }}
    """
    recording = trace_text(tmp_path, text, "g++ -O0")
    [row] = recording.report()["arrays"]
    assert (row["name"], row["device_name"], row["copies"], row["parts"]) == (
        "grid",
        "d_grid",
        1000,
        [],
    )


def test_a_collections_buffers_are_parts_and_each_has_an_id(tmp_path):
    main = """int main() {
      cuInit(0);
      std::vector<Field> tiles;
      for (int i = 0; i < 40; ++i) tiles.emplace_back(1000 + i);
      for (int step = 0; step < 3; ++step) for (Field& tile : tiles) tile.send();
    }"""
    [row] = trace_text(tmp_path, FIELD + main).report()["arrays"]
    assert (row["name"], row["copies"]) == ("tiles", 120)
    parts = {part["bytes"] // 3: part["name"] for part in row["parts"]}
    assert sorted(parts) == list(range(1000, 1040))
    assert (parts[1002], parts[1039]) == ("[2]", "#40")

    query = """
        SELECT count(DISTINCT source_buffer), count(DISTINCT target_buffer),
            count(DISTINCT (source_buffer, target_buffer, bytes))
        FROM copies
    """
    assert re.findall(r"\b40\b", run_xfertrace("query", tmp_path, query).stdout) == ["40"] * 3


def test_a_buffer_that_is_made_anew_at_each_step_has_no_parts(tmp_path):
    main = """int main() {
      cuInit(0);
      for (int step = 0; step < 30; ++step) {
        Field frame(1000 + 16 * step);
        frame.send();
        cuMemFree(frame.device);
      }
    }"""
    [row] = trace_text(tmp_path, FIELD + main).report()["arrays"]
    assert (row["name"], row["copies"], row["parts"]) == ("frame", 30, [])


def test_two_names_for_one_buffer_are_one_row(tmp_path):
    text = """int main() {
      char* signal = new char[100];
      char* input = signal;
      CUdeviceptr pool;
      cuInit(0), cuMemAlloc(&pool, 100);
      cuMemcpyHtoD(pool, signal, 100);
      cuMemcpyHtoD(pool, input, 100);
    }"""
    [row] = trace_text(tmp_path, text, "g++ -O0").report()["arrays"]
    assert (row["name"], len(row["sites"])) == ("signal", 2)


def test_runs_with_more_stacks_than_searches_have_the_same_rows(tmp_path):
    text = """
        CUdeviceptr pool;
        [[gnu::noinline]] char* hidden(char* values) { return values; }
        void walk(int first, int count) {
          if (count > 1) {
            walk(first, count / 2);
            return walk(first + count / 2, count / 2);
          }
          char* tile = new char[64 + first];
          cuMemcpyHtoD(pool, hidden(tile), 64 + first);
        }
        int main() { cuInit(0), cuMemAlloc(&pool, 4096), walk(0, 1024); }
    """
    runs = [trace_text(tmp_path / name, text, "g++ -O0") for name in "ab"]
    reports = [run.report() for run in runs]
    assert reports[0]["skipped_searches"]
    rows = [sorted((row["bytes"], row["named_by"]) for row in own["arrays"]) for own in reports]
    assert rows[0] == rows[1]
    assert xfertrace.diff(runs[0].directory, runs[1].directory, fail_over=0).gate.result == "passed"


def test_a_librarys_copy_through_its_own_temporary_has_its_operands_names(tmp_path):
    library = """
        namespace la {
        class Matrix {
          CUdeviceptr rows_ = 0;
          friend void copy(const std::vector<int>&, Matrix&);
        };
        inline void copy(const std::vector<int>& from, Matrix& to) {
          std::vector<char> packed(from.begin(), from.end());
          cuMemAlloc(&to.rows_, packed.size());
          cuMemcpyHtoD(to.rows_, packed.data(), packed.size());
          cuMemcpyDtoH(packed.data(), to.rows_, 8);
        }
        }
    """
    (tmp_path / "src/linalg").mkdir(parents=True)
    (tmp_path / "src/linalg/LICENSE").touch()
    (tmp_path / "src/linalg/matrix.h").write_text(library)
    main = """#include "linalg/matrix.h"
        int main() {
          std::vector<int> stiffness(100);
          la::Matrix d_stiffness;
          cuInit(0), la::copy(stiffness, d_stiffness);
        }"""
    rows = by_size(trace_text(tmp_path, main).report())
    assert (rows[100]["name"], rows[100]["device_name"]) == ("stiffness", "d_stiffness")
    assert rows[100]["staging_buffer"] == "a temporary of copy"
    assert rows[100]["sites"][0]["function"] == "main"
    # The library reads a little back for itself, and not into the user's array.
    assert rows[8]["name"] == "d_stiffness"


def test_a_projects_own_cuda_headers_are_not_a_library(tmp_path):
    (tmp_path / "src/include/cuda").mkdir(parents=True)
    (tmp_path / "src/lib").mkdir()
    (tmp_path / "src/include/cuda/step.h").write_text(
        "inline void step(CUdeviceptr to) { static char rho[100]; cuMemcpyHtoD(to, rho, 100); }"
    )
    main = """#include "include/cuda/step.h"
        int main() { CUdeviceptr pool; cuInit(0), cuMemAlloc(&pool, 100), step(pool); }"""
    [row] = trace_text(tmp_path, main).report()["arrays"]
    assert row["name"] == "rho"
    assert row["sites"][0]["file"].endswith("include/cuda/step.h")


def test_a_handle_behind_an_untyped_pointer(tmp_path):
    text = """
        void allocate(void** made, size_t bytes) {
          *(CUdeviceptr**)made = new CUdeviceptr;
          cuMemAlloc(*(CUdeviceptr**)made, bytes);
        }
        void put(void* to, void* from, size_t n) { cuMemcpyHtoD(*(CUdeviceptr*)to, from, n); }
        int main() {
          static char signal[100];
          void* work;
          cuInit(0), allocate(&work, 100);
          put(work, signal, 100);
        }
    """
    assert names_by_size(trace_text(tmp_path, text, "g++ -O0").report()) == {
        100: ("signal", "work")
    }


def test_a_callers_array_never_takes_the_name_of_the_devices(tmp_path):
    text = """
        struct Layer { char* output; CUdeviceptr output_gpu; };
        void pull(CUdeviceptr from, char* to, size_t n) { cuMemcpyDtoH(to, from, n); }
        void save(Layer l) { pull(l.output_gpu, l.output, 100); }
        int main() {
          Layer last{new char[100]};
          void (*volatile hook)(Layer) = save;
          cuInit(0), cuMemAlloc(&last.output_gpu, 200);
          hook(last);
          pull(last.output_gpu, new char[200], 200);
        }
    """
    rows = by_size(trace_text(tmp_path, text, "g++ -O0").report())
    assert (rows[100]["name"], rows[200]["name"]) == ("last.output", "to")


def test_a_macro_for_each_vendor(tmp_path):
    text = """
        #ifdef USE_HIP
        #define gpuUpload hipMemcpyHtoD
        #else
        #define gpuUpload cuMemcpyHtoD
        #endif
        int main() {
          char* grid = new char[200];
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 100), gpuUpload(pool, grid + 8, 100);
        }
    """
    assert names_by_size(trace_text(tmp_path, text).report()) == {100: ("grid", "pool")}
