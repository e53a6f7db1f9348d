"""Which of Perfetto's tracks a slice goes on."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from xfertrace.export.track_events import TrackEventWriter
from xfertrace.text import printable
from xfertrace.trace.database import Database

# The finish of a call that never returned. Its slice is left open, which Perfetto shows as such.
NEVER = 1 << 63
# Above Linux's highest process id.
_FIRST_SPARE_ID = 1 << 22
_STREAMS = """
    SELECT s.process, s.id, s."order", d.api, d.ordinal FROM raw.streams s
    LEFT JOIN shown.devices d ON d.process = s.process AND d.id = s.device
"""


@dataclass
class _Lane:
    track: int
    # Of the open slices, outermost first.
    finishes: list[int] = field(default_factory=list)


class Lanes:
    """Perfetto pairs an end with the latest begin of its track, so slices that overlap without
    nesting need a track each. It draws siblings of one name as one row."""

    def __init__(
        self, writer: TrackEventWriter, first: int, another: Callable[[], int], nests: bool
    ) -> None:
        self._writer, self._another, self._nests = writer, another, nests
        self._lanes = [_Lane(first)]

    def place(self, start: int, finish: int) -> int:
        """The track to begin the slice on. Slices must come by start, the longest first."""
        for lane in self._lanes:
            self._end_until(lane, start)
            if not lane.finishes or (self._nests and finish <= lane.finishes[-1]):
                break
        else:
            lane = _Lane(self._another())
            self._lanes.append(lane)
        lane.finishes.append(finish)
        return lane.track

    def close(self) -> None:
        for lane in self._lanes:
            self._end_until(lane, NEVER - 1)

    def _end_until(self, lane: _Lane, time: int) -> None:
        while lane.finishes and lane.finishes[-1] <= time:
            self._writer.end(lane.track, lane.finishes.pop())


class Tracks:
    """Describes each process at once, and each thread and stream when it is first used."""

    def __init__(self, database: Database, writer: TrackEventWriter) -> None:
        self._writer = writer
        self._threads = {(r["process"], r["id"]): r for r in database.rows("FROM raw.threads")}
        self._streams = {(r["process"], r["id"]): r for r in database.rows(_STREAMS)}
        self._lanes: dict[tuple[int, str, int], Lanes] = {}
        self._taken: set[tuple[str, int]] = set()
        self._spare_ids = itertools.count(_FIRST_SPARE_ID)
        self._thread_track = functools.cache(self._describe_thread)
        self._pids, self._processes = [], []
        has_hosts = len({process.file.host for process in database.processes}) > 1
        for file in (process.file for process in database.processes):
            name = file.command or "unknown command"
            name += f" on {file.host}" if has_hosts else ""
            name += "" if file.rank is None else f" (rank {file.rank})"
            self._pids.append(self._unique("pid", file.pid))
            self._processes.append(writer.process(self._pids[-1], name))

    def lanes(self, process: int, kind: str, owner: int) -> Lanes:
        key = (process, kind, owner)
        if key not in self._lanes:
            if kind == "stream":
                parent, name = self._processes[process], self._stream_name(process, owner)
            else:
                parent = self._thread_track(process, owner)
                name = "NVTX" if kind == "ranges" else "overlapping calls"
            another = functools.partial(self._writer.track, parent, name)
            first = parent if kind == "thread" else another()
            self._lanes[key] = Lanes(self._writer, first, another, nests=kind != "stream")
        return self._lanes[key]

    def close(self) -> None:
        for lanes in self._lanes.values():
            lanes.close()

    def _unique(self, kind: str, wanted: int | None) -> int:
        """Two hosts or jobs can use one id, and Perfetto would merge its owners."""
        if not wanted or (kind, wanted) in self._taken:
            return next(self._spare_ids)
        self._taken.add((kind, wanted))
        return wanted

    def _describe_thread(self, process: int, number: int) -> int:
        thread = self._threads.get((process, number), {})
        name = printable(thread.get("name") or f"thread {number}")
        tid = self._unique("tid", thread.get("system_id"))
        return self._writer.thread(self._pids[process], tid, name)

    def _stream_name(self, process: int, number: int) -> str:
        stream = self._streams.get((process, number))
        if not stream or not stream["api"]:
            return f"stream {number}"
        noun = "queue" if stream["api"] == "OpenCL" else "stream"
        default = " (default)" if stream["order"] == "LEGACY" else ""
        return f"{stream['api']} device {stream['ordinal']}, {noun} {number}{default}"
