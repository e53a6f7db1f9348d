"""The page on traces that are real, incomplete, hostile or large."""

import shutil

import pytest
from playwright.sync_api import expect

from support.browser import serving
from support.constructed import CALL, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import BIN, ROOT, STAND_IN, record
from xfertrace import open as open_trace
from xfertrace.output.units import duration


@pytest.mark.parametrize("name", ["torch", "runtime_forms", "opencl_forms"])
def test_every_copy_of_a_real_gpus_trace_opens(tmp_path, visit, page_of, name):
    shutil.copytree(ROOT / "tests/traces/format-1" / name, tmp_path, dirs_exist_ok=True)
    timeline = visit(page_of(tmp_path))
    timeline.press("0", "m")
    expect(timeline.page.locator("#arrays h2")).to_contain_text("selected")
    copies = len(open_trace(tmp_path).copies)
    sums = timeline.page.locator("#arrays h3").all_inner_texts()
    assert sum(int(text.split()[1]) for text in sums) == copies
    timeline.press(*["ArrowRight"] * copies)
    assert "Shape" in timeline.text("#shape")


def test_a_copy_shows_its_source_line_and_stack(tmp_path, visit, page_of):
    record(tmp_path, BIN / "heat_opencl")
    timeline = visit(page_of(tmp_path))
    timeline.page.click(".row:has-text('conductivity')")
    timeline.press("ArrowRight")
    assert "conductivity" in timeline.text("#source")
    frames = timeline.page.locator("#details li:visible")
    own = frames.all_inner_texts()
    assert all("(heat_opencl.cpp:" in frame for frame in own)
    assert own[-1].startswith("main ")
    timeline.page.click("#details summary:has-text('library frame')")
    assert frames.count() > 2 * len(own)


def test_an_empty_trace_says_so(tmp_path, visit, page_of):
    Machine().report(tmp_path)
    timeline = visit(page_of(tmp_path))
    timeline.press("w", "ArrowRight", "f", "m")
    assert "no copies, kernels or waits" in timeline.text("#nothing")


def test_a_crashed_trace_shows_the_call_that_never_returned(tmp_path, visit, page_of):
    machine = Machine()
    machine.kernel(name="endless")
    machine.call("WAIT", MILLISECOND, "cuCtxSynchronize")
    del machine.chunk.returns[-1]
    machine.report(tmp_path, has_exited=False)
    timeline = visit(page_of(tmp_path))
    assert "endless" in timeline.text("#post-mortem")
    timeline.page.click("#post-mortem button")
    assert timeline.text("#details h2 .name") == "cuCtxSynchronize never returned"


def test_without_device_times_they_are_unknown(tmp_path, visit, page_of):
    record(tmp_path, BIN / "heat_opencl", env={"XFERTRACE_TIMING": "host"})
    timeline = visit(page_of(tmp_path))
    assert timeline.text("#notice").startswith("Host times only")
    assert "GPU idle" not in timeline.text("#lanes")
    timeline.press("ArrowRight")
    assert timeline.text("#details dt:text('On the device') + dd") == "unknown"


def test_a_batchs_copies_have_the_shares_that_the_tables_give(tmp_path, visit, page_of):
    shutil.copytree(ROOT / "tests/traces/format-1/runtime_forms", tmp_path, dirs_exist_ok=True)
    shares = [row for row in open_trace(tmp_path).copies.to_pylist() if "Batch" in row["call"]]
    timeline = visit(f"{page_of(tmp_path)}#search=Batch")
    timeline.press("0")
    shown = []
    for _ in shares:
        timeline.press("ArrowRight")
        shown.append(timeline.text("#details dt:text('On the device') + dd"))
    assert len(shares) > 1
    assert [text.lstrip("~") for text in shown] == [duration(row["device_ns"]) for row in shares]


def test_a_copy_shows_the_step_of_its_loop_only_if_that_skips_host_memory(tmp_path, visit, page_of):
    machine = Machine()
    for name, host_step in (("column", 4000), ("dense", 100)):
        for step in range(4):
            machine.copy(name, 100, offsets=(step * host_step, step * 100))
    machine.report(tmp_path)
    timeline = visit(page_of(tmp_path))
    timeline.press("0", *["ArrowRight"] * 3)
    assert "neighbouring copies are 4.00 kB apart." in timeline.text("#shape")
    timeline.press(*["ArrowRight"] * 4)
    assert timeline.text("#details h2 .name") == "dense"
    assert timeline.text("#shape p") == "One run of 100 B."


def test_a_finding_of_outliers_lights_only_those(tmp_path, visit, page_of):
    machine = Machine()
    for step in range(60):
        if step in (0, 40):
            machine.kernel(20 * MILLISECOND if step else 1)
        machine.copy("frame", MEGABYTE, "DtoH")
        machine.copy("rare", 8 + step, pinned=step < 30)
    machine.report(tmp_path)
    timeline = visit(page_of(tmp_path))
    timeline.page.click(".finding:has-text('outliers')")
    timeline.press("0", "ArrowRight")
    assert timeline.text("#details dt:text('Outlier') + dd") == "20.0 ms over the median"
    timeline.page.click(".row:has-text('rare')")
    assert "Slowest" in timeline.text("#outliers")
    assert "mixed" in timeline.text(".row:has-text('rare')")
    timeline.page.evaluate("location.hash = 'selection=0_1000000'")
    expect(timeline.page.locator(".row:has-text('rare')")).to_contain_text("pinned")


