"""Sharing a process with other preloaded tools, allocators and old libraries."""

import shutil

import pytest

from support.expectations import assert_copies_are, assert_whole, expected_copies
from support.libraries import build_library
from support.protobuf import parse
from support.tracing import (
    BIN,
    BUILD,
    STAND_IN,
    Recording,
    execute,
    record,
    record_on_stand_in,
    total,
    xfertrace,
)
from xfertrace.installation import recorder_library

COUNTING = """
    #include <dlfcn.h>
    #include <stdio.h>
    static int count;
    __attribute__((destructor)) static void say(void) {
      if (count) fprintf(stderr, "saw %d.", count);
    }
"""
WRAPS_A_FUNCTION = """
    int cuMemcpyHtoD_v2(long device, void* host, long bytes) {
      int (*next)(long, void*, long) = dlsym(RTLD_NEXT, "cuMemcpyHtoD_v2");
      ++count;
      return next(device, host, bytes);
    }
"""
WRAPS_DLSYM = """
    #include <string.h>
    static int (*real)(long, void*, long);
    static int copy(long device, void* host, long bytes) {
      ++count;
      return real(device, host, bytes);
    }
    void* dlsym(void* handle, const char* name) {
      void* (*next)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
      void* found = next(handle, name);
      if (found == NULL || strcmp(name, "cuMemcpyHtoD_v2") != 0) return found;
      real = found;
      return copy;
    }
"""


def beside(tool, is_first):
    order = (tool, recorder_library()) if is_first else (recorder_library(), tool)
    return {"LD_PRELOAD": " ".join(map(str, order))}


in_either_order = pytest.mark.parametrize("is_first", [True, False], ids=["before", "after"])


@in_either_order
def test_a_tool_that_wraps_getenv(tmp_path, is_first):
    wrapper = """
        #include <dlfcn.h>
        #include <string.h>
        char* getenv(const char* name) {
          char* (*next)(const char*) = dlsym(RTLD_NEXT, "getenv");
          return strcmp(name, "MADE_UP") == 0 ? "tool's" : next(name);
        }
    """
    reader = """
        #include <stdio.h>
        #include <stdlib.h>
        void ask(void) { printf("%s %s", getenv("MADE_UP"), getenv("REAL")); }
    """
    env = beside(build_library(tmp_path / "tool.so", wrapper), is_first) | {"REAL": "user's"}
    command = (BIN / "plugin_host", "local", build_library(tmp_path / "reader.so", reader), "ask")
    assert record(tmp_path, *command, env=env).stdout == "tool's user's"


@in_either_order
def test_a_tool_that_wraps_the_same_function(tmp_path, is_first):
    tool = build_library(tmp_path / "tool.so", COUNTING + WRAPS_A_FUNCTION)
    alone = execute(BIN / "driver_forms_linked", env=STAND_IN | {"LD_PRELOAD": tool})
    recording = record_on_stand_in(tmp_path, "driver_forms_linked", env=beside(tool, is_first))
    assert alone.stderr.startswith("saw ")
    assert alone.stderr in recording.stderr
    assert_copies_are(recording, expected_copies(recording.stdout))


@in_either_order
def test_a_tool_that_also_wraps_dlsym_keeps_working(tmp_path, is_first):
    tool = build_library(tmp_path / "tool.so", COUNTING + WRAPS_DLSYM)
    recording = record_on_stand_in(tmp_path, "lifetimes", "at_exit", env=beside(tool, is_first))
    assert "saw 3." in recording.stderr


def test_run_preloads_the_recorder_ahead_of_a_tool_that_wraps_dlsym(tmp_path):
    tool = build_library(tmp_path / "tool.so", COUNTING + WRAPS_DLSYM)
    command = ("run", "-o", tmp_path, BIN / "lifetimes", "at_exit")
    assert "saw 3." in xfertrace(*command, env=STAND_IN | {"LD_PRELOAD": tool}).stderr
    assert total(Recording(tmp_path).report())[0] == 3


@in_either_order
def test_jemalloc_with_many_threads(tmp_path, is_first):
    env = beside("libjemalloc.so.2", is_first) | {"MALLOC_CONF": "stats_print:true"}
    recording = record_on_stand_in(tmp_path, "lifetimes", "crowd", env=env)
    assert "jemalloc statistics" in recording.stderr
    report = recording.report()
    assert total(report)[0] == 6400
    assert_whole(report)


def test_a_host_with_its_own_libstdcxx_and_libprotobuf(tmp_path):
    """Every function in these two libraries traps, so the recorder must call none of them."""
    system = execute("g++", "-print-file-name=libstdc++.so").stdout.strip()
    listing = execute("nm", "-D", "--defined-only", "--without-symbol-versions", system).stdout
    names = {line.split()[2] for line in listing.splitlines() if line.split()[1] in "TW"}
    names.add("_ZN6google8protobuf8internal13VerifyVersionEiiPKc")
    traps = "".join(f'asm(".globl {name}\\n{name}: ud2");' for name in sorted(names))
    old = build_library(tmp_path / "libstdc++.so.6", traps, "-Wl,-soname,libstdc++.so.6")
    shutil.copy(old, tmp_path / "libprotobuf.so")
    calls = """
        int cuInit(int a) { return 0; }
        int cuMemcpyHtoD_v2(long device, void* host, long bytes) { return 0; }
    """
    driver = build_library(tmp_path / "libcuda.so.1", calls)
    source = """
        int cuInit(int), cuMemcpyHtoD_v2(long, void*, long);
        int main() { static char host[100]; return cuInit(0) || cuMemcpyHtoD_v2(1, host, 100); }
    """
    program = tmp_path / "host"
    execute(
        "gcc", "-xc", "-", "-xnone", "-Wl,--no-as-needed", old, driver, "-o", program, input=source
    )
    env = {"LD_LIBRARY_PATH": tmp_path, "XFERTRACE_TIMING": "host", "XFERTRACE_NOTIFY": 2}
    assert total(record(tmp_path, program, env=env).report()) == (1, 100)


@pytest.mark.parametrize("version", [26, 130_000, 130_100])
def test_the_cupti_that_the_program_loaded_is_the_one_used(tmp_path, version):
    own = shutil.copy(BUILD / "stand_in/libcupti.so.13", tmp_path)
    env = beside(own, is_first=False) | {"XFERTRACE_CUPTI": "", "STAND_IN_CUPTI_VERSION": version}
    [file] = record_on_stand_in(tmp_path, "lifetimes", "once", env=env).files
    [span] = (span for chunk in parse(file).chunks for span in chunk.timing_spans)
    assert span.detail.decode() == own


@pytest.mark.parametrize("timing", ["device", "sampled"])
def test_the_recorder_makes_no_context_no_wait_and_no_work_of_its_own(tmp_path, timing):
    def driver_log(done):
        return [line for line in done.stdout.splitlines() if line.startswith("driver: ")]

    env = STAND_IN | {"STAND_IN_LOG": 1, "XFERTRACE_TIMING": timing, "XFERTRACE_HASH": 1}
    command = (BIN / "driver_forms", "resolver")
    untraced = driver_log(execute(*command, env=env))
    assert {"driver: context", "driver: wait", "driver: work"} <= set(untraced)
    assert driver_log(record(tmp_path, *command, env=env)) == untraced
