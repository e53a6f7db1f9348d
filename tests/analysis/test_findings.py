"""Each kind of finding, on constructed traces. tests/gpu has them on real ones."""

import re

import pytest

from support.constructed import LATENCY, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import ROOT, warns, xfertrace
from xfertrace.analysis.findings.dialects import dialect_of
from xfertrace.model.findings import Dialect
from xfertrace.naming.binary import Module
from xfertrace.naming.frame import Frame
from xfertrace.output.findings.wording import choose

pytestmark = pytest.mark.usefixtures("beside_twins")


@pytest.fixture
def machine():
    return Machine()


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def only(report, kind):
    [finding] = (finding for finding in report["findings"] if finding["kind"] == kind)
    return finding


def saves(finding, nanoseconds, basis="estimated"):
    return (finding["saving_ns"], finding["saving_basis"]) == (
        pytest.approx(nanoseconds, rel=0.02),
        basis,
    )


def test_a_well_written_pipeline_has_no_findings(tmp_path, machine):
    block = machine.allocate("PINNED", 50 * MEGABYTE, 20 * MILLISECOND)
    for step in range(40):
        stream, at = 1 + step % 2, step % 2 * 25 * MEGABYTE
        machine.wait(stream)
        machine.copy(
            "frame", 25 * MEGABYTE, host=block, offsets=(at, at), blocking=False, stream=stream
        )
        machine.busy_until[stream] = max(machine.busy_until.values())
        machine.kernel(2 * MILLISECOND, stream=stream)
    machine.wait()
    report = machine.report(tmp_path)
    assert (report["findings"], report["post_mortems"], report["warnings"]) == ([], [], [])


def test_a_saving_that_does_not_matter_is_left_out(tmp_path, machine):
    for _ in range(10):
        machine.copy("field", 10 * MEGABYTE, pinned=False)
        machine.kernel(100 * MILLISECOND)
        machine.wait()
    assert kinds(machine.report(tmp_path)) == []


@pytest.mark.parametrize("blocker", ["the kernel relax", "the copy of volume"])
def test_waiting_names_what_it_waited_behind(tmp_path, machine, blocker):
    for _ in range(10):
        if "kernel" in blocker:
            machine.kernel(5 * MILLISECOND, "_Z5relaxPf")
        else:
            machine.copy("volume", 125 * MEGABYTE, blocking=False)
        machine.copy("residual", 8, "DtoH")
        machine.work(2 * MILLISECOND)
    finding = only(machine.report(tmp_path), "waiting")
    assert finding["evidence"]["behind"] == [blocker]
    assert finding["evidence"]["wait_ns"] == pytest.approx(50 * MILLISECOND, rel=0.01)
    assert saves(finding, 18 * MILLISECOND, "at_most")


def test_a_wait_with_nothing_to_do_meanwhile_points_at_the_kernel(tmp_path, machine):
    machine.kernel(50 * MILLISECOND)
    machine.copy("result", 8, "DtoH")
    finding = only(machine.report(tmp_path), "waiting")
    assert (finding["saving_ns"], finding["fix"][:18]) == (0, "Speed up that work")


def send_pageable(machine, copies, **options):
    for _ in range(copies):
        machine.copy("field", 50 * MEGABYTE, pinned=False, **options)
        machine.link(4, 16)
        machine.kernel()


def test_pinning_pays_by_the_runs_own_pinned_rate_and_registration(tmp_path, machine):
    block = machine.allocate("REGISTERED", 100 * MEGABYTE, 6 * MILLISECOND)
    for _ in range(3):
        machine.copy("other", 100 * MEGABYTE, host=block)
        machine.kernel()
    machine.free(block, 2 * MILLISECOND, "UNPIN")
    send_pageable(machine, 20)
    report = machine.report(tmp_path)
    finding = only(report, "pageable")
    assert saves(finding, 20 * (5 - 2) * MILLISECOND - 4 * MILLISECOND)
    assert [report["arrays"][i - 1]["name"] for i in finding["array_ids"]] == ["field"]
    assert "cudaHostRegister" in finding["fix"]


