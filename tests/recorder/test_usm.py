"""Intel's USM extension, on Intel's runtime and on a stand-in over PoCL."""

import pytest

from support.intel import ON_INTEL, needs_intel
from support.tracing import BIN, BUILD, by_size, record, warns
from xfertrace.installation import recorder_library

ON_STAND_IN = {"LD_PRELOAD": f"{recorder_library()}:{BUILD / 'stand_in/libusm.so'}"}


@pytest.fixture(
    scope="module",
    params=[ON_STAND_IN, pytest.param(ON_INTEL, marks=needs_intel)],
    ids=["stand-in", "intel"],
)
def recording(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("usm"), BIN / "opencl_usm", env=request.param)


def test_each_copy_has_its_direction_its_kind_of_memory_and_a_device_time(recording):
    copies = recording.rows("FROM copies WHERE NOT is_inferred")
    assert {row["bytes"]: (row["direction"], row["host_memory"]) for row in copies} == {
        1001: ("HtoD", "pageable"),
        1002: ("DtoD", None),
        1003: ("DtoH", "pinned"),
        1004: ("HtoD", "pinned"),
        1005: ("HtoD", "managed"),
        1006: ("HtoH", "mixed"),
    }
    assert {row["time_basis"] for row in copies} == {"measured"}


def test_allocations_have_their_kinds_and_are_released(recording):
    rows = recording.rows(
        "SELECT bytes, kind FROM raw.memory WHERE id IN (SELECT memory FROM raw.releases)"
    )
    kinds = {row["bytes"]: row["kind"] for row in rows}
    assert kinds == {8192: "PINNED", 8193: "DEVICE", 8194: "DEVICE", 8195: "MANAGED"}


def test_fills_and_migrations_are_recorded_but_are_no_transfers_on_a_cpu(recording):
    fills = recording.rows("SELECT bytes FROM calls WHERE kind = 'FILL' ORDER BY bytes")
    assert fills == [{"bytes": 2001}, {"bytes": 2002}]
    assert warns(recording.report(), "Not counted: 1 map, unmap or migrate command")


def test_copies_are_named_and_no_function_is_reported_as_unrecorded(recording):
    report = recording.report()
    rows = by_size(report)
    assert (rows[1001]["name"], rows[1001]["device_name"]) == ("input", "first")
    assert not warns(report, "INTEL")
