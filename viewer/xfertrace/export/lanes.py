"""Spreading the slices of one thread or stream over as many of Perfetto's tracks as they need."""

import heapq
import math
from collections.abc import Callable

from xfertrace.export.track_events import TrackEventWriter

# The finish of a call that never returned. Its slice is left open, which Perfetto shows as such.
NEVER = (1 << 63) - 1


class _MaximumTree:
    """A growing list of numbers that finds the first to reach a bound in logarithmic time."""

    def __init__(self) -> None:
        # The numbers, then the maximum of each pair of them, and so on up to a single value.
        self._levels: list[list[float]] = [[]]

    def set(self, index: int, value: float) -> None:
        """An index just past the end appends."""
        for level in self._levels:
            level[index : index + 1] = [value]
            index //= 2
            value = max(level[2 * index : 2 * index + 2])
        if len(self._levels[-1]) > 1:
            self._levels.append([value])

    def first_at_least(self, bound: float) -> int | None:
        *lower, top = self._levels
        if not top or top[0] < bound:
            return None
        index = 0
        for level in reversed(lower):
            index = 2 * index + (level[2 * index] < bound)
        return index


class _ExtraLanes:
    """The lanes after the first. A program can have thousands of NVTX ranges open at once, so
    they are not tried one by one."""

    def __init__(self, writer: TrackEventWriter, another: Callable[[], int], nests: bool) -> None:
        self._writer, self._another, self._nests = writer, another, nests
        # Each lane's track, and the finishes of its open slices, outermost first.
        self._lanes: list[tuple[int, list[int]]] = []
        # For each lane, the latest finish that a new slice may have there.
        self._latest_finishes = _MaximumTree()
        # A heap with the finish and the lane of each open slice.
        self._open: list[tuple[int, int]] = []

    def place(self, start: int, finish: int) -> int:
        self.end_until(start)
        index = self._latest_finishes.first_at_least(finish)
        if index is None:
            index = len(self._lanes)
            self._lanes.append((self._another(), []))
        track, finishes = self._lanes[index]
        finishes.append(finish)
        heapq.heappush(self._open, (finish, index))
        self._latest_finishes.set(index, finish if self._nests else -math.inf)
        return track

    def end_until(self, time: int) -> None:
        while self._open and self._open[0][0] <= time:
            _, index = heapq.heappop(self._open)
            track, finishes = self._lanes[index]
            self._writer.end(track, finishes.pop())
            self._latest_finishes.set(index, finishes[-1] if finishes else math.inf)


class Lanes:
    """Perfetto pairs an end with the latest begin of its track, so slices that overlap without
    nesting need a track each. It draws siblings of one name as one row. A slice goes on the first
    lane that is free or, if slices may nest, whose open slices all contain it."""

    def __init__(
        self, writer: TrackEventWriter, first: int, another: Callable[[], int], nests: bool
    ) -> None:
        self._writer, self._first, self._another, self._nests = writer, first, another, nests
        # Of the open slices on the first lane, outermost first.
        self._finishes: list[int] = []
        self._extra: _ExtraLanes | None = None

    def place(self, start: int, finish: int) -> int:
        """The track to begin the slice on. Slices must come by start, the longest first."""
        self._end_until(start)
        finishes = self._finishes
        if not finishes or (self._nests and finish <= finishes[-1]):
            finishes.append(finish)
            return self._first
        self._extra = self._extra or _ExtraLanes(self._writer, self._another, self._nests)
        return self._extra.place(start, finish)

    def close(self) -> None:
        self._end_until(NEVER - 1)
        if self._extra:
            self._extra.end_until(NEVER - 1)

    def _end_until(self, time: int) -> None:
        finishes = self._finishes
        while finishes and finishes[-1] <= time:
            self._writer.end(self._first, finishes.pop())
