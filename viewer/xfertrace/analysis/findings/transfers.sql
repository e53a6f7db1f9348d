-- The tables that findings are drawn from. `group_arrays` maps each group to its `array_id`.
-- Each is made when a query first names it.

-- What a group's transfers have in common. Joins and filters cost less here than on each copy.
CREATE TABLE transfer_groups AS
SELECT "group", merged_group, g.process, array_id, g.device, direction, host_memory, role, time_basis,
    file_mapping <> 0 AS is_mapped, coalesce(d.shares_host_memory, false) AS shares_host_memory
FROM group_totals g
JOIN group_arrays USING ("group") JOIN group_merges USING ("group")
LEFT JOIN raw.devices d ON d.process = g.process AND d.id = g.device
WHERE direction IN ('HtoD', 'DtoH');

-- The transfers: copies that the program asked for between a host and a device. `extent` is the
-- distance in bytes from a copy's first byte on the host to its end, with any gaps between rows.
CREATE VIEW bare_transfers AS
SELECT * EXCLUDE (process, device, direction, host_memory, role, time_basis)
        REPLACE (coalesce(wait_ns, 0) AS wait_ns, coalesce(kernel_overlap, 0) AS kernel_overlap),
    CASE direction WHEN 'HtoD' THEN source ELSE target END AS host_address,
    CASE direction WHEN 'HtoD' THEN target ELSE source END AS device_address,
    CASE direction WHEN 'HtoD' THEN source_memory ELSE target_memory END AS host_block,
    CASE direction WHEN 'HtoD' THEN target_memory ELSE source_memory END AS device_memory,
    TRY(height * depth) AS rows,
    CASE WHEN width = 0 THEN bytes
        WHEN direction = 'HtoD'
            THEN (depth - 1) * source_slice_pitch + (height - 1) * source_pitch + width
        ELSE (depth - 1) * target_slice_pitch + (height - 1) * target_pitch + width
    END AS extent
FROM copies WHERE is_transfer;

-- A time can be relied on unless it is a batch's share, or a guess from the copy's bytes.
CREATE MACRO is_reliable_time(time_basis, is_sampled, is_in_batch) AS
    time_basis <> 'estimated' OR (is_sampled AND NOT is_in_batch);

-- Joins the transfers to the table of groups that `chosen` names.
CREATE MACRO transfers_in(chosen) AS TABLE
SELECT *, is_reliable_time(time_basis, is_sampled, batch_item IS NOT NULL) AS has_reliable_time
FROM bare_transfers JOIN query_table(chosen) USING ("group");

CREATE VIEW transfers AS FROM transfers_in('transfer_groups');

-- The rows of `chosen` whose addresses, from `low` up to `high`, meet those of any of `others` in
-- the same process. It takes one sort, where a join on overlap would try every pair.
CREATE MACRO overlapping(chosen, others) AS TABLE
SELECT c.* FROM query_table(chosen) c
ASOF JOIN (
    SELECT process, low, max(high) OVER (PARTITION BY process ORDER BY low) AS reach
    FROM query_table(others)
) o ON o.process = c.process AND c.high > o.low
WHERE o.reach > c.low;

-- Replaces the id in `blocker_kernel` with the kernel's name, and adds the array of `blocker_group`.
CREATE MACRO with_blockers(chosen) AS TABLE
SELECT b.* REPLACE (name.text AS blocker_kernel), copied.array_id AS blocker_array
FROM query_table(chosen) b
LEFT JOIN raw.strings name ON name.process = b.process AND name.id = b.blocker_kernel
LEFT JOIN group_arrays copied ON copied."group" = b.blocker_group;

-- The transfers that waited for other work for longer than they took. A wait behind the previous
-- copy of the same array is only the end of that copy.
CREATE VIEW long_waits AS
SELECT process, id, own.array_id, stream, start, start + wait_ns AS waited_until, wait_ns, time_ns,
    blocker_kind, blocker_kernel, blocker_group
