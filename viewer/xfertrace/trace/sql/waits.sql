-- For each copy call: when the earlier work that it depends on was done.

-- When work on the device ended. A call can have several rows.
CREATE VIEW call_ends AS
SELECT process, call AS id, stream, submitted, finish AS done
FROM called_work WHERE call IS NOT NULL AND finish IS NOT NULL;

-- A call that could have returned early has waited only if it was held at least this long.
CREATE MACRO unmistakable_wait_ns() AS 500000;

-- The calls whose readiness matters. Any other copy call cannot have waited.
CREATE TABLE askers AS
SELECT process, call AS id, call_kind AS kind, stream, submitted AS start FROM called_work w
WHERE call_kind = 'COPY'
    AND (w.start <= returned OR returned - submitted >= unmistakable_wait_ns())
UNION ALL
SELECT process, id, kind, stream, start FROM calls WHERE kind = 'ORDER';

-- A lane is a sequence of work that later calls wait for. Each stream is one. CUDA's legacy stream
-- and the blocking streams of a device also wait for each other, through two lanes below 0.
CREATE TABLE stream_lanes AS
WITH sides AS (
    SELECT process, id, -2 * device - ("order" = 'LEGACY')::INTEGER AS own,
        -2 * device - ("order" = 'BLOCKING')::INTEGER AS other
    FROM raw.streams
    WHERE "order" IN ('LEGACY', 'BLOCKING')
)
SELECT process, id AS stream, id AS feeds, id AS follows, "order" = 'OUT_OF_ORDER' AS by_barriers
FROM raw.streams
UNION ALL
SELECT process, id, own, other, false FROM sides;

CREATE TABLE barriers AS
SELECT c.process, c.id FROM calls c
JOIN raw.strings name ON name.process = c.process AND name.id = c.function
WHERE name.text = 'clEnqueueBarrierWithWaitList';

CREATE TABLE lane_work AS
SELECT e.process, l.feeds AS lane, e.submitted, e.done
FROM call_ends e
JOIN stream_lanes l USING (process, stream)
LEFT JOIN barriers b USING (process, id)
WHERE NOT l.by_barriers OR b.id IS NOT NULL;

CREATE MACRO ready_in_lanes(wanted_kind) AS TABLE
WITH progress AS (
    SELECT process, lane, submitted,
        max(done) OVER (PARTITION BY process, lane ORDER BY submitted) AS done
    FROM lane_work
    WHERE EXISTS (FROM askers WHERE kind = wanted_kind)
),
wanted AS (
    SELECT c.process, c.id, c.start, l.follows AS lane
    FROM askers c
    JOIN stream_lanes l USING (process, stream)
    WHERE c.kind = wanted_kind
)
SELECT w.process, w.id, max(p.done) AS ready
FROM wanted w
ASOF JOIN progress p ON p.process = w.process AND p.lane = w.lane AND w.start > p.submitted
GROUP BY ALL;

-- An OpenCL event completes with its command, and a CUDA event with what came before it.
CREATE TABLE signals AS
WITH signalling AS (
    SELECT process, id, event, start FROM calls
    WHERE event IS NOT NULL AND kind <> 'EVENT' AND EXISTS (FROM calls WHERE len(awaits) > 0)
),
ends AS (
    SELECT process, id, max(done) AS done
    FROM call_ends SEMI JOIN signalling USING (process, id) GROUP BY ALL
)
SELECT c.process, c.event, c.start, coalesce(e.done, earlier.ready) AS ready
FROM signalling c
LEFT JOIN ends e USING (process, id)
LEFT JOIN ready_in_lanes('ORDER') earlier USING (process, id);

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

DROP TABLE lane_work;