def test_without_a_pinned_copy_the_link_gives_the_rate(tmp_path, machine):
    send_pageable(machine, 20, blocking=False)
    finding = only(machine.report(tmp_path), "pageable")
    assert saves(finding, 20 * (5 * MILLISECOND - 50 * MEGABYTE / 27.4) - 10 * MILLISECOND)
    assert "20 asynchronous calls held the thread" in finding["message"]


def test_pinning_for_one_copy_is_said_not_to_pay(tmp_path, machine):
    send_pageable(machine, 1)
    report = machine.report(tmp_path)
    assert kinds(report) == []
    assert "Pinning field would not pay" in report["remarks"][0]


def test_copies_that_hide_behind_kernels_save_nothing(tmp_path, machine):
    machine.kernel(110 * MILLISECOND, stream=2)
    send_pageable(machine, 20)
    machine.wait()
    assert kinds(machine.report(tmp_path)) == []


def test_pinning_again_and_again(tmp_path, machine):
    for _ in range(10):
        block = machine.allocate("PINNED", 10 * MEGABYTE, 4 * MILLISECOND)
        machine.copy("frame", 10 * MEGABYTE, host=block)
        machine.kernel()
        machine.free(block, MILLISECOND, "UNPIN")
    assert saves(only(machine.report(tmp_path), "pinning_cost"), 45 * MILLISECOND)


def test_pinning_that_one_copy_does_not_repay(tmp_path, machine):
    machine.copy("other", 10 * MEGABYTE, pinned=False)
    block = machine.allocate("REGISTERED", 100 * MEGABYTE, 20 * MILLISECOND)
    machine.copy("once", 100 * MEGABYTE, host=block)
    assert saves(only(machine.report(tmp_path), "pinning_cost"), (20 - 10 + 4) * MILLISECOND)


@pytest.mark.parametrize("is_zero_copy", [False, True])
def test_a_pinned_block_that_no_copy_used(tmp_path, machine, is_zero_copy):
    _, address = machine.allocate("PINNED", 100 * MEGABYTE, 30 * MILLISECOND)
    if is_zero_copy:
        machine.call("EXPOSE", MICROSECOND, address=address + 64)
    machine.kernel()
    report = machine.report(tmp_path)
    assert kinds(report) == ["pinning_cost"] * (not is_zero_copy)
    assert warns(report, "zero-copy traffic is not measured") == is_zero_copy


@pytest.mark.parametrize(
    ("offset", "kind", "evidence"),
    [
        (lambda i: (256 * i, 256 * i), "small_copies", {"adjacent": 990, "batchable": 0}),
        (lambda i: (i * i * 512, i * 256), "small_copies", {"adjacent": 0, "batchable": 990}),
        (lambda i: (4096 * i, 256 * i), "strided", {"row_bytes": 256, "pitch": 4096}),
    ],
)
def test_runs_of_small_copies(tmp_path, machine, offset, kind, evidence):
    for _ in range(10):
        for index in range(100):
            machine.copy("cells", 256, offsets=offset(index))
        machine.kernel()
    report = machine.report(tmp_path)
    assert kinds(report) == [kind]
    assert report["findings"][0]["evidence"] == evidence
    assert saves(report["findings"][0], 990 * LATENCY)


@pytest.mark.parametrize(("pitch", "fix"), [(512, "contiguous buffer"), (8, "plain 1D copy")])
def test_narrow_rows(tmp_path, machine, pitch, fix):
    machine.copy("whole", 10 * MEGABYTE)
    shape = {"width": 8, "height": 250_000, "depth": 1, "source_pitch": pitch, "target_pitch": 8}
    for _ in range(10):
        machine.copy("column", 2 * MEGABYTE, shape=shape, rate=2)
        machine.kernel()
    finding = only(machine.report(tmp_path), "strided")
    assert saves(finding, 10 * (1000 - 80) * MICROSECOND)
    assert fix in finding["fix"]


