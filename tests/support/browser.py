"""Drives the timeline in Debian's Chromium."""

import contextlib
import re
import shutil
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1366, "height": 768}


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def serving(*arguments):
    """Yields the server's process and its address."""
    command = [sys.executable, "-m", "xfertrace", "view", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()


class Timeline:
    """An open page. `problems` gets its errors, and its requests for anything outside `url`."""

    def __init__(self, browser, url, **options):
        self.page = page = browser.new_page(viewport=LAPTOP, **options)
        self.problems = []
        own = ("data:", "blob:", url.partition("#")[0])
        page.on(
            "console", lambda m: m.type in ("error", "warning") and self.problems.append(m.text)
        )
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("request", lambda r: r.url.startswith(own) or self.problems.append(r.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")

    def state(self):
        """From the URL, which follows a change after a short pause."""
        self.page.evaluate("new Promise((done) => setTimeout(done, 130))")
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def span(self, key="view"):
        return tuple(map(int, self.state()[key].split("_")))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def point(self, lane, time):
        """In the page, the middle of a row at a time."""
        start, finish = self.span()
        canvas = self.page.locator("#timeline").bounding_box()
        row = self.page.locator(
            "#lanes > div", has_text=re.compile(f"^{lane}")
        ).first.bounding_box()
        x = canvas["x"] + canvas["width"] * (time - start) / (finish - start)
        return x, row["y"] + row["height"] / 2

    def pixel(self, x, y):
        """The canvas's red, green, blue and opacity at a point of the page."""
        return tuple(self.page.evaluate(_PIXEL, [x, y]))

    def stripes(self, x, y):
        """The colours just above a point, clear of any text that is written there."""
        return {self.pixel(x + shift, y - 11) for shift in (0, 4)}

    def drag(self, start, finish):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*finish, steps=3)
        self.page.mouse.up()

    def ranking(self):
        return self.page.locator("#arrays .name").all_inner_texts()


# Reading from a copy keeps Chromium from warning about reads of a canvas that is often drawn.
_PIXEL = """([x, y]) => {
  const canvas = document.getElementById("timeline");
  const { left, top } = canvas.getBoundingClientRect();
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
  return [...copy.getImageData(0, 0, 1, 1).data];
}"""