def test_a_short_call_before_a_wait_shows_and_its_estimate_is_marked(tmp_path, visit, page_of):
    machine = Machine()
    machine.copy("field", 0, blocking=False)
    machine.work(MILLISECOND - CALL)
    machine.copy("field", 100 * MEGABYTE, blocking=False)
    machine.wait()
    machine.chunk.ClearField("device_work")
    machine.report(tmp_path)
    timeline = visit(f"{page_of(tmp_path)}#view=0_{9 * MILLISECOND}")
    x, y = timeline.point("thread 1", MILLISECOND)
    assert (230, 159, 0, 255) in {timeline.pixel(x + shift, y) for shift in (-1, 0, 1)}
    assert timeline.text("#outliers").startswith("Median ~")
    assert "~" in timeline.text("#peaks")


def test_rows_are_grouped_by_process_and_scroll(tmp_path, visit, page_of):
    for scenario in ("threads", "once", "threads"):
        record(tmp_path, BIN / "lifetimes", scenario, env=STAND_IN | {"XFERTRACE_JOB": "one"})
    timeline = visit(page_of(tmp_path))
    assert timeline.page.locator("#lanes .process").count() == 3
    timeline.press("ArrowDown", "ArrowDown", "ArrowUp")
    assert timeline.page.evaluate("document.getElementById('lanes').scrollTop") == 60


def test_names_stay_text(tmp_path, visit, page_of):
    name = "</script><img src=x onerror=document.body.remove()>$nonce"
    machine = Machine(arguments=name.encode() + b"\0")
    machine.add("ranges", name=machine.string(name), thread=1, start=machine.time, duration=9)
    machine.kernel(50 * MILLISECOND, name)
    machine.copy(name, MEGABYTE, "DtoH")
    machine.report(tmp_path)
    timeline = visit(page_of(tmp_path))
    timeline.press("ArrowRight")
    assert timeline.ranking() == [timeline.text("#details h2 .name")] == [name]
    assert name in timeline.text("#findings")
    assert timeline.page.locator("img").count() == 0


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    """A copy of 1,000 B starts every 100 µs, for 500 ms. That at 300 ms is slow."""
    machine = Machine()
    origin = machine.time
    for step in range(5000):
        machine.time = origin + step * 100 * MICROSECOND
        machine.copy(
            "ab"[step % 2], 1000, delay=150 * MICROSECOND * (step == 3000), stream=1 + step % 2
        )
    directory = tmp_path_factory.mktemp("storm")
    machine.report(directory)
    return directory


def test_a_summary_says_so_and_keeps_totals_and_outliers(visit, page_of, storm):
    url = page_of(storm, "--max-events", 200)
    timeline = visit(f"{url}#selection={101 * MILLISECOND}_{198 * MILLISECOND}")
    # The step that the page opens on has each of its events.
    assert timeline.page.locator("#notice").is_hidden()
    timeline.press("0")
    assert timeline.text("#notice").startswith("Summarised")
    start, finish = timeline.span("selection")
    assert 95 * MILLISECOND < start < 101 * MILLISECOND
    copies = sum(start <= step * 100 * MICROSECOND < finish for step in range(5000))
    assert f"{copies:,} copies · {copies / 1000:.2f} MB" in timeline.text("#arrays h3")
    timeline.page.click("#outliers button")
    assert timeline.text("#details dt:text('Start') + dd") == "300.000 ms"


def test_a_server_sends_the_detail_in_view(visit, storm):
    with serving(storm, "--max-events", 200) as (server, url):
        timeline = visit(url)
        notice = timeline.page.locator("#notice")
        timeline.press("0")
        expect(notice).to_contain_text("Zoom in")
        timeline.page.goto(f"{url}#view={200 * MILLISECOND}_{203 * MILLISECOND}")
        expect(notice).to_have_text("Every event in view is drawn.")
        timeline.press("ArrowRight", "ArrowRight", "m")
        expect(timeline.page.locator("#arrays h3")).to_contain_text("30 copies · 30.0 kB")
        timeline.page.mouse.click(*timeline.point("thread 1", 201_104_000))
        assert timeline.text("#details dt:text('Start') + dd") == "201.100 ms"

        server.terminate()
        server.wait()
        timeline.press(*"d" * 20)
        expect(notice).to_contain_text("does not answer")
        assert all("CONNECTION_REFUSED" in problem for problem in timeline.problems)
        timeline.problems.clear()


def test_staging_is_a_span_before_its_copy(tmp_path, visit, page_of):
    machine = Machine()
    start = machine.time
    machine.work(2 * MILLISECOND)
    machine.copy("table", 25 * MEGABYTE, pinned=False)
    array = {"address": 1 << 50, "segments": 10, "bytes": 25 * MEGABYTE}
    call = len(machine.chunk.calls)
    machine.add("stagings", call=call, kind="PACKED", time=start, duration=2 * MILLISECOND, **array)
    machine.report(tmp_path)
    timeline = visit(f"{page_of(tmp_path)}#view=0_{4 * MILLISECOND}")
    assert "staging (packed)" in timeline.text(".row:has-text('table')")
    timeline.page.mouse.click(*timeline.point("thread 1", MILLISECOND))
    assert "staging table" in timeline.text("#details")
    assert timeline.text("#details dt:text('Kind') + dd") == "packed"


def test_a_model_unfolds_into_its_parameters(tmp_path, visit, page_of):
    shutil.copytree(ROOT / "tests/traces/format-1.4/objects", tmp_path, dirs_exist_ok=True)
    timeline = visit(f"{page_of(tmp_path)}#search=model")
    timeline.page.click(".row:has-text('model')")
    assert set(timeline.page.locator(".parts .clipped").all_inner_texts()) == {
        "head.weight",
        "bias",
    }
