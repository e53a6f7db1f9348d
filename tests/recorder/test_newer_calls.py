"""The calls of the newest CUDA versions, on the stand-in driver."""

import pytest

from support import newer_calls, stories
from support.expectations import assert_as_expected
from support.tracing import BIN, STAND_IN, record_on_stand_in, warns

by_each_route = pytest.mark.parametrize("route", ["dlsym", "resolver", "per-thread"])


def scenario(directory, *arguments):
    return record_on_stand_in(directory, "newer_calls", *arguments)


@by_each_route
@pytest.mark.parametrize("name", ["with_attributes", "fabric"])
def test_each_form_of_copy(tmp_path, name, route):
    assert_as_expected(scenario(tmp_path, name, route))


def test_a_cupti_that_is_older_than_a_call_is_named_as_the_cause_of_missing_times(tmp_path):
    env = {"STAND_IN_CUPTI_VERSION": 130001}
    recording = record_on_stand_in(tmp_path, "newer_calls", "with_attributes", env=env)
    newer_calls.assert_cupti_was_too_old(recording)


@by_each_route
def test_the_second_version_of_a_host_function_is_recorded(tmp_path, route):
    newer_calls.assert_host_function(scenario(tmp_path, "host_function", route))


def test_a_green_contexts_stream_is_on_that_contexts_device(tmp_path):
    newer_calls.assert_copied_on(1, scenario(tmp_path, "green_context_of_another_device"))


def test_a_wait_for_a_context_is_on_that_contexts_device(tmp_path):
    assert scenario(tmp_path, "wait_for_another_context").rows("""
        SELECT d.ordinal FROM calls c JOIN raw.devices d ON d.id = c.device WHERE c.kind = 'WAIT'
    """) == [{"ordinal": 1}]


def test_a_managed_variable_is_in_the_note_on_managed_memory(tmp_path):
    report = scenario(tmp_path, "managed_variable").report()
    assert warns(report, "The driver moves 1 __managed__ variable by page faults")


def test_the_report_warns_that_a_batch_nodes_copies_are_not_recorded(tmp_path):
    assert warns(scenario(tmp_path, "batch_node").report(), "1 batch copy node")


def test_check_catches_the_sources_that_a_batch_reads_after_it_returns(tmp_path):
    command = ("--check", BIN / "newer_calls", "freeing_a_batchs_sources")
    failures = stories.run(tmp_path, *command, env=STAND_IN)[1]["failures"]
    assert [(each["call"], each["error"]) for each in failures] == [
        ("free", "RELEASED_IN_FLIGHT")
    ] * 2
    assert "copy of 2.00 kB" in failures[0]["message"]
    assert "copy of 3.00 kB" in failures[1]["message"]
