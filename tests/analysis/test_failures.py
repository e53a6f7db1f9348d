"""Post-mortems, and `run --check`."""

import shutil
import signal

import pytest

from support import stories
from support.constructed import MICROSECOND, MILLISECOND, Machine
from support.tracing import BIN, BUILD, STAND_IN, execute, record_on_stand_in, warns
from xfertrace.installation import check_library, recorder_library

pytestmark = pytest.mark.usefixtures("beside_twins")

SMALL_OPENCL = {"LD_LIBRARY_PATH": BUILD / "stand_in/opencl"}
# What glibc would take for a block's header is its size with many more bits set.
ARENA = """
    #include <string.h>
    static char arena[1 << 30], *next = arena;
    void* aligned_alloc(size_t to, size_t bytes) {
      size_t start = (size_t)__sync_fetch_and_add(&next, bytes + to + 16) + 16;
      size_t* block = (size_t*)((start + to - 1) / to * to);
      block[-2] = bytes, block[-1] = 1UL << 60;
      return block;
    }
    void* malloc(size_t bytes) { return aligned_alloc(16, bytes); }
    void* calloc(size_t count, size_t bytes) { return malloc(count * bytes); }
    void* realloc(size_t* old, size_t bytes) {
      return old ? memcpy(malloc(bytes), old, old[-2] < bytes ? old[-2] : bytes) : malloc(bytes);
    }
    void free(void* block) {}
"""


def test_a_faulting_kernel_is_named_for_the_read_that_failed(tmp_path):
    text, report = stories.run(
        tmp_path, BIN / "out_of_resources", "fault", env=SMALL_OPENCL, status=1
    )
    stories.assert_faulting_kernel(text, report)
    assert not any(live["is_growing"] for live in report["post_mortems"][0]["live"])


def test_leaked_buffers_are_named_for_the_read_that_failed(tmp_path):
    text, report = stories.run(
        tmp_path, BIN / "out_of_resources", "leak", env=SMALL_OPENCL, status=1
    )
    [found] = report["post_mortems"]
    assert found["cause"].startswith("The device is full: 71.3 MB of its 67.1 MB")
    assert [
        (live["kind"], live["count"], live["is_growing"], live["sites"][0]["function"])
        for live in found["live"]
    ] == [
        ("memory", 17, True, "main"),
        ("event", 17, True, "run"),
    ]
    assert found["devices"][0]["largest_allocation"] == 16 << 20
    assert "probably faulted" not in text


def test_set_up_that_nearly_fills_the_device_is_no_leak_and_hides_no_fault(tmp_path):
    machine = Machine("OpenCL")
    for _ in range(18):
        machine.allocate("OBJECT", 5 * 10**8, MICROSECOND)
    machine.call("KERNEL", MICROSECOND, stream=1, kernel=machine.string("faulty"))
    machine.call("COPY", MICROSECOND, "clEnqueueReadBuffer", returned={"result": -5})
    [found] = machine.report(tmp_path)["post_mortems"]
    assert found["cause"].startswith("The kernel faulty probably faulted")
    assert found["cause"].endswith("also nearly full.")
    assert [live["is_growing"] for live in found["live"]] == [False]


def test_a_death_shows_the_events_that_were_alive(tmp_path):
    text, report = stories.run(
        tmp_path, BIN / "evidence", "leaking_events", env=STAND_IN, status=-signal.SIGABRT
    )
    events, memory = report["post_mortems"][0]["live"]
    assert (events["kind"], events["count"], events["is_growing"]) == ("event", 50, True)
    assert (memory["kind"], memory["count"], memory["is_growing"]) == ("memory", 1, False)
    assert "was killed by signal 6 (Aborted)" in text


