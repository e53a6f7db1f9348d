"""How long a process was at work, and how much of that time its kernels ran."""

from dataclasses import dataclass

from xfertrace.trace.database import Process

_ACTIVITY = """
    WITH spans AS (
        SELECT process, 'work' AS purpose, work_start AS start, work_finish AS finish
        FROM process_stats
    ),
    pauses AS (
        SELECT process, thread, start, finish FROM calls WHERE kind IN ('STARTUP', 'TEARDOWN')
        UNION ALL SELECT process, thread, time, time + duration FROM raw.stalls
    ),
    -- Threads pause side by side, so the one that paused longest stands for all.
    paused AS (
        SELECT process, max(pause) AS pause FROM (
            SELECT process, thread, sum(p.finish - p.start) AS pause
            FROM pauses p JOIN spans s USING (process)
            WHERE p.start >= s.start AND p.finish <= s.finish
            GROUP BY ALL
        ) GROUP BY ALL
    ),
    launched AS (
        SELECT process, sum(succeeded) AS launches FROM call_totals
        WHERE kind IN ('KERNEL', 'GRAPH') GROUP BY ALL
    )
    SELECT process, saturated(greatest(time - coalesce(pause, 0), busy, 0)) AS active_ns,
        CASE WHEN process IN (SELECT process FROM kernel_spans) THEN coalesce(busy, 0)
            WHEN coalesce(launches, 0) = 0 THEN 0 END AS gpu_busy_ns
    FROM spans LEFT JOIN paused USING (process) LEFT JOIN busy_within('spans') USING (process)
    LEFT JOIN launched USING (process)
"""


@dataclass(frozen=True)
class Activity:
    # From the first copy or launch to the end of the last, without start-up, the recorder's pauses
    # and any time that does not count.
    active_ns: int
    # None if its kernels were not timed.
    gpu_busy_ns: int | None


def activity_of(process: Process) -> Activity:
    return Activity(**process.row(_ACTIVITY))
