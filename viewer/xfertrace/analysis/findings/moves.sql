-- The tables that findings are drawn from. `group_arrays` gives each group of copies its row's id.
--
-- Small, quick copies are too many to keep, and are counted in `alike`. The views of single copies
-- have only those that viewer/native/tables/notable.h names.

-- What a group's crossings have in common. Joins and filters cost less here than on each copy.
CREATE TABLE move_groups AS
SELECT "group", g.process, array_id, g.device, direction, host_memory, role, time_basis,
    file_mapping <> 0 AS is_mapped, coalesce(d.shares_host_memory, false) AS is_local, awaited_share
FROM group_totals g
JOIN group_arrays USING ("group")
JOIN tallies t ON t.process = g.process
LEFT JOIN raw.devices d ON d.process = g.process AND d.id = g.device
WHERE direction IN ('HtoD', 'DtoH');

-- The notable copies that the program asked for between a host and a device.
CREATE VIEW crossings AS
SELECT * EXCLUDE (process, device, direction, host_memory, role, time_basis)
        REPLACE (coalesce(wait_ns, 0) AS wait_ns, coalesce(hidden, 0) AS hidden),
    CASE direction WHEN 'HtoD' THEN source ELSE target END AS host_address,
    CASE direction WHEN 'HtoD' THEN target ELSE source END AS device_address,
    CASE direction WHEN 'HtoD' THEN source_memory ELSE target_memory END AS host_block,
    CASE direction WHEN 'HtoD' THEN target_memory ELSE source_memory END AS device_memory,
    height * depth AS rows,
    CASE WHEN width = 0 THEN bytes
        WHEN direction = 'HtoD'
            THEN (depth - 1) * source_slice_pitch + (height - 1) * source_pitch + width
        ELSE (depth - 1) * target_slice_pitch + (height - 1) * target_pitch + width
    END AS extent
FROM notable_copies WHERE is_crossing;

-- `exposure` is the share of its time that the run would gain if the copy took none. A time is
-- `is_sound` unless it is a batch's share, or a guess from its bytes.
CREATE MACRO crossings_in(chosen) AS TABLE
SELECT *, 1 - coalesce(unexposed, 0) + coalesce(exposed_if_awaited, 0) * awaited_share AS exposure,
    time_basis <> 'estimated' OR (is_sampled AND batch_item IS NULL) AS is_sound
FROM crossings JOIN query_table(chosen) USING ("group");

CREATE VIEW moves AS FROM crossings_in('move_groups');

-- The rows of `chosen` whose addresses, from `low` up to `high`, meet those of any of `others` in
-- the same process. It takes one sort, where a join on overlap would try every pair.
CREATE MACRO overlapping(chosen, others) AS TABLE
SELECT c.* FROM query_table(chosen) c
ASOF JOIN (
    SELECT process, low, max(high) OVER (PARTITION BY process ORDER BY low) AS reach
    FROM query_table(others)
) o ON o.process = c.process AND c.high > o.low
WHERE o.reach > c.low;

-- For rows with the columns `blocker_kernel` and `blocker_group`.
CREATE MACRO with_blockers(chosen) AS TABLE
SELECT b.* REPLACE (name.text AS blocker_kernel), copied.array_id AS blocker_array
FROM query_table(chosen) b
LEFT JOIN raw.strings name ON name.process = b.process AND name.id = b.blocker_kernel
LEFT JOIN group_arrays copied ON copied."group" = b.blocker_group;

-- Bytes a nanosecond. Packet headers and acknowledgements take about 13% of any link.
CREATE MACRO pcie_rate(generation, lanes) AS
    0.87 * [0.25, 0.5, 0.985, 1.969, 3.938, 7.563, 15.125][generation] * lanes;

-- A reading of the link counts only beside a copy, as an idle link slows down to save power.
CREATE TABLE loaded_links AS
WITH busy AS (
    SELECT process, device, start,
        max(greatest(finish, device_finish)) OVER (PARTITION BY process, device
            ORDER BY start) AS done
    FROM notable_copies WHERE bytes >= large_copy() AND is_crossing
        AND process IN (SELECT process FROM raw.link_samples)
)
SELECT s.*, pcie_rate(s.generation, s.width) AS rate,
    pcie_rate(s.best_generation, s.best_width) AS best_rate