@pytest.mark.parametrize(
    ("wait", "error", "suspects"),
    [
        ({"stream": 1}, 700, ["third", "second"]),
        ({"stream": 0}, 700, ["third"]),
        ({"awaits": [77]}, 700, ["third", "first"]),
        ({"stream": 0, "returned": {"result": 700}}, 700, ["second", "first"]),
        ({"stream": 1}, 1, []),
    ],
)
def test_suspects_are_the_kernels_that_no_wait_has_cleared(tmp_path, wait, error, suspects):
    machine = Machine()
    machine.kernel(name="first", stream=1)
    machine.kernel(name="second", stream=2)
    machine.call("ORDER", MICROSECOND, stream=2, returned={"event": 77})
    machine.call("WAIT", MILLISECOND, **wait)
    machine.kernel(name="third", stream=1)
    machine.call("COPY", MICROSECOND, "cuMemcpyDtoH", returned={"result": error})
    assert machine.report(tmp_path)["failures"][0]["suspects"] == suspects


def test_a_call_that_never_returned_comes_with_the_kernel_it_waited_for(tmp_path):
    machine = Machine()
    machine.kernel(name="endless")
    machine.call("WAIT", MILLISECOND, "cuCtxSynchronize")
    del machine.chunk.returns[-1]
    [found] = machine.report(tmp_path, has_exited=False)["post_mortems"]
    assert (found["unfinished_calls"], found["suspects"]) == (["cuCtxSynchronize"], ["endless"])
    assert "faulted" not in (found["cause"] or "")


@pytest.mark.parametrize("host", ["small", "octave"])
def test_a_mex_host_that_is_handed_a_pinned_block(tmp_path, host):
    if host == "small":
        command = (BIN / "mex_host", stories.PLUGIN, 1, 3)
    elif shutil.which("octave-cli"):
        command = ("octave-cli", "--path", BIN, "--eval", "v = fetch_volume(1);")
    else:
        pytest.skip("needs GNU Octave")
    text, report = stories.run(
        tmp_path, "--check", *command, env=STAND_IN, status=None, cwd=tmp_path
    )
    stories.assert_pinned_block_was_caught(text, report)


def test_check_catches_each_way_of_giving_memory_up(tmp_path):
    stories.assert_misuses(
        stories.run(tmp_path, "--check", BIN / "evidence", "misusing", env=STAND_IN)[1]
    )


@pytest.mark.parametrize(
    "command", [("--check", BIN / "evidence", "careful"), (BIN / "evidence", "misusing")]
)
def test_nothing_is_caught_in_a_careful_program_or_without_check(tmp_path, command):
    report = stories.run(tmp_path, *command, env=STAND_IN)[1]
    assert (report["failures"], report["post_mortems"]) == ([], [])


@pytest.mark.parametrize("name", ["freeing_early", "freeing_in_time"])
def test_check_catches_ordinary_memory_that_opencl_is_still_to_read(tmp_path, name):
    report = stories.run(tmp_path, "--check", BIN / "opencl_scenarios", name)[1]
    found = [(failure["call"], failure["error"]) for failure in report["failures"]]
    assert found == [("free", "RELEASED_IN_FLIGHT")] * (name == "freeing_early")


def test_check_claims_no_copy_in_flight_without_its_device_time(tmp_path):
    command = ("--check", "--timing", "host", BIN / "opencl_scenarios", "freeing_early")
    report = stories.run(tmp_path, *command)[1]
    assert report["failures"] == []
    assert warns(report, "--check cannot tell")


def test_check_does_not_ask_glibc_about_another_allocators_block(tmp_path):
    (tmp_path / "arena.c").write_text(ARENA)
    execute("gcc", "-shared", "-fPIC", "-fno-builtin", "arena.c", "-o", "arena.so", cwd=tmp_path)
    libraries = (check_library(), recorder_library(), tmp_path / "arena.so")
    env = {"LD_PRELOAD": ":".join(map(str, libraries))}
    assert record_on_stand_in(tmp_path, "evidence", "careful", env=env).report()["complete"]


def test_only_the_second_library_hooks_the_allocator_and_it_is_harmless_alone(tmp_path):
    def exports(library):
        return {
            line.split()[-1]
            for line in execute("nm", "-D", "--defined-only", library).stdout.splitlines()
        }

    assert exports(check_library()) == {"free", "realloc", "munmap"}
    assert not exports(check_library()) & exports(recorder_library())
    assert (
        record_on_stand_in(
            tmp_path, "evidence", "careful", env={"LD_PRELOAD": check_library()}
        ).files
        == []
    )
