"""Placing slices on lanes, by viewer/native/perfetto/lanes_api.cpp, which explains them."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from xfertrace import native
from xfertrace.output.export.track_events import address_of, integers

# The finish of a call that never returned.
NEVER = (1 << 63) - 1
# The values of the column `track`, by the numbers that the native code has for them.
KINDS = ("stream", "thread", "ranges")


class Lanes:
    def __init__(self, placer: int | None) -> None:
        self._placer = placer

    def place(self, slices: pa.RecordBatch) -> native.Placed:
        """Returns the begin and end events up to the start of the last slice. The slices must be
        sorted by start, and then longest first. The event of a copy's wait refers to an extra row,
        which the caller appends to the slices."""
        columns = (
            integers(slices["process"]),
            integers(pc.index_in(slices["track"], pa.array(KINDS))),
            integers(slices["owner"]),
            integers(slices["start"]),
            integers(slices["finish"], null=NEVER),
            integers(slices["wait_ns"], null=0),
        )
        return self._events(native.SliceTimes(*map(address_of, columns), len(slices)))

    def finish(self) -> native.Placed:
        """The ends of the slices that are still open."""
        return self._events(None)

    def _events(self, times: native.SliceTimes | None) -> native.Placed:
        placed = native.Placed()
        if not native.library().xft_lanes_place(self._placer, times, placed):
            raise MemoryError
        return placed


@contextlib.contextmanager
def open_lanes() -> Iterator[Lanes]:
    placer = native.library().xft_lanes_open()
    try:
        yield Lanes(placer)
    finally:
        native.library().xft_lanes_close(placer)
