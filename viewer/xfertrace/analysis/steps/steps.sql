-- From each process's marker to its steps. markers.py describes the columns of `step_markers`.

-- The processes that recorded most of their launches only during samples.
CREATE VIEW sampled_processes AS
SELECT DISTINCT process FROM raw.timing_spans WHERE mode = 'BETWEEN_SAMPLES' AND api = 'CUDA';

-- The NVTX ranges, less those within one of their own family.
-- Names that differ only in their numbers, such as `step 1` and `step 2`, are a family.
CREATE VIEW outer_ranges AS
WITH names AS (
    SELECT process, id AS name, text,
        min(id) OVER (PARTITION BY process, regexp_replace(text::VARCHAR, '[0-9]+', '', 'g')) AS family
    FROM raw.strings SEMI JOIN (SELECT process, name AS id FROM raw.ranges) USING (process, id)
)
SELECT process, family, text, thread, start, duration
FROM raw.ranges JOIN names USING (process, name)
QUALIFY start >= coalesce(max(start + duration) OVER (PARTITION BY process, family, thread
    ORDER BY start, duration DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0);

-- The host's beginning of each step. A range that was open before its window is no whole step.
CREATE VIEW all_marks AS
SELECT process, c.id AS call, c.thread, c.start AS called
FROM calls c JOIN step_markers USING (process, stack, kind, kernel, downloads) WHERE c.result = 0
UNION ALL
SELECT r.process, 0, thread, r.start
FROM (FROM outer_ranges JOIN step_markers USING (process, family)) r
ASOF LEFT JOIN windows w ON w.process = r.process AND r.start >= w.start
WHERE r.start < w.finish OR r.process NOT IN (SELECT process FROM windows);

-- Where threads run the loop side by side, the steps are those of the busiest. A thread that was
-- there for under half of the loop, as one for a single request is, cannot stand for it.
CREATE VIEW marks AS
WITH busiest AS (
    SELECT process, arg_max(thread, (turns, -thread)) AS followed FROM (
        SELECT process, thread, count(*) AS turns
        FROM all_marks JOIN (FROM step_markers WHERE is_concurrent) m USING (process)
        GROUP BY ALL HAVING max(called) - min(called) >= min(m.last - m.first) / 2
    ) GROUP BY ALL
)
SELECT process, call, called FROM all_marks LEFT JOIN busiest USING (process)
WHERE coalesce(thread = followed, true);

-- The steps between the marks of `source`, which has `marks` with the number of a `stretch` of
-- consecutive ones. `start` and `finish` are on the device if the marker says so. The step's calls
-- are those from `called` until `next_called`.
--
-- Nothing marks the end of the last step of a loop or of a window, so it is taken to be as long as
-- the one before, and is not `is_whole`. But a window with a single mark is itself the step.
CREATE MACRO steps_between(source) AS TABLE
WITH begun AS (
    SELECT process, call, min(start) AS begun FROM (
        SELECT process, call, start FROM device_work
        UNION ALL SELECT process, call, device_start FROM copies
    ) SEMI JOIN (
        SELECT process, call FROM query_table(source) JOIN step_markers USING (process)
        WHERE is_on_device
    ) USING (process, call) GROUP BY ALL
),
placed AS (
    SELECT m.process, stretch, called, coalesce(begun, called) AS start, w.start AS opened,
        w.finish AS closed
    FROM query_table(source) m LEFT JOIN begun USING (process, call)
    ASOF LEFT JOIN windows w ON w.process = m.process AND m.called >= w.start
),
paired AS (
    SELECT *, lead(start) OVER own AS next, lag(start) OVER own AS previous,
        lead(called) OVER own AS next_called,
        opened IS NOT NULL AND next IS NULL AND previous IS NULL AS is_window
    FROM placed WINDOW own AS (PARTITION BY process, stretch, opened ORDER BY called)
),
ended AS (
    SELECT process, stretch, next IS NOT NULL OR is_window AS is_whole, called AS marked,
        CASE WHEN is_window THEN opened ELSE called END AS called,
        CASE WHEN is_window THEN opened ELSE start END AS start,
        CASE WHEN is_window THEN closed ELSE greatest(p.start,
            coalesce(next, least(2 * p.start - previous, work_finish, closed))) END AS finish,
        next_called
    FROM paired p JOIN process_stats USING (process)
)
SELECT e.* REPLACE (coalesce(next_called, e.finish) AS next_called),
    counted_until(e.finish, b.start, b.finish, b.before)
        - counted_until(e.start, a.start, a.finish, a.before) AS duration_ns
FROM ended e
ASOF LEFT JOIN counted_spans a ON a.process = e.process AND e.start >= a.start
ASOF LEFT JOIN counted_spans b ON b.process = e.process AND e.finish >= b.start;

-- Every step, numbered from 1 in its process. A loop can have millions, which this sorts.
CREATE VIEW unbroken_marks AS SELECT *, 0 AS stretch FROM marks;
CREATE VIEW steps AS
SELECT * EXCLUDE (stretch), row_number() OVER (PARTITION BY process ORDER BY marked) AS number
FROM steps_between('unbroken_marks');

-- All marks of a short loop, and of a long one the first 1,000 from each third of its time.
CREATE MACRO steps_to_measure() AS TABLE
WITH thirds AS MATERIALIZED (
    SELECT process, floor(3 * ((called - first) / (last - first + 1))) AS third, count(*) AS marks,
        min_by([called, call], called, 1000) AS earliest, max(called) AS last
    FROM marks JOIN step_markers USING (process) GROUP BY ALL
),
totals AS (
    SELECT process, sum(marks)::BIGINT AS count, max(last) AS last_mark,
        bool_and(marks = len(earliest)) AS has_all
    FROM thirds GROUP BY ALL
),
chosen AS MATERIALIZED (
    SELECT process, CASE WHEN has_all THEN 0 ELSE third END AS stretch, mark[1] AS called,
        mark[2] AS call
    FROM (SELECT *, unnest(earliest) AS mark FROM thirds) JOIN totals USING (process)
)
FROM steps_between('chosen') JOIN totals USING (process);
