"""The page formats numbers in the browser, and must agree with the report."""

import base64
from importlib import resources

from xfertrace.output import units

# Each unit's first value, and those on both sides of each rounding. None is an exact tie, which
# Python rounds to even and JavaScript does not.
VALUES = [0, *(n * 1000**power for n in (1, 9, 999) for power in range(6))] + [
    n * 1000**power for n in (9994, 9996, 99940, 99960, 999400, 999600) for power in range(4)
]
WHOLE = 2_000_003


def test_the_page_writes_numbers_as_the_report_does(browser):
    source = resources.files("xfertrace.output.timeline").joinpath("web/format.js").read_bytes()
    with browser.new_page() as page:
        written = page.evaluate(
            """async ([module, values, whole]) => {
                const { duration, size, rate, percent } = await import(module);
                return values.map((n) => [duration(n), size(n), rate(n, whole), percent(n, whole)]);
            }""",
            [f"data:text/javascript;base64,{base64.b64encode(source).decode()}", VALUES, WHOLE],
        )
    assert written == [
        [units.duration(n), units.size(n), f"{units.rate(n, WHOLE)} GB/s", units.percent(n, WHOLE)]
        for n in VALUES
    ]
