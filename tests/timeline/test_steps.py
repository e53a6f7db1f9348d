"""The page of a run that has a loop: its steps, its findings' comparisons and its minimap."""

import pytest
from playwright.sync_api import expect

from support.constructed import MEGABYTE, Machine
from support.constructed import MILLISECOND as MS

SECOND = 1000 * MS


def step(machine):
    """It takes 10 ms. The device idles for 4 of them, while the host works after reading `loss`."""
    machine.kernel(6 * MS)
    machine.copy("loss", 4, "DtoH")
    machine.work(4 * MS)


def width(timeline, selector):
    return timeline.page.locator(selector).first.bounding_box()["width"]


def test_a_loop_is_shown_step_by_step(tmp_path, visit, page_of):
    machine = Machine()
    machine.work(60 * SECOND)
    rows = {"width": 100, "height": 10_000, "depth": 1, "source_pitch": 400, "target_pitch": 100}
    machine.copy("weights", MEGABYTE, rate=0.02, shape=rows)
    for turn in range(30):
        step(machine)
        # The steps get slightly longer, so that the typical one is in the middle.
        machine.work(100 * turn if turn else 20 * MS)
    report = machine.report(tmp_path)
    timeline = visit(page_of(tmp_path))

    assert timeline.text("#opening") == report["summary"]
    typical = report["steps"]["typical"]
    opening = timeline.span()
    assert opening == pytest.approx((typical["start_ns"], typical["end_ns"]), abs=MS)
    assert timeline.text("#details h2 .name") == "loss"
    number = int(timeline.text("#step").split()[1])
    timeline.page.click("#next")
    timeline.press("n", "n", "p")
    assert timeline.text("#step") == f"Step {number + 2} of 30 · 10.0 ms"
    assert timeline.span()[0] == pytest.approx(opening[0] + 20 * MS, abs=0.1 * MS)
    timeline.page.click("#previous")
    assert timeline.text("#step").startswith(f"Step {number + 1} ")
    timeline.press(*"p" * number)
    assert timeline.text("#step") == "Step 1 of 30 · 30.0 ms, warm-up"
    timeline.page.click("#whole")
    assert timeline.text("#step") == "30 steps"
    timeline.page.click("#typical")
    assert timeline.span() == opening
    assert timeline.text("#lanes .idle .faint") == "41% of the view"

    # The loop is half a per cent of the run, and most of the minimap.
    for share, steps in ((0.15, range(2, 5)), (0.95, range(28, 31))):
        timeline.page.click("#minimap", position={"x": share * width(timeline, "#minimap"), "y": 9})
        assert int(timeline.text("#step").split()[1]) in steps
    timeline.press(*"nnn")
    expect(timeline.page.locator("#next")).to_be_disabled()

    timeline.page.click(".finding:has-text('stall')")
    assert timeline.span() == opening
    assert f"Step {number} of 30" in timeline.text("#details h2")
    assert timeline.text("#before h3") == "As it is ~10.0 ms"
    assert timeline.text("#after h3") == "With the fix, estimated ~6.00 ms"
    lengths = [width(timeline, f"#{version} .extent") for version in ("before", "after")]
    assert lengths[1] / lengths[0] == pytest.approx(0.6, abs=0.01)
    assert timeline.text("#before .box.wait") == "loss waits"
    assert timeline.page.locator("#after .box.wait").count() == 0
    saving = timeline.text(".finding:has-text('stall') .saving").removeprefix("saves ")
    assert f"(40%) of this step, and {saving} of the whole run" in timeline.text("#agreement")

    timeline.page.click(".finding:has-text('strided')")
    assert "Where it occurs" in timeline.text("#details h2")
    assert timeline.span() == pytest.approx((60 * SECOND, 60 * SECOND + 56 * MS), abs=5 * MS)
    loading = timeline.span()
    timeline.press("t")
    timeline.page.click("#details >> text=Zoom to it")
    assert timeline.span() == loading
    timeline.page.mouse.click(*timeline.point("GPU idle", 60 * SECOND + 40 * MS))
    assert timeline.text("#details h2 .name") == "idle for the copy of weights"
    timeline.page.click("#details >> text=All its copies")
    assert timeline.text("#details h2 .name") == "weights"


def test_the_time_between_windows_is_not_recorded(tmp_path, visit, page_of):
    machine = Machine()
    for _ in range(2):
        machine.work(3600 * SECOND)
        with machine.window():
            for _ in range(10):
                step(machine)
    machine.report(tmp_path)
    timeline = visit(page_of(tmp_path))
    for share, steps in ((0.3, range(1, 11)), (0.8, range(11, 21))):
        timeline.page.click("#minimap", position={"x": share * width(timeline, "#minimap"), "y": 9})
        assert int(timeline.text("#step").split()[1]) in steps
    timeline.page.evaluate(f"location.hash = 'view={4000 * SECOND}_{5000 * SECOND}'")
    expect(timeline.page.locator("#lanes .idle .faint")).to_have_text("not known here")
    for lane in ("thread 1", "stream 1"):
        assert timeline.pixel(*timeline.point(lane, 4900 * SECOND)) == (227, 230, 235, 255)
