"""Running tests/programs/own_profiler.cpp, with any CUPTI."""

import pytest

from support.tracing import BIN, record, warns

in_any_order = pytest.mark.parametrize("order", ["subscribe", "enable"])


def profile(directory, order, *libraries, env, **options):
    return record(directory, BIN / "own_profiler", order, *libraries, env=env, **options)


def assert_handed_over(recording):
    bases = {size: copy["time_basis"] for size, copy in recording.copies().items()}
    assert bases == {1000: "measured", 1001: "host_only"}
    assert warns(recording.report(), "own profiler took over CUPTI")
