"""The recorder, built with sanitizers. Any finding ends the program with another status."""

import functools

import pytest

from support.names import NAMED_PROGRAMS
from support.pythons import ENV, MINORS, interpreter
from support.tracing import BIN, BUILD, STAND_IN, execute, record

SCENARIOS = [
    ("lifetimes crowd", {}),
    ("lifetimes crowd", {"XFERTRACE_TIMING": "sampled", "XFERTRACE_HASH": 1}),
    ("lifetimes churn", {"XFERTRACE_NOTIFY": 19}),
    ("lifetimes threads", {"XFERTRACE_MAX_SIZE": "64K"}),
    ("lifetimes at_exit", {}),
    ("lifetimes keeps_dlerror", {}),
    ("lifetimes forking", {}),
    ("lifetimes closing", {"STAND_IN_DISK": "network"}),
    ("lifetimes joined_at_exit", {"STAND_IN_DISK": "network"}),
    ("plugin_host local ./first.so first_upload", {}),
    ("driver_forms resolver", {}),
    ("comparisons threads", {}),
    ("comparisons last_byte", {}),
    ("comparisons rows_with_gaps", {}),
    ("comparisons upload_behind_many_downloads", {}),
    ("opencl_comparisons reads", {}),
    ("opencl_forms", {}),
    ("host_copies 1000", {}),
    ("opencl_scenarios from_callback", {}),
]


@functools.cache
def preload(sanitizer):
    runtime = execute("gcc", f"-print-file-name=lib{sanitizer}.so").stdout.strip()
    return f"{runtime} {BUILD}/lib/libxfertrace_{sanitizer}.so {BUILD}/stand_in/libdisk.so"


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
@pytest.mark.parametrize(("command", "env"), SCENARIOS, ids=[name for name, _ in SCENARIOS])
def test_the_sanitizers_report_no_error(tmp_path, command, env, sanitizer):
    program, *arguments = command.split()
    (tmp_path / "first.so").symlink_to(BIN / "libfirst_plugin.so")
    assert_clean(tmp_path, sanitizer, BIN / program, *arguments, env=STAND_IN | env)


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
@pytest.mark.parametrize("script", ["objects.py", "spies.py", "threads.py", "with_plugin.py"])
@pytest.mark.parametrize("minor", MINORS)
def test_inspecting_python_gives_no_error_either(tmp_path, minor, script, sanitizer):
    python = interpreter(minor, has_numpy=script == "with_plugin.py")
    # With malloc as Python's allocator, the address sanitizer sees any use of a freed object.
    env = ENV | {"PYTHONMALLOC": "malloc"}
    recording = assert_clean(tmp_path, sanitizer, python, NAMED_PROGRAMS / script, env=env)
    assert recording.rows("FROM raw.python_references LIMIT 1")


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_windows_give_no_error_either(tmp_path, sanitizer):
    env = STAND_IN | {
        "XFERTRACE_CAPTURE": "range:request 0",
        "XFERTRACE_DURATION": 0.2,
        "NVTX_INJECTION64_PATH": BUILD / f"lib/libxfertrace_{sanitizer}.so",
    }
    assert_clean(tmp_path, sanitizer, BIN / "windows", env=env, input="set-up crowd 300")


def assert_clean(directory, sanitizer, *command, env, **others):
    options = {
        "LD_PRELOAD": preload(sanitizer),
        # The recorder's tables live as long as the process, as do the drivers'.
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1 die_after_fork=0 "
        "ignore_noninstrumented_modules=1 atexit_sleep_ms=0",
    }
    recording = record(directory, *command, env=options | env, cwd=directory, **others)
    assert "Sanitizer" not in recording.stderr
    assert recording.files
    return recording
