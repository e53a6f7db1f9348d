"""The calls that failed, and the kernels that may be to blame."""

from xfertrace.naming.frame import kernel_name
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row

# An OpenCL command that failed after its call comes after the errors that the program was given.
_FAILED = """
    SELECT c.process, c.stack, c.result, name.text AS call, error.text AS error, count(*) AS count,
        min(c.start) AS start, arg_min(c.finish, c.start) AS finish
    FROM all_calls c
    LEFT JOIN raw.strings name ON name.process = c.process AND name.id = c.function
    LEFT JOIN raw.strings error ON error.process = c.process AND error.id = c.error
    WHERE is_kept AND is_failure AND name.text IS NOT NULL
    GROUP BY ALL
    ORDER BY bool_and(c.failed_later), min(c.start)
"""

# A launch is cleared by a successful wait that covers it: for its stream, for the whole device, or
# for an event behind it. So is an OpenCL kernel that has its times.
_SUSPECTS = """
    WITH earlier AS NOT MATERIALIZED (
        FROM all_calls WHERE process = $process AND start <= $time
    ),
    waits AS (
        FROM earlier
        WHERE result = 0 AND finish <= $time AND (kind = 'WAIT' OR (blocking AND downloads))
    ),
    cleared AS (
        SELECT stream, device, max(start) AS until FROM (
            SELECT stream, device, start FROM waits WHERE NOT has_awaits OR kind = 'COPY'
            UNION ALL
            SELECT e.stream, e.device, e.start
            FROM (
                SELECT start, a.event FROM waits JOIN awaits a ON a.call = waits.id
                WHERE kind = 'WAIT' AND a.process = $process
            ) w
            ASOF JOIN (FROM earlier WHERE stream <> 0) e ON e.event = w.event AND w.start >= e.start
        ) GROUP BY ALL
    ),
    streams AS (FROM raw.streams WHERE process = $process),
    -- Joins on equality alone, as a process can have a stream for each launch.
    device_cleared AS (
        SELECT c.device, max(until) FILTER (stream = 0) AS all_until,
            max(until) FILTER (s."order" = 'LEGACY') AS blocking_until
        FROM cleared c LEFT JOIN streams s ON s.id = c.stream GROUP BY ALL
    ),
    covered AS (
        SELECT k.id FROM earlier k
        JOIN device_cleared d ON d.device = k.device
        LEFT JOIN cleared c ON c.device = k.device AND c.stream = k.stream
        LEFT JOIN streams s ON s.id = k.stream
        WHERE k.kind IN ('KERNEL', 'GRAPH') AND k.start <= greatest(
            c.until, all_until, CASE WHEN s."order" = 'BLOCKING' THEN blocking_until END)
    ),
    launches AS (
        FROM earlier WHERE kind IN ('KERNEL', 'GRAPH')
            AND (failed_later OR (result = 0 AND id NOT IN (FROM covered)))
    )
    SELECT l.kind, name.text AS kernel, bool_or(l.failed_later) AS has_failed
    FROM launches l
    LEFT JOIN device_work w ON w.process = l.process AND w.call = l.id AND w.kind = 'KERNEL'
    LEFT JOIN raw.devices d ON d.process = l.process AND d.id = l.device
    LEFT JOIN raw.strings name ON name.process = l.process
        AND name.id = coalesce(nullif(l.kernel, 0), w.kernel)
    WHERE d.api IS DISTINCT FROM 'OpenCL' OR w.finish IS NULL
    GROUP BY ALL
    ORDER BY has_failed DESC, max(l.start) DESC
"""

# CUDA's errors from 700 to 719 and its unknown one, and the codes by which OpenCL drivers tell of a
# kernel's fault: out of resources, a failed event in a wait list, an invalid queue, and NVIDIA's
# own.
_NOT_FAULTS = {701, 703, 704, 705, 708, 709, 711, 712, 713}
_FROM_KERNELS = {*range(700, 720), 999, -5, -14, -36, -9999} - _NOT_FAULTS


def failed_calls(database: Database) -> list[Row]:
    """By place and error, in the order in which they first happened."""
    return [
        row
        | {
            "call": printable(row["call"]),
            "error": printable(row["error"] or f"error {row['result']}"),
        }
        for row in database.rows(_FAILED)
    ]


def may_come_from_kernel(failed: Row) -> bool:
    return failed["result"] in _FROM_KERNELS


def suspects_at(database: Database, process: int, time: int) -> list[str]:
    """The kernels that no successful wait had cleared, the latest first."""
    rows = database.rows(_SUSPECTS, process=process, time=time)
    names = (
        "(a graph)" if row["kind"] == "GRAPH" and not row["kernel"] else kernel_name(row["kernel"])
        for row in rows
    )
    return list(dict.fromkeys(names))
