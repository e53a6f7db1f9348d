-- Where a device runs none of a process's kernels, and what it waits for. The result is the view
-- `idle_spans`. It needs `named_copies`, and the table `idle_scope` of idle.py.
--
-- A gap between kernels ends when the next kernel starts, so the gap is explained by what kept that
-- kernel: what its thread was doing before the launch, and what the kernel was queued behind after
-- it. Whatever else goes on meanwhile, such as another thread's prefetching, is not to blame.

-- The spans that lie outside a process's windows. The first and the last are open-ended.
CREATE VIEW unrecorded_spans AS
SELECT process, coalesce(lag(finish) OVER (PARTITION BY process ORDER BY start), 0) AS start,
    start AS finish
FROM windows
UNION ALL SELECT process, max(finish), 9223372036854775807 FROM windows GROUP BY ALL;

CREATE TABLE calls_in_scope AS
SELECT process, id, kind, device, thread, chain, function, c.start, c.finish, result, is_kept,
    is_joined
FROM all_calls c JOIN idle_scope s USING (process) WHERE c.start BETWEEN s.start AND s.finish;

CREATE VIEW copies_in_scope AS
SELECT k.* FROM named_copies k JOIN idle_scope s USING (process)
WHERE k.start BETWEEN s.start AND s.finish;

CREATE VIEW kernels_in_scope AS
SELECT k.* FROM kernel_spans k JOIN idle_scope s USING (process)
WHERE k.finish >= s.start AND k.start <= s.finish;

CREATE TABLE launched_kernels AS
SELECT c.process, c.device, c.id AS call, c.thread, c.chain, c.start AS called,
    c.finish AS returned, w.start
FROM (FROM calls_in_scope WHERE kind IN ('KERNEL', 'GRAPH') AND coalesce(result, 0) = 0) c
LEFT JOIN (FROM device_work WHERE kind = 'KERNEL') w ON w.process = c.process AND w.call = c.id
-- A graph may have no kernels, which shows only if the device timed its other work.
WHERE c.kind = 'KERNEL' OR w.call IS NOT NULL OR (c.process, c.id) NOT IN (
    SELECT (process, call) FROM copies_in_scope WHERE in_graph AND device_start IS NOT NULL
    UNION ALL SELECT (process, call) FROM device_work WHERE kind = 'FILL' AND start IS NOT NULL
);

-- The spans in which a kernel may have run unseen, or whose calls the command's filter leaves out.
-- They can overlap, and have no `finish` if they last until the end.
CREATE VIEW unobserved_spans AS
WITH devices AS (SELECT DISTINCT process, device FROM kernels_in_scope)
SELECT process, device, start, finish FROM unrecorded_spans JOIN devices USING (process)
UNION ALL
SELECT t.process, d.id, start, finish
FROM timing_periods t JOIN raw.devices d ON d.process = t.process AND d.api = t.api
WHERE mode = 'BETWEEN_SAMPLES'
UNION ALL
-- An untimed kernel has ended by the time that a later one of its stream starts.
SELECT u.process, u.device, min(u.called), t.start
FROM (FROM launched_kernels WHERE start IS NULL) u
ASOF LEFT JOIN (FROM launched_kernels WHERE start IS NOT NULL) t
    ON t.process = u.process AND t.chain = u.chain AND u.called <= t.called
GROUP BY ALL
UNION ALL
SELECT c.process, c.device, min(c.start), kept.start
FROM (FROM calls_in_scope WHERE NOT is_kept) c
ASOF LEFT JOIN (FROM calls_in_scope WHERE is_kept) kept
    ON kept.process = c.process AND kept.device = c.device AND c.start <= kept.start
GROUP BY ALL;

-- Each gap has the launch of the kernel that ends it. The gap after a device's last kernel has only
-- that kernel's thread. A gap that touches an unobserved span may have been ended by any kernel.
CREATE TABLE kernel_gaps AS
WITH gaps AS (
    SELECT process, device, start AS next, start AS finish, false AS is_last,
        lag(finish) OVER (PARTITION BY process, device ORDER BY start) AS start
    FROM kernels_in_scope
    UNION ALL BY NAME
    SELECT process, device, max(start) AS next, max(finish) AS start, true AS is_last
    FROM kernels_in_scope GROUP BY ALL
),
clipped AS (
    SELECT g.* REPLACE (greatest(g.start, s.start, work_start) AS start,
        least(g.finish, s.finish, work_finish) AS finish)
    FROM gaps g JOIN idle_scope s USING (process) JOIN process_stats USING (process)
),
launches AS (
    SELECT process, device, start AS next, unnest(min({
        'called': called, 'call': call, 'thread': thread, 'returned': returned}))
    FROM launched_kernels WHERE start IS NOT NULL GROUP BY process, device, start
),
unobserved AS (
    SELECT process, device, start, max(coalesce(finish, 9223372036854775807))
        OVER (PARTITION BY process, device ORDER BY start) AS reach
    FROM unobserved_spans
)
SELECT g.process, g.device, g.start, g.finish, l.thread,
    CASE WHEN NOT is_last THEN l.call END AS launch,
    CASE WHEN NOT is_last THEN l.returned END AS launched,
    l.call IS NULL OR coalesce(u.reach > g.start, false) AS is_unobserved
