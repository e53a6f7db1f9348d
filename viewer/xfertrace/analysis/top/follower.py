"""One running process, whose copies are counted once each as its trace grows.

Times are on the process's clock, except for those called the job's, which are nanoseconds since
1970 on this host.
"""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xfertrace.analysis.rows import folded
from xfertrace.naming.arrays import Array, find_arrays
from xfertrace.naming.groups import Totals
from xfertrace.naming.python.objects import ObjectNames
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Process
from xfertrace.trace.decoding import Tail
from xfertrace.trace.filter import FileFilter
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.watching import Life

# The recorder collects device times once a second. A copy is counted only when it is this old, so
# that it has them.
LAG_NS = 2 * 10**9
# The calls of this long before a copy are read too, as it may have waited for their work.
_CONTEXT_NS = 10**9
_SHORT_PAUSE_NS = 10**9
_NEVER = 2**62

# A copy belongs to the moment when its call returned, as one that has not returned has no time yet.
# The sums are those of `Groups::add` in viewer/native/tables/groups.cpp.
TICKS = """
    CREATE TABLE ticks AS
    SELECT process, merged_group AS "group", (finish - shift) // {tick_ns} AS tick,
        count(*) AS copies, count(*) FILTER (is_inferred) AS inferred_copies,
        saturated(sum(bytes)) AS bytes, saturated(sum(coalesce(staging_ns, 0))) AS staging_ns,
        saturated(sum(time_ns::HUGEINT + coalesce(staging_ns, 0))) AS time_ns
    FROM {copies} JOIN group_merges USING ("group")
    JOIN (VALUES {spans}) spans(process, since, until, shift) USING (process)
    WHERE finish >= since AND finish < until GROUP BY ALL
"""
_PROGRESS = """
    SELECT process, last_time, has_windows, last_copy FROM process_stats
    LEFT JOIN (
        SELECT process, max(finish) AS last_copy FROM all_calls WHERE kind = 'COPY' GROUP BY ALL
    ) USING (process)
"""
_WINDOWS = f"""
    SELECT process, start, CASE WHEN is_open THEN {_NEVER} ELSE finish END AS finish
    FROM windows LEFT JOIN (
        SELECT process, max(start) AS start, max(finish) < max(start) AS is_open
        FROM raw.windows GROUP BY ALL
    ) USING (process, start)
"""
_UNUSED_TOTALS = Totals(0, 0, 0, 0, None, 0, 0, 0, None, None)


class _Counted(NamedTuple):
    """The copies of one array in one tick of the job's clock."""

    tick: int
    array: Array


