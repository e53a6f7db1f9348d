"""What a user can do on the page, on a trace whose times are exact."""

import pytest
from playwright.sync_api import expect

from support.constructed import MILLISECOND as MS

ORANGE = (230, 159, 0, 255)


@pytest.fixture
def timeline(visit, solver):
    return visit(solver)


def length(span):
    return span[1] - span[0]


def facts(timeline):
    terms, texts = (timeline.page.locator(f"#details {t}").all_inner_texts() for t in ("dt", "dd"))
    return dict(zip(terms, texts, strict=True))


def test_the_first_screen_has_the_ranking_and_the_worst_arrays_charts(timeline):
    assert timeline.ranking() == ["field", "halo", "table", "result"]
    assert "9.01 ms" in timeline.text("#array-1")
    # The worst array is that of a step, as in the opening sentences.
    assert timeline.text("#details h2 .name") == "table"
    assert timeline.text("#peaks").split("\n") == ["▲ HtoD to 25.0 GB/s", "▼ DtoH to 25.0 GB/s"]
    assert timeline.pixel(*timeline.point("stream 1", 8.5 * MS)) == ORANGE


def test_an_array_or_a_finding_lights_its_copies_and_dims_the_rest(timeline):
    def opacities():
        return [timeline.pixel(*timeline.point("stream 1", t * MS))[3] > 128 for t in (8.5, 44.5)]

    assert opacities() == [True, True]
    timeline.page.click("#array-1")
    assert opacities() == [True, False]
    timeline.page.click(".finding:has-text('strided')")
    timeline.press("0")
    assert opacities() == [False, True]
    assert timeline.text("#details h2 .name") == "halo"
    timeline.press("Escape")
    assert opacities() == [True, True]


def test_each_kind_of_event_is_where_it_happened(timeline):
    for lane, time, tip in [
        ("NVTX", 20, "set up · 35.0 ms"),
        ("stream 1", 20, "relax · 20.0 ms"),
        ("stream 1", 32, "result · DtoH · 125 MB · 5.00 ms"),
        ("thread 1", 52, "cuMemHostAlloc · 1.00 MB · 5.00 ms"),
        ("thread 1", 62, "cuCtxSynchronize · 5.00 ms"),
        ("thread 1", 70, "cuMemcpyHtoD: CUDA_ERROR_INVALID_VALUE · 1.00 µs"),
        ("GPU idle", 5, "idle for the copy of field · 9.01 ms"),
        ("GPU idle", 38, "idle for the stall of result · 4.99 ms"),
        ("GPU idle", 52, "idle for cuMemHostAlloc · 5.00 ms"),
        ("GPU idle", 80, "idle for the program's own work · 35.0 ms"),
    ]:
        timeline.page.mouse.move(*timeline.point(lane, time * MS))
        expect(timeline.page.locator("#tip")).to_have_text(tip)


def test_a_call_shows_its_wait_and_is_linked_to_its_transfer(timeline):
    waiting, moving = (timeline.point("thread 1", time * MS) for time in (28, 34.5))
    own = timeline.pixel(*timeline.point("stream 1", 34.5 * MS))
    assert timeline.stripes(*waiting) == {own, (192, 231, 220, 255)}
    assert timeline.pixel(*moving) == own
    ends = [timeline.point(lane, 21 * MS) for lane in ("thread 1", "stream 1")]
    column = [(ends[0][0], (ends[0][1] + ends[1][1]) / 2 + shift) for shift in range(-2, 3)]
    assert max(timeline.pixel(*point)[3] for point in column) < 150
    timeline.page.mouse.click(*waiting)
    timeline.state()
    assert max(timeline.pixel(*point)[3] for point in column) > 230
    shown = facts(timeline)
    assert (shown["On the host"], shown["Waiting"]) == ("23.0 ms", "18.0 ms")
    assert (shown["On the device"], shown["Host memory"]) == ("5.00 ms", "pinned")


def test_a_strided_copy_shows_its_shape(timeline):
    timeline.page.mouse.click(*timeline.point("stream 1", 42 * MS))
    assert "1,000 rows of 100 B, 400 B apart." in timeline.text("#shape")
    copied, pitch = (
        timeline.page.locator(f"#shape .{part}").first.bounding_box()["width"]
        for part in ("copied", "skipped")
    )
    assert copied / pitch == pytest.approx(0.25, abs=0.01)


def test_the_wheel_zooms_about_the_pointer_down_to_a_microsecond(timeline):
    point = timeline.point("stream 1", 26 * MS)
    timeline.page.mouse.move(*point)
    timeline.page.mouse.wheel(0, -250)
    assert timeline.span() == pytest.approx((13 * MS, 78 * MS), abs=0.2 * MS)
    timeline.page.mouse.wheel(0, -9000)
    assert length(timeline.span()) == pytest.approx(1000, abs=1)
    timeline.page.click("#whole")
    assert length(timeline.span()) > 130 * MS