def test_narrow_rows_are_told_by_a_shape_that_occurs(tmp_path, machine):
    # The commonest width, count of rows and pitch are each another shape's.
    for width, rows, pitch, count in (
        (8, 100, 16, 30),
        (8, 200, 32, 30),
        (64, 200, 128, 40),
        (32, 300, 32, 30),
    ):
        shape = {"width": width, "height": rows, "depth": 1, "source_pitch": pitch}
        for _ in range(count):
            machine.copy("halo", width * rows, shape=shape | {"target_pitch": width}, rate=0.05)
    assert "200 of 64 B, 128 B apart" in only(machine.report(tmp_path), "strided")["problem"]


def test_gaps_while_a_staging_buffer_is_refilled(tmp_path, machine):
    for piece in range(21):
        machine.work(3 * MILLISECOND)
        machine.copy("volume", 25 * MEGABYTE, offsets=(0, piece * 25 * MEGABYTE))
    finding = only(machine.report(tmp_path), "gaps")
    assert saves(finding, 20 * MILLISECOND)
    assert finding["evidence"]["staged"] == 20


def test_host_work_is_no_gap_while_the_link_is_busy(tmp_path, machine):
    for piece in range(100):
        stream = 1 + piece % 2
        machine.wait(stream)
        machine.work(200 * MICROSECOND)
        machine.busy_until[stream] = max(machine.busy_until.values(), default=0)
        place = (0, piece * 8 * MEGABYTE)
        machine.copy("in", 8 * MEGABYTE, offsets=place, blocking=False, stream=stream)
    machine.wait()
    assert kinds(machine.report(tmp_path)) == []


def test_a_runtimes_own_work_between_copies_is_no_gap(tmp_path, machine):
    for _ in range(500):
        for name in "abcde":
            machine.copy(name, 1 << 16)
            machine.work(LATENCY)
        machine.kernel()
    assert "gaps" not in {finding["kind"] for finding in machine.report(tmp_path)["findings"]}


def test_evenly_spaced_arrays_are_no_strided_loop(tmp_path, machine):
    host, device = (0, 1 << 40), machine.allocate("DEVICE", MEGABYTE, 0)
    for _ in range(500):
        for index, name in enumerate("abcde"):
            machine.copy(name, 1000, host=host, device=device, offsets=(index * 2000,) * 2)
        machine.kernel()
    kinds = {finding["kind"] for finding in machine.report(tmp_path)["findings"]}
    assert "small_copies" in kinds
    assert "strided" not in kinds


def test_the_fix_for_a_directives_copies_is_in_openaccs_terms(tmp_path, machine):
    machine.add("directives", id=1, construct="ANNOUNCED", variable=machine.string("rho"))
    for _ in range(100):
        for number in range(10):
            machine.copy("rho", 100, offsets=(number * 1000,) * 2, shape={"directive": 1})
        machine.kernel()
    assert "parallel loop" in only(machine.report(tmp_path), "strided")["fix"]


def test_the_recorders_own_stalls_are_no_gaps(tmp_path, machine):
    for piece in range(21):
        machine.add(
            "stalls", thread=1, time=machine.time, duration=3 * MILLISECOND, reason="HASHING"
        )
        machine.work(3 * MILLISECOND)
        machine.copy("volume", 25 * MEGABYTE, offsets=(0, piece * 25 * MEGABYTE))
    assert kinds(machine.report(tmp_path)) == []


def test_gaps_while_device_memory_is_allocated(tmp_path, machine):
    for _ in range(11):
        blocks = []
        for name in "abc":
            blocks.append(machine.allocate("DEVICE", MEGABYTE, 200 * MICROSECOND))
            machine.copy(name, MEGABYTE, device=blocks[-1])
        machine.kernel()
        for block in blocks:
            machine.free(block, 100 * MICROSECOND)
    assert saves(only(machine.report(tmp_path), "gaps"), 30 * 300 * MICROSECOND)


@pytest.mark.parametrize(
    ("hashes", "between", "pinned", "pattern", "fix"),
    [
        (None, "nothing", True, "unread", "Send it once"),
        (None, "kernel", False, "repeated", "--hash"),
        (None, "kernel", True, None, None),
        ("same", "nothing", True, "unchanged", "Upload it once"),
        ("same", "kernel", True, "restored", "Keep an original"),
        ("same", "fill", True, "restored", "Keep an original"),
        ("same", "part", True, "restored", "Keep an original"),
        ("same", "download", True, "round_trip", "Drop the upload"),
        ("new", "kernel", False, None, None),
    ],
)
def test_what_is_sent_again(tmp_path, machine, hashes, between, pinned, pattern, fix):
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
    advice = [finding["fix"] for finding in machine.report(tmp_path)["findings"]]
    assert not any("it once" in fix for fix in advice)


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


