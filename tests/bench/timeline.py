"""How fast the timeline opens and moves in headless Chromium.

timeline.py file TRACE      as one offline page
timeline.py server TRACE    through the local server
"""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.browser import Timeline, chromium, serving
from support.tracing import xfertrace

ROUNDS = 3

# One key press for each frame, to and fro, for two seconds.
PAN = """async () => {
  const start = performance.now();
  let frames = 0;
  for (; performance.now() - start < 2000; frames++) {
    document.dispatchEvent(new KeyboardEvent("keydown", { key: "ad"[frames % 2] }));
    await new Promise(requestAnimationFrame);
  }
  return (1000 * frames) / (performance.now() - start);
}"""


@contextlib.contextmanager
def address(mode, trace):
    if mode == "server":
        with serving(trace) as (_, url):
            yield url
        return
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory, "page.html")
        xfertrace("view", trace, "-o", page)
        print(f"page: {page.stat().st_size / 1e6:.1f} MB")
        yield page.as_uri()


def one_round(browser, url, mode):
    start = time.monotonic()
    timeline = Timeline(browser, url)
    figures = {"seconds until drawn": time.monotonic() - start}
    timeline.press("0", "w", "w")
    figures["frames a second, half the run"] = timeline.page.evaluate(PAN)
    timeline.page.click("#array-1")
    figures["frames a second, an array lit"] = timeline.page.evaluate(PAN)
    timeline.press(*"w" * 25)
    start = time.monotonic()
    if mode == "server":
        timeline.page.wait_for_selector("text=Every event in view")
        figures["seconds until detail"] = time.monotonic() - start
    figures["frames a second, close up"] = timeline.page.evaluate(PAN)
    timeline.page.close()
    assert not timeline.problems, timeline.problems
    return figures


def main(mode, trace):
    start = time.monotonic()
    with address(mode, trace) as url:
        print(f"seconds to prepare: {time.monotonic() - start:.1f}")
        with chromium() as browser:
            rounds = [one_round(browser, url, mode) for _ in range(ROUNDS)]
    for name in rounds[0]:
        print(f"{name}: {statistics.median(figures[name] for figures in rounds):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
