"""The CUDA path, on the stand-in driver and CUPTI."""

import re

import pytest

from support.expectations import assert_as_expected, assert_copies_are, expected_copies
from support.tracing import record_on_stand_in, total, warns

MILLISECOND = 1_000_000


def scenario(directory, name, **env):
    return record_on_stand_in(directory, "cuda_scenarios", name, env=env)


@pytest.mark.parametrize("route", ["dlsym", "resolver", "per-thread", "linked"])
def test_every_form_of_copy_by_every_route(tmp_path, route):
    command = ["driver_forms_linked"] if route == "linked" else ["driver_forms", route]
    assert_as_expected(record_on_stand_in(tmp_path, *command))


@pytest.mark.parametrize("name", ["peers", "reset", "managed"])
def test_memory_kinds_and_devices(tmp_path, name):
    assert_as_expected(scenario(tmp_path, name))


def test_peer_copies_name_both_devices(tmp_path):
    rows = scenario(tmp_path, "peers").rows("""
        SELECT k.bytes, s.uuid AS source, t.uuid AS target FROM copies k
        JOIN raw.devices s ON s.id = k.source_device JOIN raw.devices t ON t.id = k.target_device
    """)
    first, second = b"A" * 16, b"B" * 16
    assert {row["bytes"]: (row["source"], row["target"]) for row in rows} == {
        1001: (second, first),
        1002: (first, second),
        256: (first, second),
    }


def test_the_report_warns_that_managed_traffic_is_not_recorded(tmp_path):
    assert warns(scenario(tmp_path, "managed").report(), "1 managed allocation")


def test_device_times_come_from_cupti_and_are_on_the_hosts_clock(tmp_path):
    recording = record_on_stand_in(tmp_path, "driver_forms")
    copies = recording.rows("FROM copies WHERE time_basis = 'measured'")
    assert len(copies) > 30
    for copy in copies:
        assert copy["device_ns"] == 1000 + copy["bytes"] // 10
        assert -MILLISECOND / 10 < copy["device_start"] - copy["start"] < 1000 * MILLISECOND


def test_a_batchs_device_time_is_split_among_its_copies_by_size(tmp_path):
    rows = record_on_stand_in(tmp_path, "driver_forms").rows(
        "SELECT bytes, device_ns FROM copies WHERE time_basis = 'estimated' ORDER BY bytes"
    )
    # 4,096 bytes take the stand-in 1,409 ns.
    assert rows == [{"bytes": 1024, "device_ns": 352}, {"bytes": 3072, "device_ns": 1057}]


def test_fills_and_failures_are_recorded_but_are_not_rows(tmp_path):
    recording = record_on_stand_in(tmp_path, "driver_forms")
    fills = recording.rows("SELECT bytes FROM calls WHERE kind = 'FILL' ORDER BY id")
    assert [fill["bytes"] for fill in fills] == [400, 60]
    [failure] = recording.report()["failures"]
    assert (failure["call"], failure["error"]) == ("cuMemcpyHtoD", "CUDA_ERROR_INVALID_VALUE")
    assert failure["sites"][0]["function"] == "linear"


def test_allocations_and_releases(tmp_path):
    rows = record_on_stand_in(tmp_path, "driver_forms").rows("""
        SELECT m.kind, m.bytes, c.kind AS call, r.time IS NOT NULL AS is_freed
        FROM raw.memory m JOIN calls c ON c.id = m.call LEFT JOIN raw.releases r ON r.memory = m.id
        ORDER BY m.id
    """)
    large = 2 << 20
    assert [tuple(row.values()) for row in rows] == [
        ("PINNED", large, "PIN", True),
        ("DEVICE", large, "ALLOCATE", True),
        ("DEVICE", large, "ALLOCATE", False),
        ("REGISTERED", large, "PIN", True),
        ("DEVICE", 4096, "ALLOCATE", True),
        ("DEVICE", large, "ALLOCATE", True),
        ("OBJECT", 8192, "ALLOCATE", True),
        ("OBJECT", 8192, "ALLOCATE", False),
    ]


