-- Thresholds and rules that more than one query applies. Times are in nanoseconds.
--
-- rules.py defines `large_copy` and `least_excess`, as the native sweep needs those figures too.

-- About the bytes a nanosecond of a copy of ordinary memory, for a run that does not show it.
CREATE MACRO usual_pageable_rate() AS 10;

-- A pause of the recorder that is shorter than this is neither drawn nor blamed for a slow copy.
CREATE MACRO long_stall() AS 50000;

-- A reading of the link describes a copy if it is taken no later than this after the copy's end.
CREATE MACRO link_reading_delay() AS 1000000;

-- A copy of less than a huge page can meet this many page faults that are not its buffer's.
CREATE MACRO stray_faults(bytes) AS (bytes < (2 << 20))::INTEGER * 4;

-- Copies that were timed together each have a share of that time, and are drawn end to end. This is
-- where a copy begins, from the start of the call or of the device record that they share.
CREATE MACRO share_offset(share, process, call, record, id) AS
    (sum(share) OVER (PARTITION BY process, call, record ORDER BY id) - share)::BIGINT;

-- The pieces of staging that count toward the copies of `source`. One whose time is an estimate is
-- drawn no longer than that.
CREATE MACRO staging_spans(source) AS TABLE
SELECT k.process, k.array_id, k.thread, k.staging, k.time_basis, s.stack, s.bytes, s.time AS start,
    s.time + least(s.duration, k.staging_ns) AS finish
FROM raw.stagings s
JOIN query_table(source) k ON k.process = s.process AND k.call = s.call AND k.staging IS NOT NULL
WHERE s.duration > 0;

-- DuckDB's own quantiles hold every value in memory. This one is over a histogram, in which `upto`
-- counts the values so far and `total` all of them.
CREATE MACRO value_at(value, upto, place) AS min(value) FILTER (upto > place);
CREATE MACRO counted_quantile(value, upto, total, q) AS
    value_at(value, upto, floor(q::DOUBLE * (total - 1))) * (1 - min(q::DOUBLE * (total - 1)) % 1)
    + value_at(value, upto, ceil(q::DOUBLE * (total - 1))) * (min(q::DOUBLE * (total - 1)) % 1);

-- Outliers. A copy's `span` is its time and its wait, which is what the program sees of it. Copies
-- are equal if they have the same process, array, size and kind of host memory. Among enough equal
-- copies, an outlier's span is over three times their median, and over `least_excess` above it.
--
-- Four kinds of copy are never outliers: one whose time is an estimate, the first of its array and
-- size, which sets up the driver, one that the recorder itself held up, and one that waited while
-- the driver compiled or loaded a kernel for its first launch.
CREATE MACRO least_equal_copies() AS 20;

-- A histogram of the spans of the copies that may have outliers. Each row of `source` stands for
-- its number of `copies`.
CREATE MACRO span_histogram(source) AS TABLE
WITH counted AS MATERIALIZED (
    SELECT *, row_number() OVER () AS entry FROM (
        SELECT process, array_id, bytes, host_memory, time_ns + wait_ns AS span, wait_ns, faults,
            sum(copies)::BIGINT AS count, min(start) AS start
        FROM query_table(source) WHERE time_basis <> 'estimated' GROUP BY ALL
    )
)
SELECT * REPLACE (count - (entry = first_entry)::INTEGER AS count) FROM counted JOIN (
    SELECT process, array_id, bytes, min(start) AS first, arg_min(entry, start) AS first_entry
    FROM counted GROUP BY ALL HAVING sum(count) > least_equal_copies() AND max(span) > least_excess()
) USING (process, array_id, bytes);

-- The outliers among the single copies of `source`, with their `excess` over the median. The
-- figures of their equal copies come with them, and `kind` numbers the sets of equal copies.
CREATE MACRO outliers_among(source, histogram) AS TABLE
WITH summed AS (
    SELECT *, sum(count) OVER same AS total, sum(count) OVER (same ORDER BY span) AS spans,
        sum(count) OVER (same ORDER BY wait_ns) AS waits,
        sum(count) OVER (same ORDER BY faults) AS faulting
    FROM query_table(histogram) WINDOW same AS (PARTITION BY process, array_id, bytes, host_memory)
),
usual AS (
    SELECT process, array_id, bytes, host_memory, row_number() OVER () AS kind,
        counted_quantile(span, spans, total, 0.5) AS median,
        counted_quantile(wait_ns, waits, total, 0.5) AS usual_wait,
        counted_quantile(faults, faulting, total, 0.5) AS usual_faults,
        min(span) FILTER (spans >= 0.99 * total) AS p99, min(total) AS copies,
        sum(span::HUGEINT * count) AS all_spans, min(first) AS first
    FROM summed GROUP BY process, array_id, bytes, host_memory
    HAVING copies >= least_equal_copies()
),
slow AS MATERIALIZED (
    SELECT a.*, id, call, device, start, finish, greatest(finish, device_finish) AS last,
        wait_ns, faults, usage_counted, involuntary_switches, off_processor,
        blocker_kind, blocker_kernel, blocker_group,
        time_ns + wait_ns AS span, span - median AS excess
    FROM query_table(source) k
    JOIN usual a ON a.process = k.process AND a.array_id = k.array_id AND a.bytes = k.bytes
        AND a.host_memory IS NOT DISTINCT FROM k.host_memory
    WHERE time_basis <> 'estimated' AND time_ns + wait_ns > least_excess() AND start > first
        AND span > 3 * median AND span > median + least_excess()
),
-- The recorder's own stall, on any thread, can hold a lock of the driver's. The stalled time within
-- each copy comes from running totals, which take one sort where a join on overlap tries every pair.
edges AS (
    SELECT process, id, unnest([start, finish]) AS time, unnest([-1, 1]) AS sign, 0 AS change
    FROM slow
    UNION ALL SELECT process, NULL, unnest([time, time + duration]), 0, unnest([1, -1])
    FROM raw.stalls WHERE reason = 'DEVICE_TIMING' AND duration >= long_stall()
),
running AS (
    SELECT *, time * sum(change) OVER so_far - sum(change * time) OVER so_far AS before
    FROM edges WINDOW so_far AS (PARTITION BY process ORDER BY time ROWS UNBOUNDED PRECEDING)
),
stalled AS (SELECT process, id, sum(sign * before) AS time FROM running GROUP BY ALL),
-- `extra` is how much longer a kernel's first launch took to end than its later ones take to run.
first_launches AS (
    SELECT w.process, min(w.finish) AS finish, arg_min(w.finish - c.start, w.finish)
        - CASE WHEN count(*) > 1 THEN min(w.finish - w.start) ELSE 0 END AS extra
    FROM device_work w JOIN all_calls c ON c.process = w.process AND c.id = w.call
    WHERE w.kind = 'KERNEL' AND w.finish IS NOT NULL AND w.process IN (SELECT process FROM slow)
    GROUP BY w.process, w.kernel, c.kernel
),
warming AS (
    SELECT s.process, s.id FROM first_launches f
    ASOF JOIN slow s ON s.process = f.process AND f.finish <= s.finish
    WHERE f.finish >= s.start AND s.wait_ns >= s.excess / 2 AND f.extra >= s.excess / 2
)
SELECT slow.* FROM slow JOIN stalled USING (process, id) ANTI JOIN warming USING (process, id)
WHERE stalled.time < excess / 2;
