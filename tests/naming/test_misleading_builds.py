"""Builds and sources whose text or debug information suggests the wrong array."""

import os
import shutil

import pytest

from support.names import names_by_size, trace_text
from support.tracing import STAND_IN, by_size, record, warns

TWO_COPIES = """
    int main() {
      char *alpha = new char[100], *beta = new char[200];
      CUdeviceptr pool;
      cuInit(0), cuMemAlloc(&pool, 200);
      cuMemcpyHtoD(pool, alpha, 100);
      cuMemcpyHtoD(pool, beta, 200);
      delete[] alpha, delete[] beta;
    }
"""
RIGHT = {100: ("alpha", "pool"), 200: ("beta", "pool")}


def hosts(recording):
    return {size: row["name"] for size, row in by_size(recording.report()).items()}


def swap_arguments(source):
    text = source.read_text().replace("pool, alpha", "?").replace("pool, beta", "pool, alpha")
    source.write_text(text.replace("?", "pool, beta"))


@pytest.mark.parametrize("compiler", ["g++ -O2", "clang++ -O2"])
def test_an_empty_parameter_pack_shifts_no_argument(tmp_path, compiler):
    text = """
        [[gnu::noinline]] void put(char* to, char* from, size_t n) {
          cuMemcpyHtoD((CUdeviceptr)to, from, n);
        }
        template <class... Extra> void sync(char* on_gpu, char* here, Extra... extra) {
          put(extra..., on_gpu + 1, here + 1, 100);
        }
        int main() {
          char *mass = new char[200], *d_mass;
          cuInit(0), cuMemAlloc((CUdeviceptr*)&d_mass, 200);
          sync(d_mass, mass);
        }
    """
    assert names_by_size(trace_text(tmp_path, text, compiler).report()) == {100: ("mass", "d_mass")}


def test_recursion_that_became_a_loop(tmp_path):
    text = """
        CUdeviceptr pool;
        struct Level {
          char* cells; size_t bytes; Level* below;
          [[gnu::noinline]] void send() {
            cuMemcpyHtoD(pool, cells, bytes);
            if (below) below->send();
          }
        };
        int main() {
          cuInit(0), cuMemAlloc(&pool, 200);
          Level coarse{new char[100], 100, nullptr}, fine{new char[200], 200, &coarse};
          fine.send();
          return !fine.cells;
        }
    """
    found = hosts(trace_text(tmp_path, text))
    assert found[200] == "fine.cells"
    assert found[100] in ("coarse.cells", "fine.below->cells")


@pytest.mark.parametrize(
    "compiler", ["g++ -O2", "g++ -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all"]
)
@pytest.mark.parametrize("linkage", ["static", "extern"])
def test_folded_functions_lend_each_other_no_name(tmp_path, compiler, linkage):
    send = "{ errors += cuMemcpyHtoD(pool, %s, bytes); }"
    local = "{ char %s[512] = {}; errors += cuMemcpyHtoD(pool, %s, bytes); }"
    text = f"""
        CUdeviceptr pool; int errors;
        struct Fluid {{ char* rho; }};
        struct Solid {{ char* strain; }};
        [[gnu::noinline]] {linkage} void send(Fluid& own, size_t bytes) {send % "own.rho"}
        [[gnu::noinline]] {linkage} void send(Solid& own, size_t bytes) {send % "own.strain"}
        [[gnu::noinline]] {linkage} void first(size_t bytes) {local % ("head", "head")}
        [[gnu::noinline]] {linkage} void second(size_t bytes) {local % ("tail", "tail")}
        int main(int argc, char**) {{
          cuInit(0), cuMemAlloc(&pool, 512);
          static Fluid water{{new char[512]}};
          static Solid steel{{new char[512]}};
          send(water, 100 * argc);
          send(steel, 200 * argc);
          first(300 * argc);
          second(400 * argc);
        }}
    """
    rows = trace_text(tmp_path, text, compiler).report()["arrays"]
    names = {row["name"]: row["bytes"] for row in rows if row["named_by"] != "site"}
    assert (
        names.items() <= {"water.rho": 100, "steel.strain": 200, "head": 300, "tail": 400}.items()
    )
    assert {"water.rho", "steel.strain"} <= set(names)


