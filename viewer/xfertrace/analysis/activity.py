"""When a process recorded, how long it was at work, and how much of that time its kernels ran."""

from dataclasses import dataclass

from xfertrace.analysis.samples import busy_share, edges_of_samples
from xfertrace.model.report import Windows
from xfertrace.text import printable
from xfertrace.trace.database import Process

_ACTIVITY = """
    WITH spans AS (
        SELECT process, 'work' AS purpose, work_start AS start, work_finish AS finish, idle_ns
        FROM process_stats
        UNION ALL SELECT process, 'run', start_time, coalesce(nullif(exit_time, 0), last_time), 0
        FROM process_stats LEFT JOIN (
            SELECT process, nullif(min(start_time), 0) AS start_time FROM raw.processes GROUP BY ALL
        ) USING (process)
    ),
    pauses AS (
        SELECT process, thread, start, finish FROM calls WHERE kind IN ('STARTUP', 'TEARDOWN')
        UNION ALL SELECT process, thread, time, time + duration FROM raw.stalls
    ),
    -- Threads pause side by side, so the one that paused longest stands for all.
    paused AS (
        SELECT process, purpose, max(pause) AS pause FROM (
            SELECT process, purpose, thread, sum(p.finish - p.start) AS pause
            FROM pauses p JOIN spans s USING (process)
            WHERE p.start >= s.start AND p.finish <= s.finish
            GROUP BY ALL
        ) GROUP BY ALL
    ),
    launched AS (
        SELECT process, sum(succeeded) AS launches FROM call_totals
        WHERE kind IN ('KERNEL', 'GRAPH') GROUP BY ALL
    )
    SELECT process, purpose,
        CASE WHEN start IS NOT NULL AND finish IS NOT NULL THEN coalesce(time, 0) END AS time,
        saturated(greatest(time - idle_ns - coalesce(pause, 0), busy, 0)) AS active_ns,
        CASE WHEN process IN (SELECT process FROM kernel_spans) THEN coalesce(busy, 0)
            WHEN coalesce(launches, 0) = 0 THEN 0 END AS gpu_busy_ns
    FROM spans LEFT JOIN paused USING (process, purpose)
    LEFT JOIN busy_within('spans') USING (process, purpose) LEFT JOIN launched USING (process)
"""
_WINDOWS = """
    SELECT process, count(start) AS count, min(start) AS start, max(finish) AS finish
    FROM process_stats LEFT JOIN (FROM windows WHERE finish > start) USING (process)
    WHERE has_windows GROUP BY ALL
"""


@dataclass(frozen=True)
class Activity:
    # From the first copy or launch to the end of the last, without start-up, the recorder's pauses,
    # long sleeps and any time that does not count.
    active_ns: int
    # None if its kernels were not timed, or only in samples.
    gpu_busy_ns: int | None
    # How much of the process's life counts.
    run_ns: int | None = None
    # The share of the time that its kernels ran within samples, if they were timed only there.
    sampled_busy_share: float | None = None

    @property
    def has_kernel_times(self) -> bool:
        return self.gpu_busy_ns is not None or self.sampled_busy_share is not None

    @property
    def likely_busy_ns(self) -> int:
        """`gpu_busy_ns`, or an estimate of it. It is 0 if there is nothing to go by."""
        return self.gpu_busy_ns or round((self.sampled_busy_share or 0) * self.active_ns)


def activity_of(process: Process) -> Activity:
    spans = {row["purpose"]: row for row in process.rows(_ACTIVITY)}
    # Whoever names a range asks about all of its time, also before its first call.
    has_range = process.file.filter.ranges is not None and spans["run"]["time"] is not None
    active = spans["run" if has_range else "work"]
    active_ns, busy_ns, run_ns = active["active_ns"], active["gpu_busy_ns"], spans["run"]["time"]
    share = busy_share(process) if edges_of_samples(process) else None
    return Activity(active_ns, busy_ns if share is None else None, run_ns, share)


def windows_of(process: Process) -> Windows | None:
    """Its times are on the process's own clock. It is None if the process recorded throughout."""
    for row in process.rows(_WINDOWS):
        texts = (own["window_settings"] for own in process.rows("FROM raw.processes"))
        settings = printable(next(texts, b"")) or None
        return Windows(row["count"], row["start"], row["finish"], settings)
    return None
