"""The calls that failed, and the kernels that may be to blame."""

from collections import defaultdict

from xfertrace.naming.frame import kernel_name
from xfertrace.text import printable
from xfertrace.trace.database import Process, Row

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

# A launch is cleared by a successful wait that depends on it, directly or through other calls, as
# the table `dependencies` has them. An OpenCL kernel that has its device times is cleared too.
#
# A call that is done shows that all earlier ones of its chain are, so one time for each chain says
# what is done, and only the links from one chain to another need following. The query follows
# the waits' own links, which clears most launches. It gives the remaining launches and the links
# that could clear more, the latest first.
_OPEN_LAUNCHES_AND_LINKS = """
    WITH moments AS ({moments}),
    earlier AS NOT MATERIALIZED (
        SELECT *, coalesce(result = 0 AND finish <= moment
            AND (kind = 'WAIT' OR (blocking AND downloads)), false) AS has_waited
        FROM all_calls JOIN moments USING (process) WHERE start <= moment
    ),
    links AS MATERIALIZED (
        SELECT d.process, c.chain, c.start, c.has_waited, e.chain AS earlier_chain,
            e.start AS earlier_start
        FROM dependencies d
        JOIN earlier c ON c.process = d.process AND c.id = d.call
        JOIN earlier e ON e.process = d.process AND e.id = d.earlier_call
        WHERE d.kind <> 'thread' AND d.kind <> 'stream'
    ),
    done AS MATERIALIZED (
        SELECT process, chain, max(start) AS until FROM (
            SELECT process, chain, start FROM earlier WHERE has_waited
            UNION ALL SELECT process, earlier_chain, earlier_start FROM links WHERE has_waited
        ) GROUP BY ALL
    )
    -- A link whose call is known to be done has no `start`, and comes first.
    SELECT l.process, l.chain, CASE WHEN l.start <= own.until THEN NULL ELSE l.start END AS start,
        earlier_chain, max(earlier_start) AS earlier_start
    FROM links l
    JOIN (SELECT process, max(until) AS last FROM done GROUP BY ALL) USING (process)
    LEFT JOIN done own ON own.process = l.process AND own.chain = l.chain
    LEFT JOIN done other ON other.process = l.process AND other.chain = l.earlier_chain
    WHERE earlier_start > coalesce(other.until, -1) AND l.start <= last
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT l.process, l.chain, max(l.start) AS start, l.kind, name.text AS kernel, l.failed_later
    FROM earlier l
    LEFT JOIN done ON done.process = l.process AND done.chain = l.chain
    LEFT JOIN device_work w ON w.process = l.process AND w.call = l.id AND w.kind = 'KERNEL'
    LEFT JOIN raw.devices d ON d.process = l.process AND d.id = l.device
    LEFT JOIN raw.strings name ON name.process = l.process
        AND name.id = coalesce(nullif(l.kernel, 0), w.kernel)
    WHERE l.kind IN ('KERNEL', 'GRAPH') AND (d.api IS DISTINCT FROM 'OpenCL' OR w.finish IS NULL)
        AND (l.failed_later OR (l.result = 0 AND l.start > coalesce(done.until, -1)))
    GROUP BY ALL
    ORDER BY start DESC NULLS FIRST, earlier_start DESC NULLS LAST, kernel
"""

# CUDA's errors from 700 to 719 and its unknown one, and the codes by which OpenCL drivers tell of a
# kernel's fault: out of resources, a failed event in a wait list, an invalid queue, and NVIDIA's
# own.
_NOT_FAULTS = {701, 703, 704, 705, 708, 709, 711, 712, 713}
_FROM_KERNELS = {*range(700, 720), 999, -5, -14, -36, -9999} - _NOT_FAULTS


def failed_calls(process: Process) -> list[Row]:
    """One row for each place and error, in the order in which they first happened."""
    return [
        row
        | {
            "call": printable(row["call"]),
            "error": printable(row["error"] or f"error {row['result']}"),
        }
        for row in process.rows(_FAILED)
    ]


def may_come_from_kernel(failed: Row) -> bool:
    return failed["result"] in _FROM_KERNELS


def suspects_at(process: Process, moments: str) -> list[str]:
    """The kernels that no successful wait had cleared: those that failed, then the latest.
    `moments` is a query that gives each `process` the `moment` at which to look."""
    # For each chain, the start of its last call that is known to be done. Links lead back in time,
    # so one pass from the latest row follows every path.
    done: defaultdict[int, int] = defaultdict(lambda: -1)
    rows = []
    for row in process.rows(_OPEN_LAUNCHES_AND_LINKS.format(moments=moments)):
        is_done = row["start"] is None or row["start"] <= done[row["chain"]]
        if (chain := row["earlier_chain"]) is None:
            if row["failed_later"] or not is_done:
                rows.append(row)
        elif is_done:
            done[chain] = max(done[chain], row["earlier_start"])
    rows.sort(key=lambda row: not row["failed_later"])
    names = (
        "(a graph)" if row["kind"] == "GRAPH" and not row["kernel"] else kernel_name(row["kernel"])
        for row in rows
    )
    return list(dict.fromkeys(names))
