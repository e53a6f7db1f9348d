"""A running job's status, from the followers of its processes."""

import functools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from xfertrace.analysis.rows import ranked_rows
from xfertrace.analysis.top import narrowing
from xfertrace.analysis.top.follower import LAG_NS, TICKS, Follower
from xfertrace.model.top import Status
from xfertrace.naming.arrays import join_arrays
from xfertrace.naming.binary import Binary
from xfertrace.naming.definitions import Definitions
from xfertrace.naming.side_file import SideFile
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import open_batches
from xfertrace.trace.filter_options import FilterOptions
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.ownership import Ownership
from xfertrace.trace.watching import Watch

# Copies are summed by the tick, and the span that is shown begins with a whole one.
_TICKS_IN_SPAN = 20


class Monitor:
    def __init__(
        self,
        watch: Watch,
        span_ns: int,
        source_map: Mapping[str, str] | None = None,
        ownership: Ownership | None = None,
        options: FilterOptions | None = None,
    ) -> None:
        """Its figures are of the last `span_ns`."""
        self._watch, self._span_ns = watch, span_ns
        self._tick_ns = span_ns // _TICKS_IN_SPAN
        self._source_map, self._ownership = source_map or {}, ownership
        self._options = options or FilterOptions()
        self._followers: dict[Path, Follower] = {}
        self._until = 0
        # The job's clock must not jump when the host's is set.
        self._epoch = time.time_ns() - time.monotonic_ns()
        self._forget_code()

    def now(self) -> int:
        return self._epoch + time.monotonic_ns()

    def _forget_code(self) -> None:
        self._sources, self._opener = SourceFiles(self._source_map), functools.cache(Binary)

    def _make_stacks(self, file: TraceFile) -> Stacks:
        # Names from a part of the trace must not be stored, as a later report would take them over.
        side_file = SideFile(file, is_read_only=True)
        code = self._sources, self._opener, self._ownership
        return Stacks(Definitions(), side_file, file.wall_time, *code)

    def _choose_followers(self) -> list[Follower]:
        known = self._followers
        self._watch.look()
        self._watch.ended.update(path for path, own in known.items() if own.has_exited)
        files = self._watch.choose({path for path, own in known.items() if not own.has_ended})
        files = narrowing.of_ranks(files, self._options)
        # The program may have been edited or rebuilt since another job.
        if known.keys().isdisjoint(file.path for file in files):
            self._forget_code()
        self._followers = {
            file.path: known.get(file.path) or Follower(file, self._make_stacks) for file in files
        }
        return list(self._followers.values())

    def _first_tick(self, until: int) -> int:
        return -((self._span_ns - until) // self._tick_ns)

    def _read(self, followers: Sequence[Follower], since: int, until: int) -> None:
        excerpts = ((own, own.next_excerpt(since, until, self.now())) for own in followers)
        if not (new := [(own, excerpt) for own, excerpt in excerpts if excerpt]):
            return
        now = self.now()
        files = (narrowing.on_devices(excerpt, self._options) for _, excerpt in new)
        with open_batches([dict(enumerate(files))]) as database:
            copies = narrowing.copies_in_range(database, self._options)
            spans = ", ".join(str((number, *own.span)) for number, (own, _) in enumerate(new))
            database.rows(TICKS.format(tick_ns=self._tick_ns, spans=spans, copies=copies))
            for process in database.processes:
                new[process.number][0].take_in(process, now)

    def refresh(self) -> Status:
        followers = self._choose_followers()
        was_running = any(not own.has_ended for own in followers)
        if was_running:
            self._until = self.now() - LAG_NS
        since = self._first_tick(self._until or self.now() - LAG_NS) * self._tick_ns
        self._read(followers, since, self._until)
        # Nothing more will come, so the job's last seconds need not wait. They then stay shown.
        if was_running and all(own.has_ended for own in followers):
            self._until = max(self._until, *(own.end + 1 for own in followers))
            self._read(followers, since, self._until)
        return self._status(followers)

    def _status(self, followers: Sequence[Follower]) -> Status:
        tick = self._first_tick(self._until)
        own_arrays = [own.arrays_from(tick) for own in followers]
        recorded = [own.recorded_within(tick * self._tick_ns, self._until) for own in followers]
        arrays = [array for own in own_arrays for array in own]
        joined = dict.fromkeys(join_arrays(arrays, [array.keys for array in arrays]))
        files = [own.file for own in followers]
        jobs = {file.job for file in files}
        lost = (
            f"{own.file.path}: it cannot be read any more" for own in followers if own.is_unreadable
        )
        return Status(
            command=files[0].command if files else None,
            ranks=len({file.rank for file in files} - {None}),
            narrowed_to="; ".join(narrowing.limits_of(self._options)) or None,
            recording=sum(own.is_recording for own in followers),
            waiting=sum(not (own.is_recording or own.has_ended) for own in followers),
            exited=sum(own.has_exited for own in followers),
            killed=sum(own.is_killed for own in followers),
            arrays=ranked_rows(joined),
            recorded_ns=max(recorded, default=0),
            all_recorded_ns=sum(
                time for time, own in zip(recorded, own_arrays, strict=True) if own
            ),
            has_newer_copies=any(own.has_newer_copies for own in followers),
            lost_calls=sum(own.lost_calls for own in followers),
            unreadable=list(map(printable, (*self._watch.unreadable, *lost))),
            other_jobs=[job for job in self._watch.jobs if job not in jobs],
        )
