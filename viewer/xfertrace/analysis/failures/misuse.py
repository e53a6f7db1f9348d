"""What `run --check` caught: host memory that was released while a GPU API still needed it."""

from xfertrace.model.failures import Need
from xfertrace.text import printable
from xfertrace.trace.database import Process, Row

_PINNED = """
    SELECT h.process, h.stack, name.text AS call, m.kind, made.stack AS made_stack,
        max(m.bytes) AS bytes, count(*) AS count, min(h.time) AS start
    FROM raw.host_releases h
    JOIN raw.memory m ON m.process = h.process AND m.id = h.memory
    LEFT JOIN all_calls made ON made.process = m.process AND made.id = m.call
    LEFT JOIN raw.strings name ON name.process = h.process AND name.id = h.function
    GROUP BY ALL
"""

# Polling is not recorded, so only a device time proves that a copy had not ended. A process that
# died has no device times for its last copies. For those, it is enough that no wait had succeeded
# between the copy and the release.
_IN_FLIGHT = """
    WITH given_up AS (
        SELECT process, time, stack, function, address, bytes FROM raw.host_releases
        WHERE memory = 0
        UNION ALL
        SELECT c.process, c.start, c.stack, c.function, m.address, m.bytes
        FROM blocks m JOIN all_calls c ON c.process = m.process AND c.id = m.freed_by
        WHERE c.kind = 'UNPIN' AND c.process IN (SELECT process FROM raw.processes WHERE checks)
    ),
    waits AS (SELECT process, start, finish FROM all_calls
        WHERE (kind = 'WAIT' OR blocking) AND result = 0),
    flights AS (
        SELECT k.process, k.stack, k.start, k.bytes,
            CASE k.direction WHEN 'HtoD' THEN k.source ELSE k.target END AS address,
            coalesce(k.device_finish, w.finish) AS done, k.device_finish IS NOT NULL AS is_proved
        FROM copies k
        ASOF LEFT JOIN waits w ON w.process = k.process AND k.start < w.start
        WHERE k.direction IN ('HtoD', 'DtoH') AND NOT k.blocking
            AND k.process IN (SELECT process FROM given_up)
            AND (
                k.process NOT IN (SELECT process FROM raw.processes WHERE marks_pending_copies)
                OR EXISTS (
                    FROM raw.pending_copies p WHERE p.process = k.process AND p.call = k.call
                        AND p.address = CASE k.direction WHEN 'HtoD' THEN k.source ELSE k.target END
                )
            )
    )
    SELECT g.process, g.stack, name.text AS call, min(f.stack) AS made_stack, max(f.bytes) AS bytes,
        count(DISTINCT g.time) AS count, min(g.time) AS start, is_proved
    -- A join on ranges alone would try every pair. So time is cut into buckets whose width is the
    -- next power of two above a copy's duration. It meets the releases in the one or two it spans.
    FROM (
        SELECT *, unnest(range(start >> level, (until >> level) + 1)) AS bucket FROM (
            SELECT *, coalesce(done, 1::BIGINT << 62) AS until,
                least(floor(log2(greatest(until::HUGEINT - start, 1))) + 1, 63)::BIGINT AS level
            FROM flights
        )
    ) f
    JOIN (FROM given_up, range(1, 64) levels(level)) g
        ON f.process = g.process AND f.level = g.level AND f.bucket = g.time >> g.level
        AND f.address >= g.address
        AND f.address < g.address + g.bytes
        AND f.start < g.time AND coalesce(f.done > g.time, true)
    LEFT JOIN raw.strings name ON name.process = g.process AND name.id = g.function
    GROUP BY ALL
"""

_WITH_GAPS = "FROM raw.windows WHERE finish <> 0"


def misuses(process: Process) -> list[Row]:
    """Rows with the columns of a failed call, and the `need` that the API had of the memory."""
    if not process.has("FROM raw.processes WHERE checks"):
        return []

    def described(row: Row, error: str, need: Need) -> Row:
        return row | {"call": printable(row["call"] or "?"), "error": error, "need": need}

    found = []
    for row in process.rows(_PINNED):
        need = Need.REGISTERED if row["kind"] == "REGISTERED" else Need.PINNED
        found.append(described(row, f"{need.name}_MEMORY_RELEASED", need))
    # Waits between windows are not recorded, so there the lack of one shows nothing.
    may_lack_device_times = not process.condition.exit_time and not process.has(_WITH_GAPS)
    for row in process.rows(_IN_FLIGHT):
        if row["is_proved"] or may_lack_device_times:
            need = Need.IN_FLIGHT if row["is_proved"] else Need.MAYBE_IN_FLIGHT
            found.append(described(row, "RELEASED_IN_FLIGHT", need))
    return found