FROM copies JOIN group_arrays own USING ("group")
LEFT JOIN group_arrays earlier ON earlier."group" = blocker_group
WHERE is_transfer AND wait_ns > 0 AND wait_ns > time_ns
    AND earlier.array_id IS DISTINCT FROM own.array_id;

-- With huge pages there is one fault for 2 MiB.
CREATE MACRO is_cold(faults, bytes) AS
    faults > 0 AND faults >= bytes // (4 << 20) + stray_faults(bytes);

-- For each merged group whose data is made in a temporary of the copy's own expression, as in
-- `torch.zeros(n).cuda()`: about how long it takes to make one, and to free it.
CREATE VIEW temporaries AS
SELECT merged_group, (sum(duration) FILTER (s.bytes > 0) // count(DISTINCT call))::BIGINT AS making,
    (coalesce(sum(duration) FILTER (s.bytes = 0), 0) // count(DISTINCT call))::BIGINT AS freeing
FROM raw.stagings s JOIN transfers USING (process, call) WHERE is_tentative AND staging IS NULL
GROUP BY ALL;

-- Pinned memory, and whether any copy or kernel may have used it. `touched_memory` also has the
-- copies within the host, those of graphs, and others that are no transfers.
CREATE VIEW pinned_blocks AS
WITH touched AS (SELECT DISTINCT process, id FROM touched_memory),
exposures AS (
    SELECT DISTINCT process, address::HUGEINT AS exposed FROM all_calls WHERE kind = 'EXPOSE'
)
SELECT m.*, t.id IS NULL AND NOT coalesce(e.exposed - m.address < m.bytes, false) AS is_unused
FROM blocks m ANTI JOIN outliving_blocks USING (process, id)
LEFT JOIN touched t USING (process, id)
ASOF LEFT JOIN exposures e ON e.process = m.process AND m.address <= e.exposed
WHERE is_kept AND made_kind = 'PIN' AND m.kind IN ('PINNED', 'REGISTERED');

-- In bytes a nanosecond. Packet headers and acknowledgements take about 13% of any link.
CREATE MACRO pcie_rate(generation, lanes) AS
    0.87 * [0.25, 0.5, 0.985, 1.969, 3.938, 7.563, 15.125][generation] * lanes;

-- A reading of the link counts only beside a copy, as an idle link slows down to save power.
CREATE TABLE loaded_links AS
WITH busy AS (
    SELECT process, device, start,
        max(greatest(finish, device_finish)) OVER (PARTITION BY process, device
            ORDER BY start) AS done
    FROM copies WHERE bytes >= large_copy() AND is_transfer
        AND process IN (SELECT process FROM raw.link_samples)
)
SELECT s.*, pcie_rate(s.generation, s.width) AS rate,
    pcie_rate(s.best_generation, s.best_width) AS best_rate
FROM raw.link_samples s
ASOF JOIN busy b ON b.process = s.process AND b.device = s.device AND s.time >= b.start
WHERE s.time <= b.done + link_reading_delay() AND s.generation > 0 AND s.width > 0;

-- The fixed cost of a blocking copy: its time less its device time. Staging inflates that for large
-- pageable copies. So a row without a device gives a second estimate, twice the median time of a
-- launch, which is half a round trip to the device. The lower of the two is used.
CREATE TABLE latencies AS
WITH counted AS (
    SELECT process, device, direction, time_ns - device_ns AS value, count(*) AS count FROM copies
    WHERE is_transfer AND device_ns IS NOT NULL AND (blocking OR host_memory = 'pageable')
    GROUP BY ALL
    UNION ALL
    SELECT process, NULL, NULL, finish - start, count(*) FROM calls
    WHERE kind = 'KERNEL' AND finish IS NOT NULL GROUP BY ALL
),
summed AS (
    SELECT *, sum(count) OVER (same ORDER BY value) AS upto, sum(count) OVER same AS total
    FROM counted WINDOW same AS (PARTITION BY process, device, direction)
)
SELECT process, device,
    CASE WHEN device IS NULL THEN 2 * counted_quantile(value, upto, total, 0.5)
        ELSE counted_quantile(value, upto, total, 0.1) END AS latency
FROM summed GROUP BY process, device, direction;

-- Each group with the rates that this run shows for its device and direction, in bytes a nanosecond.
-- A rate that is not known is null.
--   link_rate      of pinned copies, else as the link reports it
--   pageable_rate  of pageable copies that met no page fault
--   plain_rate     of a contiguous copy of the same kind of memory
CREATE TABLE groups_with_bandwidth AS
WITH measured AS (
    SELECT process, device, direction,
        quantile_cont(bytes / nullif(coalesce(device_ns, time_ns), 0), 0.75) FILTER (
            host_memory = 'pinned' AND bytes >= 8 * large_copy()) AS pinned_rate,
        median(bytes / nullif(time_ns, 0)) FILTER (
            host_memory = 'pageable' AND faults = 0) AS pageable_rate,
        max(bytes / nullif(coalesce(device_ns, time_ns), 0)) FILTER (
            bytes >= 8 * large_copy()) AS fastest
    FROM copies
    WHERE bytes >= 4 * large_copy() AND is_transfer AND height * depth <= 1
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
        coalesce((SELECT greatest(min(latency), 0)::BIGINT FROM latencies l
            WHERE l.process = g.process AND coalesce(l.device = g.device, true)), 0) AS latency
    FROM (SELECT DISTINCT process, device, direction FROM transfer_groups) g
    LEFT JOIN measured m USING (process, device, direction)
    LEFT JOIN reported r USING (process, device)
    WINDOW same AS (PARTITION BY process, device)
)
SELECT *, CASE WHEN host_memory = 'pageable'
    THEN coalesce(pageable_rate, CASE WHEN link_rate > 0
        THEN least(link_rate, usual_pageable_rate()) END)
    ELSE link_rate END AS plain_rate
FROM transfer_groups JOIN speeds USING (process, device, direction);

CREATE VIEW transfers_with_bandwidth AS FROM transfers_in('groups_with_bandwidth');

-- Identical transfers share a row here, and `copies` counts them. A loop's millions of small copies
-- thus become few enough rows for a window function. `bytes` and the times are those of one copy.
--   pitch        of the side whose rows are further apart, or 0 if a side is a CUDA array or an image
--   host_step,   the distance from the previous copy on each side, if this is a step of a loop with
--   device_step  a fixed stride, and otherwise 0
--   is_single    it has a call of its own, and is no part of a batch or a graph
CREATE TABLE transfer_counts AS
SELECT "group", bytes, faults, host_block, width, rows, segments, stride_group, time_ns, wait_ns,
    CASE WHEN source_pitch > 0 AND target_pitch > 0 THEN greatest(source_pitch, target_pitch)
        ELSE 0 END AS pitch,
    CASE WHEN stride_group IS NULL THEN 0 ELSE k.host_step END AS host_step,
    CASE WHEN stride_group IS NULL THEN 0 ELSE k.device_step END AS device_step,
    can_join, is_adjacent, batch_item IS NOT NULL AS is_in_batch,
    NOT (batch_item IS NOT NULL OR in_graph) AS is_single, is_sampled,
    count(*) AS copies, min(start) AS start
FROM bare_transfers k GROUP BY ALL;

-- The same rows, with their groups' columns. `all_bytes` and `all_time` are summed over a row's copies.
CREATE VIEW transfer_totals AS
SELECT *, is_reliable_time(time_basis, is_sampled, is_in_batch) AS has_reliable_time,
    bytes::HUGEINT * copies AS all_bytes, time_ns::HUGEINT * copies AS all_time
FROM transfer_counts JOIN groups_with_bandwidth USING ("group");
