"""What tests/programs/newer_calls.cpp must give, on any driver."""

from support import stories
from support.expectations import assert_as_expected, assert_whole


def assert_host_function(recording):
    stories.assert_host_function_was_recorded(recording)
    assert_whole(recording.report())


def assert_copied_on(ordinal, recording):
    assert_as_expected(recording)
    assert recording.rows("""
        SELECT d.ordinal FROM copies k
        JOIN raw.streams s ON s.id = k.stream
        JOIN raw.devices d ON d.id = s.device AND d.id = k.device
    """) == [{"ordinal": ordinal}]


def assert_cupti_was_too_old(recording):
    assert recording.sizes() == [("HtoD", 1000), ("DtoH", 512)]
    [warning] = [each for each in recording.report()["warnings"] if "No device times" in each]
    assert "is older than cuMemcpyWithAttributesAsync" in warning
    assert "set XFERTRACE_CUPTI to a newer one" in warning
