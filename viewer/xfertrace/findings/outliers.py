"""Equal copies whose times vary, and the cause of each slow one."""

from collections.abc import Iterator

from xfertrace.findings.run import Run, listed, total
from xfertrace.report.model import Finding
from xfertrace.report.units import duration
from xfertrace.trace.database import Row

# What the program sees of a copy is its time and its wait. A first copy sets up the driver, and is
# left out.
_SLOW = """
    CREATE TABLE spreads AS
    WITH timed AS NOT MATERIALIZED (
        SELECT process, id, call, array_id, bytes, host_memory, thread, device, start, finish,
            device_start, device_finish,
            wait_ns, faults, usage_counted, involuntary_switches, off_processor,
            time_ns + wait_ns AS span
        FROM moves WHERE time_basis <> 'estimated'
    ),
    firsts AS (
        SELECT process, array_id, bytes, arg_min(id, start) AS first FROM timed GROUP BY ALL
        HAVING count(*) > 20 AND max(span) > 100000
    ),
    later AS NOT MATERIALIZED (
        SELECT timed.* FROM timed JOIN firsts USING (process, array_id, bytes) WHERE id <> first
    ),
    alike AS (
        SELECT process, array_id, bytes, host_memory, median(span) AS median,
            median(wait_ns) AS usual_wait, median(faults) AS usual_faults,
            quantile_disc(span, 0.99) AS p99, count(*) AS copies, sum(span) AS all_spans
        FROM later GROUP BY ALL
    )
    SELECT k.*, a.* EXCLUDE (process, array_id, bytes, host_memory)
    FROM (FROM later WHERE span > 100000) k
    JOIN alike a ON a.process = k.process AND a.array_id = k.array_id AND a.bytes = k.bytes
        AND a.host_memory IS NOT DISTINCT FROM k.host_memory
    WHERE copies >= 20 AND span > 3 * median AND span > median + 100000;

    -- Cutting time into slots finds the few transfers near a slow copy without sorting them all.
    WITH slot AS (
        SELECT avg(greatest(finish, device_finish) - start)::BIGINT + 1 AS length FROM spreads
    ),
    near AS (
        SELECT unnest(generate_series(start // length - 1,
            greatest(finish, device_finish) // length)) AS slot
        FROM spreads, slot
    ),
    busy AS MATERIALIZED (
        SELECT k.process, k.call, d.uuid, k.device, k.device_start, k.device_finish
        FROM timed_requests k JOIN raw.devices d ON d.process = k.process AND d.id = k.device
        WHERE k.direction <> 'DtoD' AND k.device_start IS NOT NULL AND NOT k.moved_nothing AND (
            k.device_finish - k.device_start > (FROM slot)
            OR k.device_start // (FROM slot) IN (FROM near))
    ),
    -- With no equality in this join, DuckDB joins by range rather than pair by pair.
    met AS MATERIALIZED (
        SELECT s.process, s.id, s.call, s.device, b AS other,
            least(b.device_finish, greatest(s.finish, s.device_finish))
                - greatest(b.device_start, s.start) AS time
        FROM spreads s JOIN busy b ON b.device_start < greatest(s.finish, s.device_finish)
            AND b.device_finish > s.start
    ),
    competing AS (
        SELECT s.process, s.id, sum(time) AS time
        FROM met s JOIN raw.devices d ON d.process = s.process AND d.id = s.device
        WHERE (other.process, other.call) <> (s.process, s.call)
            AND ((other.process, other.device) = (s.process, s.device)
                OR (other.uuid = d.uuid AND octet_length(d.uuid) > 0))
        GROUP BY ALL
    ),
    slowed AS (
        SELECT DISTINCT s.process, s.id FROM spreads s
        JOIN (FROM loaded_links QUALIFY rate < max(rate) OVER (PARTITION BY process, device)) l
            ON l.process = s.process AND l.device = s.device
            AND l.time BETWEEN s.start AND greatest(s.finish, s.device_finish) + 1000000
    )
    SELECT s.*, span - median AS excess, b.* EXCLUDE (process, id),
        CASE
            WHEN wait_ns - usual_wait >= excess / 2 THEN 'waiting'
            WHEN involuntary_switches > 0 AND off_processor >= excess / 2 THEN 'descheduled'
            WHEN usage_counted AND faults > 2 * usual_faults + (bytes < (2 << 20))::INTEGER * 4
                THEN 'faults'
            WHEN competing.time >= excess / 2 THEN 'competing'
            WHEN slowed.id IS NOT NULL THEN 'link'
            ELSE 'unknown'
        END AS cause
    FROM spreads s
    LEFT JOIN blockers b USING (process, id)
    LEFT JOIN competing USING (process, id)
    LEFT JOIN slowed USING (process, id)
    -- The recorder's own stall, on any thread, can hold a lock of the driver's.
    WHERE NOT EXISTS (
        FROM raw.stalls r WHERE r.process = s.process AND r.reason = 'DEVICE_TIMING'
            AND least(r.time + r.duration, s.finish) - greatest(r.time,
                s.start) >= (s.span - s.median) / 2
    )
    ORDER BY span DESC
"""