class Follower:
    def __init__(self, file: TraceFile, make_stacks: Callable[[TraceFile], Stacks]) -> None:
        self.file = file
        self.has_exited = file.has_exited
        self.is_unreadable = False
        self.lost_calls = 0
        self._make_stacks = make_stacks
        self._stacks: Stacks | None = None
        self._objects: ObjectNames | None = None
        self._tail: Tail | None = None
        self._excerpt = b""
        # What is added to the job's clock to get the process's.
        self._shift = (file.start_time or 0) - file.wall_time
        self._end = file.wall_end + self._shift
        self._last_call = self._last_copy = self._last_look = 0
        self._horizon = self._since = self._until = self._counted_until = 0
        self._counted: deque[_Counted] = deque()
        self._windows = [(file.start_time or 0, _NEVER)]
        self._life = Life(file)
        # All its copies so far are counted, and its end had been noticed before they were read.
        self._is_finished = False

    @property
    def is_killed(self) -> bool:
        return self._life.is_gone and not self.has_exited

    @property
    def has_ended(self) -> bool:
        return self.has_exited or self.is_killed

    @property
    def is_recording(self) -> bool:
        """A process that opens a window at each step counts as recording between them too."""
        lately = self._last_look + self._shift - _SHORT_PAUSE_NS
        return not self.has_ended and any(finish > lately for _, finish in self._windows)

    @property
    def has_newer_copies(self) -> bool:
        return self._last_copy >= max(self._until, 1)

    @property
    def end(self) -> int:
        """On the job's clock: its exit, or else its last call."""
        return self._end - self._shift

    @property
    def span(self) -> tuple[int, int, int]:
        """The values of `since`, `until` and `shift` in `TICKS`, for the latest excerpt."""
        return self._since, self._until, self._shift

    def next_excerpt(self, since: int, until: int, now: int) -> TraceFile | None:
        """The file as it is to be read, if that has anything new. The times are the job's."""
        self._since = max(since + self._shift, self._counted_until)
        self._until = min(until + self._shift, _NEVER)
        if not self.has_exited:
            self._life.look()
        is_long_over = self.has_exited and self._end < self._since
        if is_long_over or (self.has_ended and self._is_finished):
            self._stacks = self._objects = self._tail = None
            self._excerpt = b""
            return None
        self._tail = self._tail or Tail(self.file.path)
        self._horizon = max(self._horizon, self._since - _CONTEXT_NS)
        earlier, self._excerpt = self._excerpt, self._tail.excerpt(self._horizon, now + self._shift)
        self.is_unreadable = not self._excerpt
        if self.is_unreadable or (self._excerpt == earlier and self._since > self._last_call):
            self._last_look, self._is_finished = now, self.has_ended
            return None
        # The newest calls may lack some of their records, so they are not named yet. Without a
        # size, the tables are not cached.
        narrowed = FileFilter(end=self._until)
        return dataclasses.replace(self.file, snapshot=self._excerpt, size=0, filter=narrowed)

    def _align_clock(self, last_copy: int, now: int) -> None:
        """Another host's clock may be off. But a new copy was made after the last look, give or
        take the time that it needed to reach the file, and before this one."""
        if last_copy > now + self._shift:
            self._shift = last_copy - now
        elif (
            self._last_look and self._last_copy < last_copy < self._last_look + self._shift - LAG_NS
        ):
            self._shift = last_copy - self._last_look
        self._last_copy = max(self._last_copy, last_copy)

    def _note_windows(self, process: Process) -> None:
        """An excerpt has the true windows only from its horizon on."""
        old = [(start, min(finish, self._horizon)) for start, finish in self._windows]
        new = [(max(r["start"], self._horizon), r["finish"]) for r in process.rows(_WINDOWS)]
        is_first = not self._last_look
        self._windows = [span for span in (new if is_first else old + new) if span[0] < span[1]]

    def _count(self, process: Process) -> Iterator[_Counted]:
        by_group = defaultdict(list)
        for row in process.rows("FROM ticks"):
            sums = {name: row[name] for name in row.keys() - {"group", "tick"}}
            by_group[row["group"]].append((row["tick"], _UNUSED_TOTALS._replace(**sums)))
        if not by_group:
            return
        self._stacks = self._stacks or self._make_stacks(self.file)
        if self._stacks.definitions.catch_up(process):
            self._stacks.resolve_new()
            self._objects = ObjectNames(self._stacks)
        for array in find_arrays(process, self._stacks, self._objects):
            by_tick = defaultdict(list)
            for group in array.groups:
                for tick, totals in by_group[group.id]:
                    by_tick[tick].append(dataclasses.replace(group, totals=totals, part=None))
            for tick, groups in by_tick.items():
                yield _Counted(tick, dataclasses.replace(array, groups=folded(groups)))

    def take_in(self, process: Process, now: int) -> None:
        """Counts the copies of the latest excerpt. Its database must have the table `ticks`."""
        self._counted += sorted(self._count(process), key=lambda counted: counted.tick)
        progress, exit_time = process.row(_PROGRESS), process.condition.exit_time
        if (progress["last_time"] or 0) > self._last_call:
            self._last_call = progress["last_time"]
            self._life.note_writing()
        self._counted_until = max(self._counted_until, min(self._until, self._last_call + 1))
        self._end = exit_time or self._last_call
        self.has_exited, self.lost_calls = exit_time is not None, process.condition.lost_calls
        self._is_finished = self.has_ended and self._until > self._last_call
        if progress["has_windows"]:
            self._note_windows(process)
        if progress["last_copy"]:
            self._align_clock(progress["last_copy"], now)
        self._last_look = now

    def arrays_from(self, tick: int) -> list[Array]:
        """An array comes once for each tick. Earlier ticks are forgotten."""
        while self._counted and self._counted[0].tick < tick:
            self._counted.popleft()
        return [counted.array for counted in self._counted]

    def recorded_within(self, since: int, until: int) -> int:
        """How much of that span of the job's clock it recorded. Earlier windows are forgotten."""
        span = FileFilter(start=since + self._shift, end=until + self._shift)
        self._windows = [window for window in self._windows if window[1] > since + self._shift]
        end = self._end if self.has_ended else _NEVER
        return sum(span.within(start, min(finish, end)) for start, finish in self._windows)
