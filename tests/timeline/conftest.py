import shutil

import pytest

from support.browser import Timeline, chromium
from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import xfertrace


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if the page had an error or asked for anything else."""
    opened = []

    def open_page(url, **options):
        opened.append(Timeline(browser, url, **options))
        return opened[-1]

    yield open_page
    for timeline in opened:
        timeline.page.close()
    assert [problem for timeline in opened for problem in timeline.problems] == []


@pytest.fixture(scope="session")
def page_of():
    def write(directory, *options):
        xfertrace("view", directory, "-o", directory / "page.html", *options)
        return (directory / "page.html").as_uri()

    return write


@pytest.fixture(scope="session")
def solver(tmp_path_factory, page_of):
    """The address of a page. Each event starts at a whole number of milliseconds:

    0 field, 10 the kernel relax, 12 result (which waits until 30), 40 halo, 50 pinning, 60 a wait,
    70 a failed call, and from 100 table, 30 times, of which the one at 120 is slow.
    """
    machine = Machine()
    origin = machine.time

    def at(milliseconds):
        machine.time = origin + milliseconds * MILLISECOND

    machine.add(
        "ranges", name=machine.string("set up"), thread=1, start=origin, duration=35 * 10**6
    )
    machine.copy("field", 225 * MEGABYTE)
    at(10)
    machine.kernel(20 * MILLISECOND, "_Z5relaxPf")
    at(12)
    machine.copy("result", 125 * MEGABYTE, "DtoH")
    at(40)
    rows = {"width": 100, "height": 1000, "depth": 1, "source_pitch": 400, "target_pitch": 100}
    machine.copy("halo", 100_000, rate=0.02, shape=rows)
    at(50)
    machine.allocate("PINNED", MEGABYTE, 5 * MILLISECOND, function="cuMemHostAlloc")
    at(60)
    machine.call("WAIT", 5 * MILLISECOND, "cuCtxSynchronize")
    at(70)
    failed = {"result": 1, "error": machine.string("CUDA_ERROR_INVALID_VALUE")}
    machine.call("COPY", MICROSECOND, "cuMemcpyHtoD", returned=failed)
    for step in range(30):
        at(100 + step)
        machine.copy("table", MEGABYTE, delay=700 * MICROSECOND * (step == 20))
        machine.kernel()
    directory = tmp_path_factory.mktemp("solver")
    machine.report(directory)
    return f"{page_of(directory)}#view=0_{130 * MILLISECOND}"
