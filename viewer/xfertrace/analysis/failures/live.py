"""The memory and events that a process held at one moment, by the place that made them.

`moments` is a query that gives each `process` that `moment`.
"""

from collections import defaultdict

from xfertrace.analysis.rows import sites_of
from xfertrace.model.report import DeviceUse, LiveObjects
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Process, Row

_BLOCKS = """
    SELECT m.process, m.kind, m.bytes, m.device, m.parent, c.id AS call
    FROM raw.memory m JOIN moments USING (process)
    JOIN all_calls c ON c.process = m.process AND c.id = m.call
    ANTI JOIN (FROM raw.releases JOIN moments USING (process) WHERE time <= moment) r
        ON r.process = m.process AND r.memory = m.id
    WHERE c.finish <= moment AND m.kind <> 'GLOBAL'
"""

# An event starts with one reference, and its handle is used again only after it is gone. `tenths`
# lists the tenths of the run's calls in which a stack made its objects. For a long run, their
# bounds come from a sample. `spans_work` says that a kernel ran between its first and last object.
_LIVE = f"""
    WITH moments AS ({{moments}}),
    earlier AS NOT MATERIALIZED (FROM all_calls JOIN moments USING (process) WHERE start <= moment),
    deciles AS (
        SELECT process, quantile_disc(start, [.1, .2, .3, .4, .5, .6, .7, .8, .9]) AS starts
        FROM earlier
        JOIN (SELECT process, count(*) AS made FROM earlier GROUP BY ALL) USING (process)
        WHERE hash(id) % (1 + made // 100000) = 0 GROUP BY ALL
    ),
    launches AS (SELECT process, start FROM earlier WHERE kind IN ('KERNEL', 'GRAPH')),
    made AS (
        SELECT n.process, moment, event, max(start) AS start, arg_max(n.id, start) AS call
        FROM earlier n LEFT JOIN raw.devices d ON d.process = n.process AND d.id = n.device
        WHERE event IS NOT NULL AND (kind = 'EVENT' OR (d.api = 'OpenCL' AND kind <> 'SIGNAL'))
            AND n.process IN (SELECT process FROM raw.processes WHERE counts_events)
            -- An event of an earlier window may have been destroyed unseen.
            AND n.start >= (SELECT coalesce(max(w.start), 0) FROM windows w
                WHERE w.process = n.process AND w.start <= moment)
        GROUP BY ALL
    ),
    events AS (
        SELECT m.process, m.call FROM made m
        LEFT JOIN raw.event_changes e ON e.process = m.process AND e.event = m.event
            AND e.time BETWEEN m.start AND moment
        GROUP BY ALL HAVING coalesce(sum(2 * e.is_retained::INTEGER - 1), 0) >= 0
    ),
    things AS (
        SELECT process,
            CASE WHEN kind IN ('PINNED', 'REGISTERED') THEN 'pinned' ELSE 'memory' END AS kind,
            CASE WHEN parent = 0 THEN bytes ELSE 0 END AS bytes, call
        FROM ({_BLOCKS})
        UNION ALL SELECT process, 'event', NULL, call FROM events
    ),
    sites AS (
        SELECT t.process, t.kind, n.stack, count(*) AS count, sum(t.bytes) AS bytes,
            list(DISTINCT 1 + len([decile FOR decile IN starts IF decile < n.start])) AS tenths,
            min(n.start) AS first, max(n.start) AS last
        FROM things t JOIN deciles USING (process)
        JOIN earlier n ON n.process = t.process AND n.id = t.call GROUP BY ALL
    )
    SELECT s.*,
        coalesce(l.start <= s.last, s.process NOT IN (SELECT process FROM launches)) AS spans_work
    FROM sites s ASOF LEFT JOIN launches l ON s.process = l.process AND s.first < l.start
    ORDER BY first
"""

_DEVICES = f"""
    WITH moments AS ({{moments}})
    SELECT d.process, d.id, name, memory_bytes, largest_allocation,
        coalesce(sum(bytes), 0) AS live_bytes
    FROM raw.devices d LEFT JOIN ({_BLOCKS}) b ON b.process = d.process AND b.device = d.id
        AND b.kind IN ('DEVICE', 'OBJECT') AND b.parent = 0
    GROUP BY ALL ORDER BY d.id
"""


def _is_growing(rows: list[Row]) -> bool:
    """Whether the objects were made all through the run and up to its end. Objects that were all
    made before the first kernel are set-up, and no leak."""
    if not any(row["spans_work"] for row in rows):
        return False
    tenths = {tenth for row in rows for tenth in row["tenths"]}
    return sum(row["count"] for row in rows) >= 8 and len(tenths) >= 6 and max(tenths) >= 9


def live_objects(process: Process, stacks: Stacks, moments: str) -> list[LiveObjects]:
    """The places that keep making objects come first, and then those with the most bytes."""
    by_site = defaultdict(list)
    for row in process.rows(_LIVE.format(moments=moments)):
        sites = sites_of(stacks.user_path(row["stack"])[:1])
        by_site[row["kind"], tuple(sites)].append(row)
    found = [
        LiveObjects(
            kind,
            sum(row["count"] for row in rows),
            None if kind == "event" else sum(row["bytes"] for row in rows),
            _is_growing(rows),
            list(sites),
        )
        for (kind, sites), rows in by_site.items()
    ]
    return sorted(found, key=lambda live: (not live.is_growing, -(live.bytes or 0), -live.count))


def device_use(process: Process, moments: str) -> list[DeviceUse]:
    return [
        DeviceUse(
            printable(row["name"]),
            row["live_bytes"],
            row["memory_bytes"] or None,
            row["largest_allocation"] or None,
        )
        for row in process.rows(_DEVICES.format(moments=moments))
    ]