@pytest.mark.parametrize("copies", [1, 11])
def test_cold_pages_count_from_the_second_time(tmp_path, machine, copies):
    machine.copy("input", 10 * MEGABYTE, pinned=False)
    for _ in range(copies):
        machine.kernel()
        machine.copy("image", 10 * MEGABYTE, "DtoH", pinned=False, rate=2, minor_faults=2400)
    findings = [f for f in machine.report(tmp_path)["findings"] if f["kind"] == "cold_pages"]
    assert [saves(finding, 40 * MILLISECOND) for finding in findings] == [True] * (copies > 1)


def test_cold_pages_of_a_file(tmp_path, machine):
    machine.copy("weights", 100 * MEGABYTE, pinned=False, rate=1, major_faults=800)
    assert "800 of them from disk" in only(machine.report(tmp_path), "cold_pages")["problem"]


@pytest.mark.parametrize("is_fed_back", [False, True])
def test_copies_and_kernels_that_take_turns(tmp_path, machine, is_fed_back):
    for _ in range(20):
        machine.copy("batch", 25 * MEGABYTE, blocking=False)
        machine.kernel(3 * MILLISECOND)
        machine.copy("batch" if is_fed_back else "result", 25 * MEGABYTE, "DtoH", blocking=False)
        machine.wait()
    findings = [f for f in machine.report(tmp_path)["findings"] if f["kind"] == "no_overlap"]
    assert [saves(finding, 38 * MILLISECOND) for finding in findings] == [True] * (not is_fed_back)


@pytest.mark.parametrize("is_under_load", [True, False])
def test_a_narrow_link_counts_only_under_load(tmp_path, machine, is_under_load):
    for _ in range(5):
        machine.copy("field", 68_500_000, rate=6.85)
        machine.work(0 if is_under_load else 5 * MILLISECOND)
        machine.link(4, 4)
        machine.kernel()
    report = machine.report(tmp_path)
    assert kinds(report) == ["slow_link"] * is_under_load
    if is_under_load:
        assert saves(report["findings"][0], 5 * 7.5 * MILLISECOND)
        assert "PCIe 4 x4" in report["findings"][0]["problem"]


@pytest.mark.parametrize(("rate", "states"), [(25, [(1, 16), (4, 16)]), (300, [(4, 1), (4, 1)])])
def test_a_link_that_wakes_up_or_is_not_the_one_in_use_is_not_slow(tmp_path, machine, rate, states):
    for state in states * 2:
        machine.copy("field", 1000 * MEGABYTE, rate=rate)
        machine.link(*state)
        machine.kernel()
    assert kinds(machine.report(tmp_path)) == []


def test_pages_on_a_far_node(tmp_path, machine):
    for _ in range(5):
        machine.copy("near", 25 * MEGABYTE, host_node_plus_one=2)
        machine.link(4, 16, node=1)
        machine.copy("far", 25 * MEGABYTE, rate=12.5, host_node_plus_one=1)
        machine.kernel()
    finding = only(machine.report(tmp_path), "slow_link")
    assert saves(finding, 5 * MILLISECOND)
    assert "--membind=1" in finding["fix"]