FROM (FROM clipped WHERE start < finish) g
LEFT JOIN launches l USING (process, device, next)
ASOF LEFT JOIN unobserved u ON u.process = g.process AND u.device = g.device AND g.finish > u.start;

-- Each call that copies. A batch of several arrays has no `array_id`.
CREATE TABLE copying_calls AS
SELECT process, call, min(thread) AS thread, min(device) AS device, min(start) AS start,
    max(finish) AS finish, coalesce(sum(wait_ns), 0)::BIGINT AS wait, bool_or(in_graph) AS in_graph,
    CASE WHEN min(array_id) = max(array_id) THEN min(array_id) END AS array_id,
    min(device_start) AS device_start, max(device_finish) AS device_finish
FROM copies_in_scope GROUP BY ALL;

-- What keeps a thread from launching. Where it is blocked by earlier work, `waiter` is its call.
-- A short call of another kind is taken as part of the program's own work.
CREATE TABLE holdups AS
WITH every AS (
    SELECT process, thread, start, start + wait AS finish, 'unknown' AS cause, call AS waiter
    FROM copying_calls WHERE NOT in_graph
    UNION ALL BY NAME
    SELECT process, thread, start + wait AS start, finish, 'copy' AS cause, array_id
    FROM copying_calls WHERE NOT in_graph
    UNION ALL BY NAME
    SELECT process, thread, start, finish, 'staging' AS cause, array_id
    FROM staging_spans('copies_in_scope')
    UNION ALL BY NAME
    SELECT process, thread, start, finish, 'call' AS cause, function,
        CASE WHEN kind = 'WAIT' THEN id END AS waiter
    FROM calls_in_scope
    WHERE kind <> 'COPY' AND NOT is_joined AND (kind = 'WAIT' OR finish - start >= long_stall())
    UNION ALL BY NAME
    SELECT process, thread, time AS start, time + duration AS finish, 'recorder' AS cause
    FROM raw.stalls WHERE duration >= long_stall()
)
FROM every WHERE start < finish;

-- A copy that blocks until kernels end costs its thread the lead that it had on them. For as long
-- again, the device would have had work queued. The thread's next wait would have taken the lead
-- anyway, so it has a row too, which ends the stall.
CREATE TABLE stall_spans AS
SELECT c.process, c.thread, c.finish AS start,
    c.finish + least(wait, k.finish - c.start) AS finish, array_id
FROM (FROM copying_calls WHERE wait > 0 AND NOT in_graph) c
ASOF JOIN kernels_in_scope k
    ON k.process = c.process AND k.device = c.device AND c.finish >= k.finish
WHERE k.finish > c.start
UNION ALL
SELECT process, thread, start, start, NULL FROM calls_in_scope
WHERE kind = 'WAIT' AND NOT is_joined;

-- The time of each of those calls on the device.
CREATE TABLE transfers_in_flight AS
SELECT k.process, k.device, c.chain, k.call, k.thread, k.array_id, k.start AS called,
    device_start AS start, device_finish AS finish
FROM copying_calls k JOIN calls_in_scope c ON c.process = k.process AND c.id = k.call
WHERE device_start < device_finish;

-- The gaps, cut wherever their cause may change. Each piece lasts until the next, or its gap's end.
CREATE TABLE gap_pieces AS
WITH on_threads AS (
    SELECT process, thread, unnest([start, finish]) AS time FROM holdups
    UNION ALL SELECT process, thread, unnest([start, finish]) FROM stall_spans
),
inside AS (
    SELECT g.*, time FROM (
        SELECT process, device, time FROM on_threads
        JOIN (SELECT DISTINCT process, device, thread FROM kernel_gaps) USING (process, thread)
        UNION ALL SELECT process, device, unnest([start, finish]) FROM transfers_in_flight
    ) t
    ASOF JOIN kernel_gaps g ON g.process = t.process AND g.device = t.device AND time > g.start
    WHERE time < g.finish AND NOT is_unobserved
),
cuts AS (
    SELECT *, start AS time FROM kernel_gaps
    UNION ALL FROM inside
    UNION ALL SELECT *, launched FROM kernel_gaps
    WHERE launched > start AND finish - launched >= long_stall() AND NOT is_unobserved
),
flying AS (
    SELECT process, device, start, max(finish) OVER so_far AS reach,
        arg_max(thread, finish) OVER so_far AS thread
    FROM transfers_in_flight WINDOW so_far AS (PARTITION BY process, device ORDER BY start)
),
joined AS (
    SELECT g.*, coalesce(time >= launched, false) AS is_queued,
        coalesce(time < f.reach, false) AS is_copying,
        f.thread AS copying_thread, coalesce(time < h.finish, false) AS is_held,
        h.cause AS holdup, h.array_id AS holding_array, h.function AS holding_function,
        h.waiter AS held_call, time < s.finish AS is_stalled, s.array_id AS stalling_array
    FROM cuts g
    ASOF LEFT JOIN holdups h ON h.process = g.process AND h.thread = g.thread AND time >= h.start
    ASOF LEFT JOIN stall_spans s
        ON s.process = g.process AND s.thread = g.thread AND time >= s.start
    ASOF LEFT JOIN flying f ON f.process = g.process AND f.device = g.device AND time >= f.start
)
SELECT process, device, start AS gap, finish AS gap_finish, time,
    CASE
        WHEN is_unobserved THEN 'untimed'
        -- Only a kernel that starts soon after a launch within the gap was kept by its thread.
        WHEN is_queued AND (launched <= start OR finish - launched >= long_stall()) THEN 'unknown'
        WHEN NOT is_queued AND is_held THEN holdup
        -- The thread may have slept until the other's copy was done, which no hook sees.
        WHEN is_copying AND copying_thread <> thread THEN 'unknown'
        WHEN is_stalled THEN 'stall'
        ELSE 'program'
    END AS cause,
    CASE WHEN cause IN ('copy', 'staging') THEN holding_array
        WHEN cause = 'stall' THEN stalling_array END AS array_id,
    CASE WHEN cause = 'call' THEN holding_function END AS function,
    CASE WHEN is_copying AND NOT is_unobserved THEN
        CASE WHEN is_queued THEN launch WHEN is_held THEN held_call END END AS waiter
