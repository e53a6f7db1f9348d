"""Long-lived services: temporary write failures, changes of user, forks, and unbounded names."""

import json
import os
import signal
from collections import Counter

import pytest

from support.expectations import assert_whole
from support.processes import disk, on_each_disk
from support.tracing import by_size, record_on_stand_in, total, warns, xfertrace
from xfertrace.installation import recorder_library

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user id")


def serve(directory, scenario, env=None, **options):
    env = {"NVTX_INJECTION64_PATH": recorder_library()} | (env or {})
    return record_on_stand_in(directory, "services", scenario, env=env, **options)


def copies_by_size(recording):
    return Counter(size for _, size in recording.sizes())


def copies_by_range(directory):
    report = json.loads(xfertrace("report", directory, "--json", "--by", "range").stdout)
    return {row["name"].rstrip("."): row["copies"] for row in report["groups"]}


@on_each_disk
def test_nothing_is_lost_when_descriptors_run_out_for_a_moment(tmp_path, traits):
    recording = serve(tmp_path, "short_burst", disk(*traits))
    assert recording.stderr.count("cannot write") == 1
    assert "Too many open files" in recording.stderr
    assert copies_by_size(recording) == {1000: 10, 1500: 2010, 2000: 5001}
    report = recording.report()
    assert_whole(report)
    assert not warns(report, "Too many open files")


@on_each_disk
def test_recording_resumes_after_a_gap_that_is_counted_and_explained(tmp_path, traits):
    recording = serve(tmp_path, "long_burst", disk(*traits))
    copies, report = copies_by_size(recording), recording.report()
    assert (copies[1000], copies[2000]) == (10, 5000)
    [kept] = recording.rows("SELECT count(*) AS calls FROM calls")
    [all_made] = serve(tmp_path / "spared", "short_burst").rows(
        "SELECT count(*) AS calls FROM calls"
    )
    assert report["lost_events"] > 0
    assert kept["calls"] + report["lost_events"] == all_made["calls"] + 58_000
    assert not report["complete"]
    assert warns(
        report, f"{report['lost_events']:,} calls could not be written: Too many open files"
    )
    assert not warns(report, "damaged")
    # The stack was defined when there was no more room for calls.
    assert recording.rows("""
        SELECT count(*) AS copies FROM copies k JOIN raw.stacks s ON s.id = k.stack
        WHERE k.bytes = 2000
    """) == [{"copies": 5000}]


def test_after_lost_allocations_copies_keep_their_names_and_no_memory_is_listed_as_live(tmp_path):
    scenario = "killed_after_a_burst_of_allocations"
    report = serve(tmp_path, scenario, status=-signal.SIGKILL).report()
    assert report["lost_events"] > 0
    assert {row["name"] for row in report["arrays"]} == {"host"}
    [post_mortem] = report["post_mortems"]
    assert (post_mortem["live"], post_mortem["devices"]) == ([], [])


def test_notify_lines_have_names_again_once_there_are_descriptors(tmp_path):
    lines = serve(tmp_path, "short_burst", {"XFERTRACE_NOTIFY": 2}).stderr.splitlines()
    assert "variable=host" in [line for line in lines if "bytes=2000" in line][-1]
    assert not [line for line in lines if "will have no names" in line]


@on_each_disk
def test_the_file_is_created_later_if_the_first_attempt_fails(tmp_path, traits):
    recording = serve(tmp_path, "burst_at_the_start", disk(*traits))
    assert copies_by_size(recording) == {1500: 10, 2000: 10}
    assert recording.report()["complete"]


def test_calls_that_were_waiting_for_the_file_count_as_lost_at_a_death(tmp_path):
    report = serve(tmp_path, "killed_in_a_burst", status=-signal.SIGKILL).report()
    assert total(report)[0] + report["lost_events"] == 2010
    assert warns(report, "could not be written: Too many open files")


@as_root
def test_a_change_of_user_is_named_as_the_cause(tmp_path):
    recording = serve(tmp_path, "dropping_privileges")
    report = recording.report()
    assert total(report)[0] + report["lost_events"] == 2010
    cause = "the process changed its user id from 0 to 65534"
    assert cause in recording.stderr
    assert warns(report, f"could not be written: {cause}.")
    assert not warns(report, "disk")


@as_root
@on_each_disk
def test_recording_resumes_when_the_user_is_changed_back(tmp_path, traits):
    recording = serve(tmp_path, "borrowing_an_identity", disk(*traits))
    assert copies_by_size(recording) == {1000: 10, 1500: 2000, 2000: 2000}
    assert_whole(recording.report())


def test_labels_outlive_a_fork(tmp_path):
    recording = serve(tmp_path, "preforking")
    rows = recording.rows("""
        SELECT k.bytes, s.text FROM copies k
        JOIN raw.strings s ON s.process = k.process AND s.id = k.source_label
    """)
    assert {row["bytes"]: row["text"] for row in rows} == {
        1000: b"from the parent",
        1001: b"from the parent",
        1002: b"from the child",
    }


def test_a_range_name_that_the_recorder_had_forgotten_is_still_one_name(tmp_path):
    recording = serve(tmp_path, "many_range_names")
    assert len(recording.rows("FROM raw.strings WHERE decode(text) LIKE 'step 0.%'")) == 2
    assert copies_by_range(tmp_path) == {f"step {n}": 1 + (n == 0) for n in range(10_000)}


def test_past_the_limit_on_labels_no_stale_one_is_shown_and_the_report_says_so(tmp_path):
    report = serve(tmp_path, "many_labels").report()
    assert by_size(report)[1000]["name"] == "request"
    assert by_size(report)[1001]["name"].startswith("step 0.")
    assert warns(report, "more labels and registered NVTX strings than the recorder keeps")


def test_past_the_limit_on_open_ranges_the_newest_stay_and_the_report_says_so(tmp_path):
    assert warns(serve(tmp_path, "ranges_left_open").report(), "the oldest were forgotten")
    assert copies_by_range(tmp_path) == {"10000": 1}
