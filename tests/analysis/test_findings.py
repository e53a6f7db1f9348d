"""Each kind of finding, on constructed traces. tests/gpu has them on real ones."""

import re

import pytest

from support.constructed import LATENCY, MEGABYTE, MICROSECOND, MILLISECOND, TIMING
from support.findings import arrays_of, kinds, only, saves
from support.tracing import ROOT, warns
from xfertrace.analysis.findings.dialects import dialect_of
from xfertrace.model.findings import Dialect
from xfertrace.naming.binary import Module
from xfertrace.naming.frame import Frame
from xfertrace.output.findings.wording import choose

pytestmark = pytest.mark.usefixtures("beside_twins")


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
    assert arrays_of(report, finding) == ["field"]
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
        block = machine.allocate("PINNED", 10 * MEGABYTE, 4 * MILLISECOND, stack=1)
        machine.copy("frame", 10 * MEGABYTE, host=block)
        machine.kernel()
        machine.free(block, MILLISECOND, "UNPIN", stack=2)
    assert saves(only(machine.report(tmp_path), "pinning_cost"), 45 * MILLISECOND)


def test_a_pinned_buffer_that_is_replaced_only_to_grow_is_reused_already(tmp_path, machine):
    for size in range(10, 20):
        block = machine.allocate("PINNED", size * MEGABYTE, 4 * MILLISECOND, stack=1)
        machine.copy("frame", size * MEGABYTE, host=block)
        machine.free(block, MILLISECOND, "UNPIN", stack=2)
    assert kinds(machine.report(tmp_path)) == []


def test_a_staging_buffer_that_is_larger_than_it_need_be(tmp_path, machine):
    size = 128 << 20
    block = machine.allocate("PINNED", size, 100 * MILLISECOND, stack=1)
    for _ in range(2):
        began = machine.time
        machine.work(10 * MILLISECOND)
        call = machine.copy("ring", size, host=block)
        piece = {"call": call, "kind": "BOUNCED", "time": began, "duration": 10 * MILLISECOND}
        machine.add("stagings", bytes=size, **piece)
    finding = only(machine.report(tmp_path), "pinning_cost")
    assert saves(finding, 75 * MILLISECOND)
    assert finding["fix"].startswith("Stage the data in smaller pieces")


def test_a_pool_that_gives_its_memory_back_in_each_wait(tmp_path, machine):
    for _ in range(21):
        block = machine.allocate("DEVICE", MEGABYTE, MILLISECOND, stack=1, stream=1)
        machine.kernel()
        machine.free(block, MICROSECOND, stack=2, stream=1)
        machine.call("WAIT", 2100 * MICROSECOND, stack=3, stream=1)
    finding = only(machine.report(tmp_path), "allocation")
    assert saves(finding, (20 + 21 * 2.1) * MILLISECOND)
    assert "release threshold" in finding["fix"]


def test_copies_of_which_half_are_slow_have_no_outliers(tmp_path, machine):
    for _ in range(30):
        machine.kernel(20 * MILLISECOND)
        for _ in range(2):
            machine.copy("count", 8, "DtoH")
    assert kinds(machine.report(tmp_path)) == ["waiting"]


def test_an_unused_pinned_block_is_offered_to_the_array_that_it_would_hold(tmp_path, machine):
    machine.allocate("PINNED", 64 * MEGABYTE, 30 * MILLISECOND, stack=1)
    send_pageable(machine, 20)
    assert kinds(machine.report(tmp_path)) == ["pageable"]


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
    assert saves(report["findings"][0], 990 * (LATENCY - TIMING))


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


@pytest.mark.parametrize(
    ("is_openmp", "words"), [(False, "parallel loop"), (True, "`target` region")]
)
def test_the_fix_for_a_directives_copies_is_in_its_own_terms(tmp_path, machine, is_openmp, words):
    variable = machine.string("rho")
    machine.add("directives", id=1, construct="ANNOUNCED", variable=variable, is_openmp=is_openmp)
    for _ in range(100):
        for number in range(10):
            machine.copy("rho", 100, offsets=(number * 1000,) * 2, shape={"directive": 1})
        machine.kernel()
    assert words in only(machine.report(tmp_path), "strided")["fix"]


def test_the_recorders_own_stalls_are_no_gaps(tmp_path, machine):
    for piece in range(21):
        machine.add(
            "stalls", thread=1, time=machine.time, duration=3 * MILLISECOND, reason="HASHING"
        )
        machine.work(3 * MILLISECOND)
        machine.copy("volume", 25 * MEGABYTE, offsets=(0, piece * 25 * MEGABYTE))
    assert kinds(machine.report(tmp_path)) == []


def allocate_for_each_step(machine, steps, **copy):
    for _ in range(steps):
        blocks = []
        for name in "abc":
            blocks.append(machine.allocate("DEVICE", MEGABYTE, 200 * MICROSECOND, stack=1))
            machine.copy(name, MEGABYTE, device=blocks[-1], **copy)
        machine.kernel()
        machine.wait()
        for block in blocks:
            machine.free(block, 100 * MICROSECOND, stack=2)


def test_device_memory_that_is_allocated_for_each_step(tmp_path, machine):
    allocate_for_each_step(machine, 11)
    report = machine.report(tmp_path)
    finding = only(report, "allocation")
    assert saves(finding, 30 * 300 * MICROSECOND)
    assert (finding["evidence"]["allocations"], arrays_of(report, finding)) == (30, ["a", "b", "c"])


