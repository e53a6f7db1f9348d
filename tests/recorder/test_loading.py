"""How the library gets into a process, and what it brings along."""

import re
import shutil
import sys

import pytest

from support.hooks import hooked_symbols
from support.libraries import build_library
from support.tracing import BIN, BUILD, STAND_IN, Recording, execute, record, total, xfertrace
from xfertrace.installation import recorder_library


def plugins(*names):
    return [part for name in names for part in (BIN / f"lib{name}_plugin.so", f"{name}_upload")]


def test_the_recorder_needs_only_glibc():
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", execute("readelf", "-d", recorder_library()).stdout)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libdl", "libm", "libpthread", "ld-linux-x86-64"}


def test_the_recorder_exports_only_its_hooks():
    expected = {"dlsym", "dlclose", "clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"}
    expected |= {"xfertrace_label_v1", "InitializeInjectionNvtx2", "acc_register_library"}
    expected |= {"dlerror", "dlopen", "getenv", "InitializeInjection"}
    expected |= {"xfertrace_check_start_v1", "xfertrace_check_release_v1"}
    expected |= hooked_symbols()
    listing = execute("nm", "-D", "--defined-only", recorder_library()).stdout
    assert {line.split()[-1] for line in listing.splitlines()} == expected


def test_a_process_without_a_gpu_api_gets_no_file_and_no_output(tmp_path):
    recording = record(tmp_path / "out", "sh", "-c", "ls / | wc", env={"XFERTRACE_NOTIFY": "x"})
    assert recording.stderr == ""
    assert list(tmp_path.iterdir()) == []


def test_a_process_without_a_gpu_api_gets_no_thread_and_no_descriptor(tmp_path):
    command = ("sh", "-c", "ls /proc/$$/task | wc -l; ls /proc/self/fd")
    assert record(tmp_path, *command).stdout == execute(*command).stdout


def test_a_probe_finds_no_driver_that_is_not_there(tmp_path):
    bare = execute(BIN / "plugin_host", "probe").stdout
    assert "cuInit missing error" in bare
    assert record(tmp_path, BIN / "plugin_host", "probe").stdout == bare


def test_a_plugin_at_the_address_of_an_unloaded_one_keeps_its_own_names(tmp_path):
    recording = record(tmp_path, BIN / "plugin_host", "local", *plugins("first", "other", "first"))
    rows = {row["sites"][0]["function"]: row["copies"] for row in recording.report()["arrays"]}
    assert rows == {"first_upload": 2, "other_upload": 1}


def test_run_sees_a_deep_bound_plugin_through_the_layer(tmp_path):
    xfertrace("run", "-o", tmp_path, "--", BIN / "plugin_host", "deep", *plugins("first"))
    [row] = Recording(tmp_path).report()["arrays"]
    assert (row["sites"][0]["function"], row["time_basis"]) == ("first_upload", "measured")


def test_run_works_from_an_installation_with_a_space_in_its_path(tmp_path):
    package = tmp_path / "my tools/xfertrace"
    shutil.copytree(recorder_library().parent, package / "lib")
    start = (
        f"import xfertrace as x; x.__path__.insert(0, {str(package)!r}); import xfertrace.__main__"
    )
    python = (sys.executable, "-c", start)
    assert execute(*python, "lib").stdout.startswith(str(package))
    execute(*python, "run", "-o", tmp_path, BIN / "lifetimes", "once", env=STAND_IN)
    assert total(Recording(tmp_path).report()) == (1, 1000)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_run_works_on_a_program_built_with_a_sanitizer(tmp_path, sanitizer):
    program = tmp_path / "sanitized"
    source = "int main() { return 5; }"
    execute("gcc", f"-fsanitize={sanitizer}", "-xc", "-", "-o", program, input=source)
    xfertrace("run", "-o", tmp_path, program, status=5)


