"""Copies of data that the other side has already, on constructed traces."""

import pytest

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.findings import arrays_of, kinds, only, saves

pytestmark = pytest.mark.usefixtures("beside_twins")

SIZE = 25 * MEGABYTE
# A comparison's fields for data that was read in full, with as many changed lines.
SAME, STAMPED, ONE_ROW = ({"changed_lines_plus_one": 1 + lines} for lines in (0, 1, 100))


def compared(machine, name, earlier=0, direction="HtoD", copy=None, **fields):
    call = machine.copy(name, SIZE, direction, **copy or {})
    machine.add("comparisons", call=call, earlier=earlier, **fields)
    return call


def patterns(report):
    return [f["evidence"]["pattern"] for f in report["findings"] if f["kind"] == "redundant"]


def test_unchanged_data_is_found_wherever_it_lands(tmp_path, machine):
    call = 0
    for _ in range(11):
        fresh = {"device": machine.allocate("DEVICE", SIZE, 0)}
        call = compared(machine, "table", call, copy=fresh, **SAME if call else {})
        machine.kernel()
        machine.wait()
    finding = only(machine.report(tmp_path), "redundant")
    assert saves(finding, 10 * MILLISECOND)
    assert finding["evidence"] == {"pattern": "restored", "copies": 10, "is_sample": True}
    assert "rests on samples" in finding["problem"]


def test_copies_that_were_not_looked_at_count_as_like_the_others(tmp_path, machine):
    call = 0
    for step in range(41):
        call = compared(machine, "table", call) if step < 11 else machine.copy("table", SIZE)
        machine.kernel()
        machine.wait()
    assert saves(only(machine.report(tmp_path), "redundant"), 40 * MILLISECOND)


@pytest.mark.parametrize(
    ("confirmation", "changed_samples", "found"),
    [
        # The samples are the same, but the copies that were read in full are not.
        (STAMPED, 0, []),
        (STAMPED, 1, []),
        (ONE_ROW, 0, ["partly_changed"]),
        (ONE_ROW, 8, []),
    ],
)
def test_data_that_differs_is_never_called_unchanged(
    tmp_path, machine, confirmation, changed_samples, found
):
    call = compared(machine, "cache")
    for step in range(20):
        machine.kernel()
        machine.wait()
        fields = confirmation if step < 2 else {}
        call = compared(machine, "cache", call, changed_samples=changed_samples, **fields)
    assert patterns(machine.report(tmp_path)) == found


def test_data_that_changes_now_and_then_must_still_be_sent_then(tmp_path, machine):
    call = 0
    for step in range(40):
        call = compared(machine, "table", call if step % 10 else 0)
        machine.kernel()
        machine.wait()
    finding = only(machine.report(tmp_path), "redundant")
    assert finding["evidence"]["copies"] == 36
    assert "Other copies had new data" in finding["problem"]
    assert "only when it has changed" in finding["fix"]


def test_hashes_that_differ_show_that_samples_of_zeros_are_not_all(tmp_path, machine):
    call = 0
    for step in range(20):
        content = {"hash": 7 if step < 12 else step}
        call = compared(
            machine, "votes", call, copy=content, is_zero=True, is_read_in_full=step < 3
        )
        machine.kernel()
    assert patterns(machine.report(tmp_path)) == []


def test_a_download_that_a_kernel_sometimes_changes_is_needed(tmp_path, machine):
    for step in range(20):
        upload = compared(machine, "state")
        machine.kernel()
        compared(machine, "state", upload if step % 5 else 0, "DtoH")
    assert patterns(machine.report(tmp_path)) == []


def test_data_that_changes_throughout_draws_nothing(tmp_path, machine):
    for _ in range(11):
        compared(machine, "batch")
    report = machine.report(tmp_path)
    assert (report["findings"], report["remarks"]) == ([], [])


def test_equal_pieces_of_one_upload_are_no_repeats(tmp_path, machine):
    call = 0
    for piece in range(11):
        call = compared(machine, "volume", call, copy={"offsets": (piece * SIZE,) * 2})
    assert patterns(machine.report(tmp_path)) == []


@pytest.mark.parametrize("is_sparse", [False, True])
def test_zeros(tmp_path, machine, is_sparse):
    for step in range(10):
        is_read = step < 2
        compared(machine, "votes", is_zero=not (is_read and is_sparse), is_read_in_full=is_read)
        machine.kernel()
        machine.wait()
    report = machine.report(tmp_path)
    assert patterns(report) == ["zeros"] * (not is_sparse)
    assert all(saves(finding, 10 * MILLISECOND) for finding in report["findings"])


@pytest.mark.parametrize(("change", "pattern"), [(SAME, "round_trip"), (ONE_ROW, "partly_changed")])
def test_a_round_trip_through_fresh_buffers_saves_both_ways(tmp_path, machine, change, pattern):
    for _ in range(10):
        machine.kernel()
        download = compared(machine, "state", direction="DtoH")
        fresh = {"device": machine.allocate("DEVICE", SIZE, 0)}
        compared(machine, "state", download, copy=fresh, **change)
    report = machine.report(tmp_path)
    assert patterns(report) == [pattern]
    assert saves(report["findings"][0], 20 * MILLISECOND)
    assert {report["arrays"][i - 1]["direction"] for i in report["findings"][0]["array_ids"]} == {
        "HtoD",
        "DtoH",
    }