def test_a_free_also_waits_for_the_device(tmp_path, machine):
    for _ in range(21):
        machine.work(MILLISECOND)
        block = machine.allocate("DEVICE", MEGABYTE, MICROSECOND, stack=1)
        machine.kernel(MILLISECOND)
        machine.free(block, MILLISECOND + MICROSECOND, stack=2)
    assert saves(only(machine.report(tmp_path), "allocation"), 20 * MILLISECOND)


def test_a_few_allocations_are_no_loop(tmp_path, machine):
    allocate_for_each_step(machine, 3)
    assert kinds(machine.report(tmp_path)) == []


@pytest.mark.parametrize("is_in_pieces", [False, True])
def test_small_copies_that_queue_behind_a_large_one(tmp_path, machine, is_in_pieces):
    """The kernels take as long as the large copy, and could run beside it."""
    for _ in range(10):
        machine.copy("stash", 250 * MEGABYTE, blocking=False)
        if not is_in_pieces:
            machine.busy_until[2] = machine.busy_until[1]
        machine.copy("offsets", 1000, blocking=False, stream=2)
        machine.kernel(10 * MILLISECOND, stream=2)
        machine.wait()
    report = machine.report(tmp_path)
    assert kinds(report) == ["contention"] * (not is_in_pieces)
    for finding in report["findings"]:
        assert saves(finding, 100 * MILLISECOND)
        assert arrays_of(report, finding) == ["stash", "offsets"]
        assert finding["fix"].startswith("Copy stash in pieces")


def test_separate_heap_blocks_are_no_rows_of_one_array(tmp_path, machine):
    """malloc puts blocks of 16 bytes 32 apart."""
    for index in range(1000):
        machine.copy("records", 16, pinned=False, offsets=(32 * index, 16 * index))
    report = machine.report(tmp_path)
    assert kinds(report) == ["small_copies"]
    assert report["findings"][0]["fix"].startswith("Gather them in one buffer")


def test_pinned_blocks_that_touch_are_not_one_copy(tmp_path, machine):
    device = machine.allocate("DEVICE", MEGABYTE, 0)
    blocks = [machine.allocate("PINNED", 256, 0, (1 << 44) + 256 * i) for i in range(100)]
    for _ in range(10):
        for index, block in enumerate(blocks):
            machine.copy("cells", 256, host=block, device=device, offsets=(0, 256 * index))
        machine.kernel()
    evidence = only(machine.report(tmp_path), "small_copies")["evidence"]
    assert evidence == {"adjacent": 0, "batchable": 990}


@pytest.mark.parametrize("copies", [1, 11])
def test_cold_pages_count_from_the_second_time(tmp_path, machine, copies):
    machine.copy("input", 10 * MEGABYTE, pinned=False)
    for _ in range(copies):
        machine.kernel()
        machine.copy("image", 10 * MEGABYTE, "DtoH", pinned=False, rate=2, minor_faults=2400)
    findings = [f for f in machine.report(tmp_path)["findings"] if f["kind"] == "cold_pages"]
    assert [saves(finding, 40 * MILLISECOND) for finding in findings] == [True] * (copies > 1)


def test_the_slices_of_one_array_are_each_touched_for_the_first_time(tmp_path, machine):
    for step in range(11):
        machine.kernel()
        place = (step * 10 * MEGABYTE, 0)
        machine.copy(
            "all", 10 * MEGABYTE, "DtoH", pinned=False, offsets=place, minor_faults=2400, rate=2
        )
    assert "cold_pages" not in kinds(machine.report(tmp_path))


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
            "frame",
            500_000,
            "DtoH",
            pinned=False,
            delay=late * (cause not in (None, "waiting")),
            **usage,
        )
        machine.link(1 if cause == "link" else 4, 16)
        machine.work(2 * MILLISECOND)
    finding = only(machine.report(tmp_path), "outliers")
    assert [copy["cause"] for copy in finding["evidence"]["slow_copies"]] == list(planted.values())
    assert finding["evidence"]["median_ns"] == 50 * MICROSECOND + LATENCY
    assert "1 waited behind the kernel calibrate" in finding["problem"]
    assert saves(finding, 99 * MILLISECOND)


@pytest.mark.parametrize(
    ("modules", "is_opencl", "fix"),
    [
        ([], False, "cuMemHostRegister, cuMemcpy2D"),
        (["/x/libcudart.so.13"], False, "cudaHostRegister, cudaMemcpy2D"),
        (["/x/libcudart.so.13", "/x/site-packages/torch/lib/libtorch_cuda.so"], False, "torch"),
        (["/opt/torch/lib/site-packages/cupy/_core/core.so"], False, "any"),
        (["/x/site-packages/torch/lib/libcudart.so", "/x/site-packages/cupy/a.so"], False, "any"),
        (["/opt/torch/lib/libcudart.so.13"], False, "cudaHostRegister, cudaMemcpy2D"),
        (["/opt/conda/lib/libtorch_cuda.so"], False, "torch"),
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
    # A slow copy of unknown cause is nothing that the user could fix.
    report = machine.report(tmp_path)
    assert kinds(report) == []
    assert "1 of 24 are slow" in report["remarks"][0]


@pytest.mark.parametrize("is_first_launch", [True, False])
def test_compiling_at_a_first_launch_makes_no_outlier(tmp_path, machine, is_first_launch):
    if not is_first_launch:
        machine.kernel(name="blur")
    for step in range(40):
        if step >= 20:
            machine.kernel(200 * MILLISECOND if step == 20 else MICROSECOND, "blur")
        machine.copy("frame", MEGABYTE, "DtoH")
    assert ("outliers" in kinds(machine.report(tmp_path))) != is_first_launch
