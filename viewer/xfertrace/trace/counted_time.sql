-- The time that counts, which viewer/native/tables/counted_time.h defines.

-- How much of it has passed by `moment`, given the last row of `counted_spans` that starts by then.
CREATE MACRO counted_until(moment, span_start, span_finish, span_before) AS
    coalesce(span_before + least(moment, span_finish) - span_start, 0);

-- The rows of `source`, each cut into the pieces of its `start` to `finish` that count.
CREATE MACRO counted_pieces(source) AS TABLE
WITH numbered AS MATERIALIZED (
    SELECT process, start, finish, row_number() OVER (PARTITION BY process ORDER BY start) AS place
    FROM counted_spans
),
placed AS (
    SELECT s.*, unnest(range(a.place, b.place + 1)) AS place FROM query_table(source) s
    ASOF JOIN numbered a ON a.process = s.process AND s.start < a.finish
    ASOF JOIN numbered b ON b.process = s.process AND s.finish > b.start
)
SELECT p.* EXCLUDE (place)
    REPLACE (greatest(p.start, n.start) AS start, least(p.finish, n.finish) AS finish)
FROM placed p JOIN numbered n USING (process, place);

-- The spans in which any device ran a kernel, each with the length of the earlier ones.
CREATE VIEW kernel_time AS
WITH apart AS (
    -- The spans of two devices can overlap.
    SELECT process, greatest(start, max(finish) OVER earlier) AS start, finish FROM kernel_spans
    WINDOW earlier AS (PARTITION BY process ORDER BY start
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT *, sum(finish - start) OVER (PARTITION BY process ORDER BY start ROWS UNBOUNDED PRECEDING)
    - (finish - start) AS before
FROM apart WHERE finish > start;

-- For each process and `purpose` of the spans of `source`: their `time` that counts, and how much of
-- it was `busy` with a kernel.
CREATE MACRO busy_within(source) AS TABLE
WITH edges AS (
    SELECT process, purpose, unnest([start, finish]) AS edge, unnest([-1, 1]) AS sign
    FROM counted_pieces(source)
)
SELECT e.process, purpose, saturated(sum(sign * edge)) AS time,
    saturated(sum(sign * counted_until(edge, k.start, k.finish, k.before))) AS busy
FROM edges e ASOF LEFT JOIN kernel_time k ON k.process = e.process AND edge >= k.start
GROUP BY ALL;