def test_an_input_that_is_copied_back_unchanged(tmp_path, machine):
    for _ in range(10):
        upload = compared(machine, "input")
        machine.kernel()
        compared(machine, "input", upload, "DtoH", **SAME)
    report = machine.report(tmp_path)
    assert (patterns(report), arrays_of(report, report["findings"][0])) == (["returned"], ["input"])
    assert saves(report["findings"][0], 10 * MILLISECOND)


def test_weights_that_do_not_fit_on_the_device_must_be_sent_again(tmp_path, machine):
    machine.allocate("DEVICE", 10**10 - 2 * SIZE, 0)
    calls = [0] * 8
    for step in range(32):
        calls[step % 8] = compared(machine, "weights", calls[step % 8])
        machine.kernel()
    assert patterns(machine.report(tmp_path)) == []


def test_without_evidence_a_repeat_is_only_a_note(tmp_path, machine):
    for _ in range(31):
        machine.copy("table", SIZE)
        machine.kernel()
    report = machine.report(tmp_path)
    assert report["findings"] == []
    assert "Run with --hash" in report["remarks"][0]


@pytest.mark.parametrize(
    ("hashes", "between", "pinned", "pattern", "fix"),
    [
        (None, "nothing", True, None, None),
        (None, "kernel", False, None, None),
        ("new", "nothing", True, None, None),
        ("same", "nothing", True, "unchanged", "Upload it once"),
        ("same", "kernel", True, "restored", "keep an original"),
        ("same", "fill", True, "restored", "keep an original"),
        ("same", "part", True, "restored", "keep an original"),
        ("same", "download", True, "round_trip", "Keep it on the device"),
        ("new", "kernel", False, None, None),
    ],
)
def test_what_hashes_show(tmp_path, machine, hashes, between, pinned, pattern, fix):
    for step in range(11):
        content = {None: 0, "same": 7, "new": 1 + step}[hashes]
        machine.copy("table", 25 * MEGABYTE, pinned=pinned, hash=content)
        if between in ("kernel", "download"):
            machine.kernel()
        if between == "fill":
            machine.call("FILL", MICROSECOND)
        if between == "part":
            machine.copy("table", 8, offsets=(64, 64))
        if between == "download":
            machine.copy("table", 25 * MEGABYTE, "DtoH", hash=content)
    findings = [f for f in machine.report(tmp_path)["findings"] if f["kind"] == "redundant"]
    assert [finding["evidence"]["pattern"] for finding in findings] == [pattern] * bool(pattern)
    for finding in findings:
        assert fix in finding["fix"]
        assert finding["saving_ns"] == pytest.approx(
            10 * MILLISECOND * (1 if pinned else 2.5), rel=0.02
        )


def test_no_kernel_writes_a_read_only_opencl_buffer(tmp_path):
    machine = Machine("OpenCL")
    buffer = machine.allocate("OBJECT", 25 * MEGABYTE, MICROSECOND, flags=4)
    for _ in range(11):
        machine.copy("table", 25 * MEGABYTE, device=buffer, hash=7)
        machine.kernel()
    assert only(machine.report(tmp_path), "redundant")["evidence"]["pattern"] == "unchanged"


@pytest.mark.parametrize("shape", ["layers", "pitches", "sub_buffer"])
def test_an_upload_to_another_place_or_over_a_view_is_needed(tmp_path, machine, shape):
    size = 25 * MEGABYTE
    whole = machine.allocate("OBJECT", 10 * size, 0)
    other = machine.add("memory", id=9, call=1, kind="OBJECT")
    other.parent = whole[0] if shape == "sub_buffer" else 0
    for step in range(11):
        layout = {
            "layers": {"target_origin": [0, 0, step]},
            "pitches": {"target_pitch": 5000 * (2 + step % 2)},
            "sub_buffer": {},
        }[shape]
        rows = {"width": 5000, "height": 5000, "depth": 1, "source_pitch": 5000}
        machine.copy("tile", size, device=whole, hash=7, shape=rows | layout)
        machine.copy("half", 8, device=(9, 0))
    findings = machine.report(tmp_path)["findings"]
    assert "unchanged" not in [finding["evidence"].get("pattern") for finding in findings]


@pytest.mark.parametrize(
    "gate", [("SIGNAL", "clSetUserEventStatus"), ("ORDER", "cuLaunchHostFunc")]
)
def test_a_hash_says_nothing_if_the_buffer_can_be_filled_after_the_call(tmp_path, machine, gate):
    for _ in range(11):
        machine.copy("input", 25 * MEGABYTE, blocking=False, hash=7)
        machine.call(gate[0], MICROSECOND, gate[1])
        machine.kernel()
        machine.wait()
    assert "redundant" not in kinds(machine.report(tmp_path))


def test_a_hash_says_nothing_while_a_download_may_change_the_data(tmp_path, machine):
    block = machine.allocate("PINNED", 25 * MEGABYTE, MICROSECOND)
    for _ in range(11):
        machine.copy("result", 25 * MEGABYTE, "DtoH", host=block, blocking=False)
        machine.copy("input", 25 * MEGABYTE, host=block, blocking=False, hash=7)
        machine.kernel()
        machine.wait()
    assert "redundant" not in kinds(machine.report(tmp_path))