def test_keys_dragging_and_the_minimap_move_the_view(timeline):
    timeline.press("w", "w", "w", "s")
    start, finish = timeline.span()
    assert finish - start == pytest.approx(130 * MS / 1.4**2)
    timeline.press("d", "d", "a")
    moved = timeline.span()[0]
    assert moved == pytest.approx(start + 0.15 * (finish - start))
    timeline.drag(timeline.point("stream 1", 60 * MS), timeline.point("stream 1", 70 * MS))
    assert timeline.span()[0] == pytest.approx(moved - 10 * MS, abs=0.2 * MS)
    timeline.page.click("#minimap", position={"x": 1, "y": 10})
    assert timeline.span()[0] <= 0 < timeline.span()[1] < 70 * MS


def test_a_selected_time_ranks_the_arrays_again(timeline):
    timeline.page.keyboard.down("Shift")
    timeline.drag(timeline.point("stream 1", 104.5 * MS), timeline.point("stream 1", 38 * MS))
    timeline.page.keyboard.up("Shift")
    assert timeline.span("selection") == pytest.approx((38 * MS, 104.5 * MS), abs=0.2 * MS)
    assert timeline.ranking() == ["halo", "table"]
    assert "5 copies · 5.00 MB" in timeline.text(".row:has-text('table')")
    timeline.press("f")
    assert length(timeline.span()) == pytest.approx(1.1 * 66.5 * MS, rel=0.01)
    timeline.page.click("#arrays >> text=Clear")
    assert len(timeline.ranking()) == 4
    top = timeline.page.locator("#timeline").bounding_box()["y"] + 5
    timeline.drag(*((timeline.point("stream 1", time * MS)[0], top) for time in (37, 45)))
    assert timeline.ranking() == ["halo"]
    timeline.drag(*((timeline.point("stream 1", time * MS)[0], top) for time in (41, 44)))
    assert "No copy starts" in timeline.text("#arrays")


def test_search_filters_and_walks_through_its_matches(timeline):
    timeline.press("/")
    timeline.page.keyboard.type("TAB")
    assert timeline.ranking() == ["table"]
    timeline.press("Enter", "Enter", "Enter", "Shift+Enter")
    assert facts(timeline)["Start"] == "101.000 ms"
    timeline.page.fill("#search", "set up")
    timeline.press("Enter")
    assert timeline.text("#details h2 .name") == "set up"
    assert "No array matches" in timeline.text("#arrays")


@pytest.mark.parametrize("target", ["#outliers button", "figure:nth-child(3) .outlier"])
def test_an_outlier_can_be_clicked(timeline, target):
    timeline.page.click(".row:has-text('table')")
    assert timeline.text("#outliers").startswith("Median 48.0 µs, p99 748 µs, worst 748 µs.")
    timeline.page.click(target)
    assert facts(timeline)["Outlier"] == "700 µs over the median"
    start, finish = timeline.span()
    assert 119 * MS < start < 120 * MS < finish < 122 * MS


def test_the_keyboard_alone_is_enough(timeline):
    timeline.page.focus("#ask")
    timeline.press("Tab", "Enter")
    assert timeline.text("#details h2 .name").endswith("CUDA_ERROR_INVALID_VALUE")
    timeline.press("0", "Tab", "Tab", "Enter", "ArrowRight")
    assert (timeline.text("#details h2 .name"), facts(timeline)["Bytes"]) == ("halo", "100,000")
    timeline.press("f", "m")
    assert timeline.ranking() == ["halo"]
    timeline.press("?")
    expect(timeline.page.locator("#help")).to_be_visible()


def test_the_url_brings_the_view_back(visit, timeline):
    timeline.page.click("#array-1")
    timeline.press("ArrowRight", "w", "m", "ArrowLeft")
    timeline.page.click("#theme")
    state = timeline.state()
    assert set(state) == {"view", "selection", "array", "event", "theme"}
    again = visit(timeline.page.url)
    assert again.state() == state
    assert (again.text("#details"), again.ranking()) == (
        timeline.text("#details"),
        timeline.ranking(),
    )
    assert again.page.get_attribute("html", "data-theme") == "dark"


def test_a_new_url_wins_over_the_page_writing_its_own_at_that_moment(timeline):
    # The second statement is what the page does a moment after any click or key.
    timeline.page.evaluate("location.hash = 'theme=dark'; history.replaceState(null, '', '#')")
    expect(timeline.page.locator("html")).to_have_attribute("data-theme", "dark")
    assert timeline.state()["theme"] == "dark"


def test_nonsense_in_the_url_is_ignored(visit, solver):
    fragment = "view=9_x&array=99&finding=0.5&event=1_2&theme=pink&selection=5_1"
    assert set(visit(f"{solver.partition('#')[0]}#{fragment}").state()) == {"view"}


@pytest.mark.parametrize(("scheme", "wait"), [("light", 125), ("dark", 160)])
def test_the_theme_follows_the_system(visit, solver, scheme, wait):
    timeline = visit(solver, color_scheme=scheme)
    assert wait in {red for red, *_ in timeline.stripes(*timeline.point("thread 1", 62 * MS))}
