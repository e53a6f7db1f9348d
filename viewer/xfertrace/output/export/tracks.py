"""Which of Perfetto's tracks a slice goes on."""

import array
import functools
import itertools

from xfertrace import native
from xfertrace.model.streams import Stream, streams_of
from xfertrace.output.export.lanes import KINDS
from xfertrace.output.export.track_events import TrackEventWriter
from xfertrace.text import printable
from xfertrace.trace.database import Database

# Above Linux's highest process id.
_FIRST_SPARE_ID = 1 << 22


class Tracks:
    """Describes each process at once, and each thread and stream when it is first used."""

    def __init__(self, database: Database, writer: TrackEventWriter) -> None:
        self._writer = writer
        self._threads = {(r["process"], r["id"]): r for r in database.rows("FROM raw.threads")}
        self._streams = list(map(streams_of, database.processes))
        self.of_lanes = array.array("q")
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

    def add_lanes(self, placed: native.Placed) -> None:
        """Gives each of its new lanes a track."""
        for lane in placed.new_lanes[: placed.new_lane_count]:
            self.of_lanes.append(self._new_track(lane))

    def _new_track(self, lane: native.NewLane) -> int:
        kind = KINDS[lane.kind]
        if kind == "stream":
            name = self._stream_name(lane.process, lane.owner)
            return self._writer.track(self._processes[lane.process], name)
        thread = self._thread_track(lane.process, lane.owner)
        if kind == "ranges":
            return self._writer.track(thread, "NVTX")
        return thread if lane.is_first else self._writer.track(thread, "overlapping calls")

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
        stream = self._streams[process].get(number) or Stream(number)
        device = f"{stream.api} device {stream.device_ordinal}, " if stream.api else ""
        return device + stream.name
