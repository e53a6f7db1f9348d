-- For each copy call: when the earlier work that it depends on was done.

-- When each call's work on the device ended.
CREATE TABLE call_ends AS
SELECT c.process, c.id, c.stream, c.function, c.event, c.start AS submitted, max(w.finish) AS done
FROM calls c
JOIN device_work w ON w.process = c.process AND w.call = c.id
WHERE w.finish IS NOT NULL
GROUP BY ALL;

-- A lane is a sequence of work that later calls wait for. Each stream is one. CUDA's legacy stream
-- and the blocking streams of a device also wait for each other, through two lanes numbered below 0.
CREATE TABLE stream_lanes AS
WITH sides AS (
    SELECT process, id, -2 * device - ("order" = 'LEGACY')::INTEGER AS own, -2 * device - ("order" = 'BLOCKING')::INTEGER AS other
    FROM raw.streams
    WHERE "order" IN ('LEGACY', 'BLOCKING')
)
SELECT process, id AS stream, id AS feeds, id AS follows, "order" = 'OUT_OF_ORDER' AS by_barriers FROM raw.streams
UNION ALL
SELECT process, id, own, other, false FROM sides;

CREATE TABLE lane_work AS
SELECT e.process, l.feeds AS lane, e.submitted, e.done
FROM call_ends e
JOIN stream_lanes l USING (process, stream)
LEFT JOIN raw.strings name ON name.process = e.process AND name.id = e.function
WHERE NOT l.by_barriers OR name.text = 'clEnqueueBarrierWithWaitList';

CREATE MACRO ready_in_lanes(wanted_kind) AS TABLE
WITH progress AS (
    SELECT process, lane, submitted,
        max(done) OVER (PARTITION BY process, lane ORDER BY submitted) AS done
    FROM lane_work
),
wanted AS (
    SELECT c.process, c.id, c.start, l.follows AS lane
    FROM calls c
    JOIN stream_lanes l USING (process, stream)
    WHERE c.kind = wanted_kind
)
SELECT w.process, w.id, max(p.done) AS ready
FROM wanted w
ASOF JOIN progress p ON p.process = w.process AND p.lane = w.lane AND w.start > p.submitted
GROUP BY ALL;

-- An OpenCL event completes with its command, and a CUDA event with what came before it.
CREATE TABLE signals AS
SELECT c.process, c.event, c.start, coalesce(e.done, earlier.ready) AS ready
FROM calls c
LEFT JOIN call_ends e USING (process, id)
LEFT JOIN ready_in_lanes('ORDER') earlier USING (process, id)
WHERE c.event IS NOT NULL AND c.kind <> 'EVENT';

CREATE TABLE awaited AS
WITH wanted AS (
    SELECT process, id, kind, stream, start, finish, unnest(awaits) AS event
    FROM calls
    WHERE kind IN ('COPY', 'ORDER')
),
-- A user event is completed after the call that waits for it has begun.
by_user AS (
    SELECT w.process, w.id, s.start AS ready
    FROM wanted w
    ASOF JOIN (SELECT * FROM calls WHERE kind = 'SIGNAL') s
        ON s.process = w.process AND s.event = w.event AND w.start <= s.start
    WHERE s.start <= w.finish
)
SELECT w.process, w.id, s.ready
FROM wanted w
ASOF JOIN signals s ON s.process = w.process AND s.event = w.event AND w.start > s.start
UNION ALL
SELECT * FROM by_user;

-- A stream that waits for an event is busy until then.
INSERT INTO lane_work
SELECT c.process, l.feeds, c.start, a.ready
FROM awaited a
JOIN calls c USING (process, id)
JOIN stream_lanes l USING (process, stream)
WHERE c.kind = 'ORDER' AND NOT l.by_barriers;

CREATE TABLE readiness AS
SELECT process, id AS call, max(ready) AS ready
FROM (SELECT * FROM ready_in_lanes('COPY') UNION ALL SELECT * FROM awaited)
GROUP BY ALL;

-- A blocking call on an out-of-order queue may return only once the queue has drained, as on PoCL.
CREATE TABLE drained AS
WITH progress AS (
    SELECT e.process, e.stream, e.submitted,
        max(e.done) OVER (PARTITION BY e.process, e.stream ORDER BY e.submitted) AS done
    FROM call_ends e
    SEMI JOIN stream_lanes l ON l.process = e.process AND l.stream = e.stream AND l.by_barriers
)
SELECT c.process, c.id AS call, p.done
FROM (SELECT * FROM calls WHERE blocking) c
ASOF JOIN progress p ON p.process = c.process AND p.stream = c.stream AND c.start > p.submitted;