FROM raw.link_samples s
ASOF JOIN busy b ON b.process = s.process AND b.device = s.device AND s.time >= b.start
WHERE s.time <= b.done + link_reading_delay() AND s.generation > 0 AND s.width > 0;

-- What a blocking copy takes beyond its transfer. A launch is half a round trip to the device, and
-- staging makes a large pageable copy no guide.
CREATE TABLE latencies AS
WITH counted AS (
    SELECT process, device, direction, time_ns AS value, sum(count)::BIGINT AS count
    FROM latency_counts JOIN move_groups USING ("group") GROUP BY ALL
    UNION ALL SELECT process, NULL, NULL, time_ns, count FROM launch_counts
),
summed AS (
    SELECT *, sum(count) OVER (alike ORDER BY value) AS upto, sum(count) OVER alike AS total
    FROM counted WINDOW alike AS (PARTITION BY process, device, direction)
)
SELECT process, device,
    CASE WHEN device IS NULL THEN 2 * counted_quantile(value, upto, total, 0.5)
        ELSE counted_quantile(value, upto, total, 0.1) END AS latency
FROM summed GROUP BY process, device, direction;

-- With what this run shows of each device and direction, in bytes a nanosecond. Null is unknown.
--   link_rate      of pinned copies, else as the link reports it
--   pageable_rate  of copies whose pages were in place
--   plain_rate     of a contiguous copy of the same kind of memory
CREATE TABLE rated_groups AS
WITH measured AS (
    SELECT process, device, direction,
        quantile_cont(bytes / nullif(coalesce(device_ns, time_ns), 0), 0.75) FILTER (
            host_memory = 'pinned' AND bytes >= 8 * large_copy()) AS pinned_rate,
        median(bytes / nullif(time_ns, 0)) FILTER (
            host_memory = 'pageable' AND faults = 0) AS pageable_rate,
        max(bytes / nullif(coalesce(device_ns, time_ns), 0)) FILTER (
            bytes >= 8 * large_copy()) AS fastest
    FROM notable_copies
    WHERE bytes >= 4 * large_copy() AND is_crossing AND height * depth <= 1
        AND time_basis <> 'estimated'
    GROUP BY ALL
),
reported AS (
    SELECT process, device, max(rate) AS rate, arg_max(best_rate, rate) AS best_rate,
        arg_max([generation, width, best_generation, best_width], rate) AS state,
        count(*) AS samples, max(node_plus_one) AS node_plus_one
    FROM loaded_links GROUP BY ALL
),
speeds AS (
    SELECT process, device, direction,
        -- A device that beats its PCIe link has another, such as NVLink.
        CASE WHEN r.rate * 1.15 > coalesce(max(fastest) OVER same, 0)
            THEN r.rate END AS reported_rate,
        r.best_rate, r.state, r.samples, r.node_plus_one,
        coalesce(pinned_rate, max(pinned_rate) OVER same, reported_rate) AS link_rate,
        max(pinned_rate) OVER same IS NOT NULL AS is_link_measured,
        coalesce(m.pageable_rate, max(m.pageable_rate) OVER same) AS pageable_rate,
        coalesce((SELECT min(latency) FROM latencies l
            WHERE l.process = g.process AND coalesce(l.device = g.device, true)), 0) AS latency
    FROM (SELECT DISTINCT process, device, direction FROM move_groups) g
    LEFT JOIN measured m USING (process, device, direction)
    LEFT JOIN reported r USING (process, device)
    WINDOW same AS (PARTITION BY process, device)
)
SELECT *, CASE WHEN host_memory = 'pageable' THEN coalesce(pageable_rate, link_rate)
    ELSE link_rate END AS plain_rate
FROM move_groups JOIN speeds USING (process, device, direction);

CREATE VIEW rated AS FROM crossings_in('rated_groups');

-- All crossings. A row stands for so many `copies`, and its `exposure` is their sum.
CREATE VIEW alike AS
SELECT * EXCLUDE (unexposed, exposed_if_awaited),
    copies - unexposed + exposed_if_awaited * awaited_share AS exposure,
    bytes::HUGEINT * copies AS all_bytes, time_ns::HUGEINT * copies AS all_time
FROM crossing_times
JOIN (FROM crossing_kinds JOIN rated_groups USING ("group")) USING (kind);