@pytest.mark.parametrize("is_defined_twice", [False, True])
def test_a_macro_takes_no_name_from_a_call_on_its_line(tmp_path, is_defined_twice):
    other = "#ifdef OTHER\n#define UP(from, n) abort()\n#else\n" if is_defined_twice else "#if 1\n"
    text = f"""{other}#define UP(from, n) cuMemcpyHtoD(pool, from, n)
        #endif
        int main() {{
          static char flags[100], left[200], right[300], out[400];
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 400);
          UP(flags, 100); cuMemcpyDtoH(out, pool, 400);
          UP(left, 200); cuMemcpyHtoD(pool, right, 300);
        }}
    """
    assert hosts(trace_text(tmp_path, text)) == {
        100: "flags",
        200: "left",
        300: "right",
        400: "out",
    }


def test_a_line_directive(tmp_path):
    # The first copy gets the number of the line that has the second.
    lines = ("\n" * 2 + TWO_COPIES).split("\n")
    first = next(index for index, line in enumerate(lines) if "cuMemcpyHtoD" in line)
    text = TWO_COPIES.replace("      cuMemcpyHtoD", f"#line {first + 3}\n      cuMemcpyHtoD", 1)
    recording = trace_text(tmp_path, text)
    assert names_by_size(recording.report()) == RIGHT
    assert "beta" in by_size(recording.report())[100]["sites"][0]["source"]


def test_a_source_that_was_edited_before_its_binary_was_copied(tmp_path):
    trace_text(tmp_path, TWO_COPIES)
    swap_arguments(tmp_path / "src/main.cpp")
    os.utime(shutil.copy(tmp_path / "program", tmp_path / "copied"), (2**32, 2**32))
    recording = record(tmp_path / "again", tmp_path / "copied", env=STAND_IN)
    assert names_by_size(recording.report()) == RIGHT


def test_a_source_that_was_only_touched_is_used(tmp_path):
    recording = trace_text(tmp_path, TWO_COPIES)
    os.utime(tmp_path / "src/main.cpp", (2**32, 2**32))
    report = recording.report()
    assert (names_by_size(report), report["warnings"]) == (RIGHT, [])
    assert by_size(report)[100]["named_by"] == "source"
    assert "alpha" in by_size(report)[100]["sites"][0]["source"]


def test_a_newer_source_gives_no_name_that_the_run_does_not_confirm(tmp_path):
    recording = trace_text(
        tmp_path, TWO_COPIES.replace(", 100)", " + 1, 99)").replace("a, 200)", "a + 1, 199)")
    )
    swap_arguments(tmp_path / "src/main.cpp")
    os.utime(tmp_path / "src/main.cpp", (2**32, 2**32))
    report = recording.report()
    assert {row["named_by"] for row in report["arrays"]} == {"site"}
    assert warns(report, "main.cpp is newer than the program")


def test_a_freed_pointer_does_not_name_the_array_that_took_its_place(tmp_path):
    text = """
        #include <cstdlib>
        char* hidden(unsigned long inverted) { return (char*)~inverted; }
        int main() {
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 4000);
          void* earlier = malloc(4000);
          free(earlier);
          cuMemcpyHtoD(pool, hidden(~(unsigned long)malloc(4000)), 4000);
        }
    """
    [row] = trace_text(tmp_path, text, "g++ -O0").report()["arrays"]
    assert row["named_by"] == "site"


def test_memory_that_is_used_again_does_not_keep_its_first_owners_name(tmp_path):
    text = """
        CUdeviceptr pool;
        [[gnu::noinline]] void feed(const std::vector<char>& batch) {
          cuMemcpyHtoD(pool, batch.data(), batch.size());
        }
        int main() {
          cuInit(0), cuMemAlloc(&pool, 4000);
          for (int epoch = 0; epoch < 3; ++epoch) {
            {
              std::vector<char> images(2000);
              feed(images);
            }
            feed(std::vector<char>(1996));
          }
        }
    """
    assert hosts(trace_text(tmp_path, text, "g++ -O0")) == {2000: "images", 1996: "batch"}


