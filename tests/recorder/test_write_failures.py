"""Disks, limits and settings that go wrong. The program must run on, and losses be counted."""

import itertools
import resource

import pytest

from support.expectations import assert_whole
from support.libraries import build_library
from support.processes import disk, live, on_each_disk, running
from support.protobuf import parse
from support.tracing import BIN, STAND_IN, total, warns
from xfertrace.installation import recorder_library

STORM = 50_000
# Makes the recorder's Nth allocation fail, where the variable FAILING gives N.
FAILING_MALLOC = """
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    void* __libc_malloc(size_t);
    static long left;
    __attribute__((constructor)) static void arm(void) { left = atol(getenv("FAILING")); }
    void* malloc(size_t size) {
      Dl_info caller;
      int is_ours = left > 0 && dladdr(__builtin_return_address(0), &caller) &&
                    strstr(caller.dli_fname, "libxfertrace") != NULL;
      return is_ours && --left == 0 && write(1, "failed", 6) ? NULL : __libc_malloc(size);
    }
"""


def assert_stopped_at(size, recording, reason):
    assert recording.stderr.count("cannot write") == recording.stderr.count(reason) == 1
    assert 0.4 * size < recording.files[0].stat().st_size <= size
    report = recording.report()
    assert not report["complete"]
    assert total(report)[0] + report["lost_events"] == STORM
    [lost] = (warning for warning in report["warnings"] if "calls could not be written" in warning)
    assert reason in lost
    assert [w for w in report["warnings"] if "damaged" in w or "cut short" in w] == []
    assert report["post_mortems"] == []


@on_each_disk
def test_recording_stops_at_the_file_size_limit_and_counts_the_lost_calls(tmp_path, traits):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    recording = live(tmp_path, "storm", env=disk(*traits), preexec_fn=limit)
    assert_stopped_at(100_000, recording, "File too large")


@on_each_disk
def test_recording_stops_on_a_full_disk_and_counts_the_lost_calls(tmp_path, traits):
    recording = live(tmp_path, "storm", env=disk("small", *traits))
    assert_stopped_at(100_000, recording, "No space left on device")


@on_each_disk
def test_recording_stops_at_xfertrace_max_size_and_counts_the_lost_calls(tmp_path, traits):
    recording = live(tmp_path, "storm", env=disk(*traits) | {"XFERTRACE_MAX_SIZE": "200K"})
    assert_stopped_at(200 * 1024, recording, "XFERTRACE_MAX_SIZE")


def test_without_shared_mappings_the_trace_is_buffered_and_one_line_says_so(tmp_path):
    recording = live(tmp_path, "storm", env=disk("unmappable"))
    assert recording.stderr.count("a crash can lose") == 1
    [process] = (p for chunk in parse(recording.files[0]).chunks for p in chunk.processes)
    assert process.buffered
    report = recording.report()
    assert total(report)[0] == STORM
    assert_whole(report)


@on_each_disk
def test_reusing_descriptors_during_a_write_harms_neither_file(tmp_path, traits):
    recording = live(tmp_path, "storm", env=disk("meddling", *traits), cwd=tmp_path)
    assert (tmp_path / "program.dat").read_bytes() == b"intact"
    report = recording.report()
    assert (total(report)[0], report["complete"]) == (STORM, True)


def test_any_one_of_the_recorders_allocations_may_fail(tmp_path):
    # This library is preloaded first, so its constructor runs after the recorder's.
    preload = f"{build_library(tmp_path / 'short.so', FAILING_MALLOC)} {recorder_library()}"
    for number in itertools.count(1):
        env = {"LD_PRELOAD": preload, "FAILING": number}
        if live(tmp_path, "once", env=env).stdout != "failed":
            break
    assert number > 50


def test_the_report_says_when_the_recorder_ran_out_of_memory(tmp_path):
    preload = f"{build_library(tmp_path / 'short.so', FAILING_MALLOC)} {recorder_library()}"
    # A few allocations are optional, such as the buffer of a stable sort. Which numbers they have
    # depends on the lengths of the libraries' paths.
    for number in range(400, 410):
        env = {"LD_PRELOAD": preload, "FAILING": number}
        recording = live(tmp_path / str(number), "churn", env=env)
        if "out of memory" in recording.stderr:
            break
    assert recording.stderr.count("out of memory") == 1
    report = recording.report()
    assert not report["complete"]
    assert warns(report, "the recorder ran out of memory")
    assert not warns(report, "could not be written")


def test_an_unusable_directory_gives_one_warning(tmp_path):
    (tmp_path / "file").touch()
    [line] = live(tmp_path / "file/traces", "storm").stderr.splitlines()
    assert "Not a directory; the program runs on untraced" in line


def test_an_unwritable_directory_gives_one_warning(tmp_path):
    [line] = live(tmp_path, "storm", env=disk("read-only")).stderr.splitlines()
    assert "Permission denied; the program runs on untraced" in line


@pytest.mark.parametrize(
    "setting", ["TIMING=fast", "NOTIFY=yes", "MAX_SIZE=-1", "MAX_SIZE=1K", "MAX_SIZE=99999999999T"]
)
def test_a_bad_setting_is_named_and_ignored(tmp_path, setting):
    name, value = f"XFERTRACE_{setting}".split("=")
    recording = live(tmp_path, "once", env={name: value})
    assert recording.stderr.count(f"{name}={value} is ignored") == 1
    assert_whole(recording.report())


def test_records_that_cupti_dropped_are_reported(tmp_path):
    assert warns(live(tmp_path, "once", env={"STAND_IN_DROPS": 1}).report(), "dropped 3 ")


def test_the_file_is_private_and_the_last_line_says_how_to_open_it(tmp_path):
    recording = live(tmp_path / "made/on demand", "once", umask=0)
    [file] = recording.files
    assert file.stat().st_mode & 0o777 == 0o600
    assert recording.stderr.endswith(f"xfertrace report '{file}'\n")
    assert recording.stderr.count("\n") == 1


@pytest.mark.parametrize("exists", [True, False], ids=["to a file", "dangling"])
def test_a_link_planted_under_the_new_files_name_is_not_followed(tmp_path, exists):
    victim = tmp_path / "victim"
    if exists:
        victim.write_text("precious")
    [line] = live(tmp_path, "storm", env=disk() | {"STAND_IN_LINK": victim}).stderr.splitlines()
    assert "File exists; the program runs on untraced" in line
    assert victim.read_text() == "precious" if exists else not victim.exists()


@on_each_disk
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_put_in_the_files_place_later_is_not_followed(tmp_path, link, traits):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    with running(tmp_path, BIN / "lifetimes", "pausing", env=STAND_IN | disk(*traits)) as process:
        assert process.stdout.readline() == "paused\n"
        [file] = tmp_path.glob("*.xft")
        file.rename(tmp_path / "moved")
        getattr(file, link)(victim)
        _, stderr = process.communicate()
    assert (process.returncode, stderr.count("cannot write")) == (0, 1)
    assert victim.read_text() == "precious"