_MOST_LISTED = 1000
_MOST_FINDINGS = 3

# How each cause is told, and its fix.
_CAUSES = {
    "waiting": ("waited behind {blockers}", "move that work to another stream or queue"),
    "descheduled": (
        "lost the processor to another thread",
        "give the thread a core of its own, or a higher priority",
    ),
    "faults": ("met page faults", "reuse a host buffer whose pages are in place, or pin it"),
    "competing": ("shared the link with another copy", "move the other copies to a quiet moment"),
    "link": ("met a slowed link", "turn off the link's power saving"),
    "unknown": ("had an unknown cause", ""),
}


def _finding(run: Run, slow: list[Row]) -> Finding:
    worst = slow[0]
    by_cause = {
        cause: own for cause in _CAUSES if (own := [row for row in slow if row["cause"] == cause])
    }
    by_cause = dict(sorted(by_cause.items(), key=lambda item: -total(item[1], "excess")))
    blockers = list(dict.fromkeys(map(run.blocker, by_cause.get("waiting", ()))))
    told = [
        f"{len(own):,}"
        f" {_CAUSES[cause][0].replace('{blockers}', listed(blockers) if blockers else '')} (up to"
        f" {duration(own[0]['span'])})"
        for cause, own in by_cause.items()
    ]
    problem = (
        f"Equal copies of {run.name(worst['array_id'])} vary: median {duration(worst['median'])}, "
        f"p99 {duration(worst['p99'])}, worst {duration(worst['span'])}. "
        f"{len(slow):,} of {worst['copies']:,} are slow: {'; '.join(told)}."
    )
    advice = "; ".join(filter(None, (_CAUSES[cause][1] for cause in by_cause)))
    fix = (
        f"{advice[0].upper()}{advice[1:]}."
        if advice
        else "Look for other users of the device or the machine."
    )
    began = run.database.processes[worst["process"]].file.start_time or 0
    return run.finding(
        "outliers",
        [row | {"saving": row["excess"]} for row in slow],
        problem,
        {None: fix},
        is_bound=2 * total(by_cause.get("unknown", ()), "excess") > total(slow, "excess"),
        median_ns=round(worst["median"]),
        p99_ns=worst["p99"],
        worst_ns=worst["span"],
        causes={cause: len(own) for cause, own in by_cause.items()},
        slow_copies=[
            {"start_ns": row["start"] - began, "time_ns": row["span"], "cause": row["cause"]}
            for row in slow[:_MOST_LISTED]
        ],
    )


def find(run: Run) -> Iterator[Finding]:
    alike: dict[object, list[Row]] = {}
    for row in run.rows(_SLOW):
        alike.setdefault(
            (row["process"], row["array_id"], row["bytes"], row["host_memory"]), []
        ).append(row)
    ranked = sorted(alike.values(), key=lambda slow: -total(slow, "excess"))
    for slow in ranked[:_MOST_FINDINGS]:
        excess = total(slow, "excess")
        # Rare stalls break a deadline even where they add little to the run.
        has_stalls = slow[0]["excess"] >= max(10_000_000, 20 * slow[0]["median"])
        if has_stalls or (run.matters(excess) and excess >= slow[0]["all_spans"] / 10):
            yield _finding(run, slow)