def test_each_slow_copy_gets_its_own_cause(tmp_path, machine):
    planted = {
        10: "waiting",
        20: "faults",
        30: "descheduled",
        40: "competing",
        50: "link",
        60: "unknown",
    }
    for step in range(200):
        cause, late = planted.get(step), (20 - step // 10) * MILLISECOND
        machine.kernel(late if cause == "waiting" else MICROSECOND, "calibrate")
        if cause == "competing":
            machine.copy("backup", 25 * late, "DtoH", blocking=False, stream=2, thread=2)
        usage = {
            "faults": {"minor_faults": 300},
            "descheduled": {"involuntary_switches": 1, "off_processor": late},
        }.get(cause, {})
        machine.copy(
            "frame", 1_250_000, "DtoH", delay=late * (cause not in (None, "waiting")), **usage
        )
        machine.link(1 if cause == "link" else 4, 16)
        machine.work(2 * MILLISECOND)
    finding = only(machine.report(tmp_path), "outliers")
    assert [copy["cause"] for copy in finding["evidence"]["slow_copies"]] == list(planted.values())
    assert finding["evidence"]["median_ns"] == 50 * MICROSECOND + LATENCY
    assert "1 waited behind the kernel calibrate" in finding["problem"]
    assert saves(finding, 99 * MILLISECOND)


def test_the_report_ends_with_the_findings_by_saving(tmp_path, machine):
    send_pageable(machine, 20)
    savings = [finding["saving_ns"] for finding in machine.report(tmp_path)["findings"]]
    assert savings == sorted(savings, reverse=True)
    text = xfertrace("report", tmp_path).stdout
    assert text.index("HtoD arrays") < text.index("1. redundant") < text.index("2. pageable")
    assert text.splitlines()[-1].startswith("   Fix: Pin it once")


@pytest.mark.parametrize(
    ("modules", "is_opencl", "fix"),
    [
        ([], False, "cuMemHostRegister, cuMemcpy2D"),
        (["/x/libcudart.so.13"], False, "cudaHostRegister, cudaMemcpy2D"),
        (["/x/libcudart.so.13", "/x/site-packages/torch/lib/libtorch_cuda.so"], False, "torch"),
        (["/x/site-packages/pyopencl/_cl.so"], True, "opencl"),
        (["/usr/lib/libgomp-plugin-nvptx.so.1"], False, "any"),
    ],
)
def test_a_fix_is_in_the_terms_of_the_users_api(modules, is_opencl, fix):
    frames = [Frame(Module(path.encode(), "", False), 1) for path in modules]
    frames.append(Frame(Module(b"/home/app", "", True), 1, "main", "/home/app.cu", 1))
    fixes = {
        Dialect.CUDA: "cudaHostRegister, cudaMemcpy2D",
        Dialect.TORCH: "torch",
        Dialect.OPENCL: "opencl",
        None: "any",
    }
    assert choose(fixes, dialect_of(frames, is_opencl)) == fix


def test_every_function_that_a_fix_names_exists_in_the_driver_api():
    hooked = (ROOT / "interpose/cuda/hooks.def").read_text()
    named = {
        name
        for module in (ROOT / "viewer/xfertrace/output/findings").glob("*.py")
        for name in re.findall(r"\bcuda(?:M|Host)\w+", module.read_text())
    }
    assert len(named) > 5
    for name in named:
        assert f"HOOK({choose({Dialect.CUDA: name}, Dialect.CUDA_DRIVER)}," in hooked


def test_of_a_graphs_equal_copies_only_one_is_left_out_as_the_first(tmp_path, machine):
    block, name = machine.allocate("DEVICE", MEGABYTE, 0), machine.string("tile")
    host, number = (0, 101 << 40), len(machine.chunk.calls) + 1
    call = machine.add("calls", time=machine.time, kind="GRAPH", thread=1, device=1, stream=1)
    copy = {"direction": "HtoD", "bytes": MEGABYTE}
    sides = {"source": host[1], "target": block[1], "target_memory": block[0]}
    labels = {"source_label": name, "target_label": name}
    for node in range(1, 11):
        machine.add("copies", call, graph_node=node, host_memory="PINNED", **copy | sides | labels)
        start = machine.time + node * 41_000
        machine.on_device(number, start, 40_000 + node, 1, graph_node=node, **copy)
    machine.add("returns", call=number, duration=MICROSECOND, correlation=number)
    machine.work(MICROSECOND)
    for step in range(15):
        machine.wait()
        rate = 0.02 if step == 3 else None
        machine.copy("tile", MEGABYTE, host=host, device=block, blocking=False, rate=rate)
    machine.wait()
    assert "1 of 24 are slow" in only(machine.report(tmp_path), "outliers")["problem"]