def test_waiting_is_only_for_work_that_the_copy_depends_on(tmp_path):
    recording = scenario(tmp_path, "waiting")
    report, rows = recording.report(), recording.copies()
    assert rows[1002]["wait_ns"] == 0
    for size in (1001, 1003, 1004):
        row = rows[size]
        assert row["wait_ns"] > row["host_ns"] / 2
        assert row["time_ns"] == pytest.approx(row["host_ns"] - row["wait_ns"], abs=2000)
    assert report["other_time"]["waiting_ns"] == sum(row["wait_ns"] for row in rows.values())


def test_each_thread_has_its_own_default_stream(tmp_path):
    rows = scenario(tmp_path, "default_streams").rows("""
        SELECT k.thread, k.stream, count(*) AS copies FROM copies k
        JOIN raw.streams s ON s.id = k.stream AND s.thread = k.thread GROUP BY ALL
    """)
    assert [row["copies"] for row in rows] == [2, 2]
    assert len({row["thread"] for row in rows}) == len({row["stream"] for row in rows}) == 2


def test_an_unknown_variant_passes_through_and_its_copy_is_reported_as_unmatched(tmp_path):
    report = scenario(tmp_path, "resolvers").report()
    assert total(report) == (1, 1000)
    assert report["unmatched_device_copies"] == 1
    assert warns(report, "cuMemcpyHtoD of CUDA version 14000")
    assert warns(report, "1 copy that no recorded call explains")


def test_correlation_ids_may_wrap_around(tmp_path):
    env = {"STAND_IN_CORRELATION": 2**32 - 10}
    recording = record_on_stand_in(tmp_path, "driver_forms", env=env)
    assert_as_expected(recording)
    assert recording.rows("SELECT max(correlation) > 4294967296 AS wide FROM calls")[0]["wide"]


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"XFERTRACE_CUPTI": "/no/such/libcupti.so"}, "XFERTRACE_CUPTI could not be loaded"),
        ({"XFERTRACE_CUPTI": "libm.so.6"}, "libm.so.6 lacks cupti"),
        ({"XFERTRACE_TIMING": "host"}, "XFERTRACE_TIMING is host"),
        ({"STAND_IN_CUPTI_VERSION": 140000}, "has version 140000"),
        ({"STAND_IN_NO_PRIVILEGES": 1}, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"),
        ({"STAND_IN_NO_TIMES": 1}, "the device had reported none"),
    ],
)
def test_without_device_times_the_rest_remains_and_the_report_says_why(tmp_path, env, reason):
    recording = record_on_stand_in(tmp_path, "driver_forms", env=env)
    assert_copies_are(recording, expected_copies(recording.stdout))
    report = recording.report()
    assert report["complete"]
    assert warns(report, reason)
    assert {(row["wait_ns"], row["device_ns"]) for row in report["arrays"]} == {(None, None)}
    blocking, asynchronous = (recording.copies()[size] for size in (1000, 1001))
    assert (blocking["time_basis"], blocking["time_ns"]) == ("host_only", blocking["host_ns"])
    assert asynchronous["time_basis"] == "estimated"


NOTIFIED = {
    16: [
        "alloc  CUDA data  devaddr=0x700000000000 bytes=8192 {place} memory=device",
        "free   CUDA data  devaddr=0x700000000000 bytes=8192 {place} memory=device",
    ],
    2: [
        "upload CUDA data  {place} variable=host bytes=4096 segments=1 memory=pageable",
        "download CUDA data  {place} variable=host bytes=40 segments=10 memory=pageable",
    ],
    1: ["launch CUDA kernel  {place} grid=5x2 block=32 kernel=spin"],
    0: [],
}


@pytest.mark.parametrize("mask", NOTIFIED)
def test_notify_lines(tmp_path, mask):
    lines = scenario(tmp_path, "notified", XFERTRACE_NOTIFY=mask).stderr.splitlines()[:-1]
    place = "PLACE device=1 threadid=1"
    lines = [re.sub(r"file=\w+\.(cpp|h) function=\w+ line=\d+", "PLACE", line) for line in lines]
    assert [re.sub(r" t=\d+\.\d{6}$", " t", line) for line in lines] == [
        line.format(place=place) + " t" for line in NOTIFIED[mask]
    ]