FROM joined;

-- The copy that each piece's blocked call or queued kernel waits for, if one is under way. A call
-- comes after all earlier calls of each chain that `dependencies` leads to, directly or through a
-- few calls that only order work, as a wait for another stream's event does.
CREATE VIEW awaited_transfers AS
WITH RECURSIVE waiters AS MATERIALIZED (
    SELECT DISTINCT process, waiter FROM gap_pieces WHERE waiter IS NOT NULL
),
links AS MATERIALIZED (
    SELECT d.process, d.call, e.id, e.chain, e.start, e.kind = 'ORDER' AS leads_on
    FROM dependencies d
    SEMI JOIN (
        SELECT process, waiter AS call FROM waiters
        UNION ALL SELECT process, id FROM calls_in_scope WHERE kind = 'ORDER'
    ) USING (process, call)
    JOIN calls_in_scope e ON e.process = d.process AND e.id = d.earlier_call
    WHERE d.kind <> 'thread'
),
reached AS (
    SELECT process, waiter, waiter AS id, NULL::BIGINT AS chain, NULL::BIGINT AS start,
        true AS leads_on, 0 AS depth
    FROM waiters
    UNION ALL
    SELECT r.process, waiter, l.id, l.chain, l.start, l.leads_on, depth + 1
    FROM reached r JOIN links l ON l.process = r.process AND l.call = r.id
    WHERE r.leads_on AND depth < 6
),
awaited AS (
    SELECT p.process, p.device, p.time, chain, until
    FROM gap_pieces p
    JOIN (
        SELECT process, waiter, chain, max(start) AS until FROM reached WHERE depth > 0 GROUP BY ALL
    ) USING (process, waiter)
)
SELECT a.process, a.device, time, arg_max_null(array_id, finish) AS array_id
FROM awaited a
ASOF JOIN transfers_in_flight t ON t.process = a.process AND t.chain = a.chain AND time >= t.start
WHERE time < finish AND called <= until
GROUP BY ALL;

-- `cause` is `copy`, `staging` or `stall`, with an `array_id` if one array is to blame; `call`,
-- with its `function`; `recorder`; `program`, for its own work; or `unknown`. A span that is
-- `untimed`, or `skipped` as it is out of scope, is not known to be idle at all. A device that ran
-- no timed kernel has no spans.
CREATE VIEW idle_spans AS
WITH pieces AS (
    SELECT process, device, gap, gap_finish, time, {
        'cause': CASE WHEN a.time IS NULL THEN cause ELSE 'copy' END,
        'array_id': CASE WHEN a.time IS NULL THEN p.array_id ELSE a.array_id END,
        'function': CASE WHEN a.time IS NULL THEN function END
    } AS reason
    FROM gap_pieces p LEFT JOIN awaited_transfers a USING (process, device, time)
),
changes AS (
    FROM pieces WINDOW in_order AS (PARTITION BY process, device ORDER BY time)
    QUALIFY (gap, reason) IS DISTINCT FROM lag((gap, reason)) OVER in_order
)
SELECT process, device, time AS start, unnest(reason),
    least(lead(time) OVER (PARTITION BY process, device ORDER BY time), gap_finish) AS finish
FROM changes
UNION ALL BY NAME
FROM (
    SELECT process, device, 'skipped' AS cause, unnest([work_start, s.finish]) AS start,
        unnest([s.start, work_finish]) AS finish
    FROM idle_scope s JOIN process_stats USING (process)
    JOIN (SELECT DISTINCT process, device FROM kernel_spans) USING (process)
) WHERE start < finish;