def test_a_library_may_keep_a_hooked_function_in_a_variable_of_its_name(tmp_path):
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        int (*cuInit)(unsigned);
        void start(void) {
          cuInit = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
          printf("%d", cuInit(0));
        }
    """
    plugin = build_library(tmp_path / "wrangler.so", source, "-Wl,-z,relro,-z,now")
    recording = record(tmp_path, BIN / "plugin_host", "local", plugin, "start", env=STAND_IN)
    assert recording.stdout == "0"
    assert len(recording.rows("FROM calls")) == 1


def test_each_plugin_reaches_the_loader_that_it_is_linked_to(tmp_path):
    caller = """
        #include <stdio.h>
        int clGetPlatformIDs(unsigned, void*, unsigned*);
        void ask(void) { unsigned count; clGetPlatformIDs(0, 0, &count); printf("%u", count); }
    """
    command = [BIN / "plugin_host", "local"]
    for count in (1, 2):
        answer = (
            f"int clGetPlatformIDs(unsigned n, void* p, unsigned* c) {{ return !(*c = {count}); }}"
        )
        loader = build_library(tmp_path / f"libOpenCL-{count}.so", answer)
        command += [build_library(tmp_path / f"plugin{count}.so", caller, loader), "ask"]
    assert record(tmp_path, *command).stdout == execute(*command).stdout == "12"


@pytest.mark.parametrize("name", ["cuddle", "clFinish", "cuInit"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_rtld_next_counts_from_its_caller(tmp_path, name, level):
    link = """
        #include <dlfcn.h>
        #include <stdio.h>
        int NAME(void) {
          int (*next)(void) = dlsym(RTLD_NEXT, "NAME"), (*again)(void) = dlsym(RTLD_NEXT, "NAME");
          printf("LINK %d %d, ", next == again, dlerror() != NULL);
          return next != NULL ? next() : 0;
        }
    """.replace("NAME", name)
    chain = [build_library(tmp_path / f"{n}.so", link.replace("LINK", n), level) for n in "abc"]
    program = tmp_path / "program"
    source = f"int {name}(void); int main() {{ return {name}(); }}"
    execute("gcc", "-xc", "-", "-xnone", "-Wl,--no-as-needed", *chain, "-o", program, input=source)
    assert record(tmp_path, program).stdout == execute(program).stdout == "a 1 0, b 1 0, c 1 1, "


def test_look_ups_in_a_local_plugin_find_its_own_functions(tmp_path):
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        void cudnnCreate(void) {}
        void cuInitialise(void) {}
        void ask(void) {
          void* self = dlopen(SELF, RTLD_NOW);
          printf("%d %d %d", dlsym(RTLD_DEFAULT, "cudnnCreate") == cudnnCreate,
                 dlsym(self, "cuInitialise") == cuInitialise, dlsym(self, "cuInit") == NULL);
        }
    """
    plugin = build_library(tmp_path / "p.so", source, f'-DSELF="{tmp_path}/p.so"')
    assert record(tmp_path, BIN / "plugin_host", "local", plugin, "ask").stdout == "1 1 1"


def test_a_plugin_finds_its_sibling_through_its_own_runpath(tmp_path):
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        void load(void) { printf("%d", dlopen("sibling.so", RTLD_NOW) != NULL); }
    """
    build_library(tmp_path / "sibling.so", "")
    plugin = build_library(tmp_path / "p.so", source, "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    assert record(tmp_path, BIN / "plugin_host", "local", plugin, "load").stdout == "1"


def test_run_counts_a_deep_bound_cuda_plugins_copies_as_unmatched(tmp_path):
    source = """
        int cuInit(int), cuMemAlloc_v2(long*, long), cuMemcpyHtoD_v2(long, void*, long);
        void upload(void) {
          long device;
          cuInit(0);
          cuMemAlloc_v2(&device, 8);
          for (int i = 0; i < 3; ++i) cuMemcpyHtoD_v2(device, &device, 8);
        }
    """
    plugin = build_library(tmp_path / "p.so", source, BUILD / "stand_in/libcuda.so.1")
    xfertrace("run", "-o", tmp_path, BIN / "plugin_host", "deep", plugin, "upload", env=STAND_IN)
    assert Recording(tmp_path).report()["unmatched_device_copies"] == 3


def test_rtld_default_sees_the_programs_own_function_and_no_local_library(tmp_path):
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        void clFinish(void) {}
        int main() {
          printf("%d ", dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) != NULL);
          printf("%d ", dlsym(RTLD_DEFAULT, "clFinish") == clFinish);
          printf("%d", dlsym(RTLD_DEFAULT, "cuInit") == NULL);
        }
    """
    program = tmp_path / "program"
    execute("gcc", "-D_GNU_SOURCE", "-rdynamic", "-xc", "-", "-o", program, input=source)
    assert record(tmp_path, program, env=STAND_IN).stdout == "1 1 1"
