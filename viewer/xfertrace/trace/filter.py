"""The devices, the times and the NVTX range of one trace file to which a command is limited."""

from dataclasses import dataclass

_BEYOND = 2**63 - 1


@dataclass(frozen=True)
class FileFilter:
    """A call counts if it starts in [start, end) and within the range, and is on one of the
    devices. None is no limit. viewer/native/tables/counted_time.h applies it."""

    # Ids of the file's `raw.devices`.
    devices: frozenset[int] | None = None
    # On the process's own clock.
    start: int | None = None
    end: int | None = None
    # The string ids of the range's name.
    ranges: frozenset[int] | None = None

    def __bool__(self) -> bool:
        return self != FileFilter()

    @property
    def window(self) -> tuple[int, int]:
        """The start and the end. A missing limit is given as the most extreme 64-bit time."""
        start = -_BEYOND if self.start is None else self.start
        end = _BEYOND if self.end is None else self.end
        return max(-_BEYOND, min(start, _BEYOND)), max(-_BEYOND, min(end, _BEYOND))

    def within(self, start: int, end: int) -> int:
        """How much of a span lies in the window."""
        start = start if self.start is None else max(start, self.start)
        end = end if self.end is None else min(end, self.end)
        return max(end - start, 0)