def test_an_allocation_does_not_name_what_is_carved_from_it_or_swapped_with_it(tmp_path):
    text = """
        #include <deque>
        #include <thread>
        struct Job { CUdeviceptr target; char* source; size_t n; };
        void drain(std::deque<Job> jobs) {
          for (; !jobs.empty(); jobs.pop_front()) {
            Job job = jobs.front();
            cuMemcpyHtoD(job.target, job.source, job.n);
          }
        }
        int main() {
          CUdeviceptr d_keys, d_old, d_new;
          cuInit(0);
          cuMemAlloc(&d_keys, 8192);
          cuMemAlloc(&d_old, 300);
          cuMemAlloc(&d_new, 300);
          std::swap(d_old, d_new);
          std::deque<Job> jobs{{d_keys, new char[100], 100}, {d_keys + 4096, new char[200], 200}};
          jobs.push_back({d_new, new char[300], 300});
          std::thread(drain, jobs).join();
        }
    """
    rows = trace_text(tmp_path, text, "g++ -O0 -pthread").report()["arrays"]
    allocated = {row["name"]: row["bytes"] for row in rows if row["named_by"] == "allocation"}
    assert allocated == {"d_keys": 100}


def test_only_what_a_call_makes_takes_the_name_of_its_result(tmp_path):
    text = """
        struct Vector {
          CUdeviceptr handle;
          Vector(const std::vector<char>& values) {
            cuMemAlloc(&handle, values.size());
            cuMemcpyHtoD(handle, values.data(), values.size());
          }
        };
        Vector twice(const Vector& own) { return own; }
        struct Hits { std::vector<char> ids, scores; };
        Hits search(CUdeviceptr from) {
          std::vector<char> ids(20), scores(30);
          cuMemcpyDtoH(ids.data(), from, 20);
          cuMemcpyDtoH(scores.data(), from, 30);
          return {ids, scores};
        }
        int main() {
          std::vector<char> input(100);
          cuInit(0);
          Vector doubled = twice(input);
          Hits hits = search(doubled.handle);
        }
    """
    found = names_by_size(trace_text(tmp_path, text, "g++ -O0").report())
    assert {size: names[0] for size, names in found.items()} == {
        100: "input",
        20: "ids",
        30: "scores",
    }
    assert found[100][1] != "doubled"


def test_short_names_of_several_arrays_are_no_wrappers_insides(tmp_path):
    text = """
        struct State { char *h = new char[100], *p = new char[200]; };
        union Column { float* reals; int* integers; };
        void put(CUdeviceptr to, void* from) { cuMemcpyHtoD(to, from, 300); }
        int main() {
          State state;
          Column ids;
          ids.integers = new int[100];
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 400);
          cuMemcpyHtoD(pool, state.h, 100);
          cuMemcpyHtoD(pool, state.p, 200);
          void (*hook)(CUdeviceptr, void*) = put;
          hook(pool, ids.integers);
        }
    """
    assert hosts(trace_text(tmp_path, text, "g++ -O0")) == {
        100: "state.h",
        200: "state.p",
        300: "ids",
    }


def test_deep_recursion_with_two_calls_on_a_line(tmp_path):
    text = """
        #define BOTH(one, other) ((one) && (other))
        CUdeviceptr pool;
        bool send(const char* from, size_t n) {
          if (n == 64) return cuMemcpyHtoD(pool, from, n) == 0;
          return BOTH(send(from, n - 64), send(from + n - 64, 64));
        }
        int main() {
          static char table[64 * 24];
          cuInit(0), cuMemAlloc(&pool, 64), send(table, 64 * 24);
        }
    """
    assert hosts(trace_text(tmp_path, text, "g++ -O0")) == {64: "table"}


def test_the_search_touches_no_page_that_the_program_has_not(tmp_path):
    text = """
        #include <sys/mman.h>
        int main() {
          auto* fresh = (char*)mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          static char** tensors = new char*[2]{fresh + 8192, fresh + 65536};
          static char bias[100];
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 100), cuMemcpyHtoD(pool, bias, 100);
          unsigned char pages[256], touched = 0;
          mincore(fresh, 1 << 20, pages);
          for (unsigned char page : pages) touched |= page & 1;
          return touched;
        }
    """
    assert hosts(trace_text(tmp_path, text, "g++ -O0")) == {100: "bias"}


def test_a_leftover_pointer_does_not_overrule_a_member_that_the_text_spells(tmp_path):
    text = """
        struct Layer { char* weights; char* biases; };
        struct Batch { char* images; char* labels; };
        int main(int argc, char**) {
          Layer* layers = new Layer[4]{{new char[100]}};
          Batch earlier{layers[0].weights};
          CUdeviceptr pool;
          cuInit(0), cuMemAlloc(&pool, 100);
          for (int i = 0; i < argc; ++i) cuMemcpyHtoD(pool, layers[i].weights, 100);
        }
    """
    assert hosts(trace_text(tmp_path, text, "g++ -O0")) == {100: "layers.weights"}
