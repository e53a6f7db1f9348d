-- The tables that findings are drawn from. `group_arrays` gives each group of copies its row's id.

-- From here, a copy's time depends more on its bytes than on its call.
CREATE MACRO large_copy() AS 65536;

-- Each thread's calls, with running totals of what came before them. `own` is time in the program's
-- own code: between calls, and outside the recorder's stalls. `other_writes` counts what may write
-- device memory, other than kernels and the copies of `moves`.
CREATE TABLE steps AS
WITH events AS (
    SELECT process, id, thread, kind, start, finish FROM calls WHERE finish IS NOT NULL
    UNION ALL
    SELECT process, NULL, thread, 'STALL', time, time + duration FROM raw.stalls
),
spaced AS (
    SELECT *,
        greatest(start - max(finish) OVER (in_thread ROWS BETWEEN UNBOUNDED PRECEDING
            AND 1 PRECEDING), 0) AS own
    FROM events
    WINDOW in_thread AS (PARTITION BY process, thread ORDER BY start)
)
SELECT process, id AS call,
    coalesce(lead(kind) OVER so_far = 'WAIT', false) AS is_awaited,
    sum(own) OVER so_far AS own,
    sum(CASE WHEN kind IN ('ALLOCATE', 'FREE') THEN finish - start ELSE 0 END) OVER so_far
        AS allocating,
    sum(CASE WHEN kind = 'WAIT' THEN finish - start ELSE 0 END) OVER so_far AS synchronising,
    sum((kind IN ('KERNEL', 'GRAPH'))::INTEGER) OVER in_process AS launches,
    sum((kind IN ('FILL', 'TEARDOWN') OR w.call IS NOT NULL)::INTEGER) OVER in_process
        AS other_writes
FROM spaced
LEFT JOIN (
    SELECT DISTINCT process, call AS id, call FROM requests
    WHERE direction IN ('DtoD', 'PtoP') OR cause <> 'REQUEST'
) w USING (process, id)
WINDOW so_far AS (PARTITION BY process, thread ORDER BY start ROWS UNBOUNDED PRECEDING),
    in_process AS (PARTITION BY process ORDER BY start ROWS UNBOUNDED PRECEDING);

-- The spans in which a device ran any kernel, each with the length of all before it.
CREATE TABLE kernel_spans AS
WITH marked AS (
    SELECT w.process, c.device, w.start, w.finish,
        coalesce(w.start > max(w.finish) OVER (
            PARTITION BY w.process, c.device
            ORDER BY w.start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ), true) AS is_new
    FROM device_work w JOIN calls c ON c.process = w.process AND c.id = w.call
    WHERE w.kind = 'KERNEL' AND w.start IS NOT NULL
),
merged AS (
    SELECT process, device, min(start) AS start, max(finish) AS finish
    FROM (SELECT *, sum(is_new::INTEGER) OVER (PARTITION BY process, device ORDER BY start) AS span
        FROM marked)
    GROUP BY process, device, span
)
SELECT *, sum(finish - start) OVER (PARTITION BY process, device
    ORDER BY start) - (finish - start) AS before
FROM merged;

-- One row for each copy that the program asked for between a host and a device.
--
-- `exposure` is the share of its time that the run would gain if the copy took none. Time in which
-- a kernel ran is hidden. So is time after the call has returned, beyond what the host spent
-- waiting.
-- A burst is a thread's copies in one direction with no launch between them.
CREATE TABLE moves AS
WITH joined AS (
    SELECT k.process, k.id, k.call, a.array_id, k.direction, k.bytes, k.segments, k.host_memory,
        k.role,
        k.width, k.height * k.depth AS rows, k.source_pitch, k.target_pitch, k.batch_item,
        k.stack, k.thread, k.stream, k.device, k.start, k.finish, k.device_start, k.device_finish,
        k.host_ns, coalesce(k.wait_ns, 0) AS wait_ns, k.device_ns, k.time_ns, k.time_basis,
        CASE k.direction
            WHEN 'HtoD' THEN (k.width, k.height, k.target_pitch, k.target_slice_pitch,
                q.target_origin)
            ELSE (k.width, k.height, k.source_pitch, k.source_slice_pitch, q.source_origin)
        END::VARCHAR AS device_layout,
        g.other_address AS host_address, g.device_address, g.device_memory, g.mapped_file,
        CASE k.direction WHEN 'HtoD' THEN k.source_memory ELSE k.target_memory END AS host_block,
        CASE WHEN k.width = 0 THEN k.bytes
            WHEN k.direction = 'HtoD'
                THEN (k.depth - 1) * k.source_slice_pitch
                    + (k.height - 1) * k.source_pitch + k.width
            ELSE (k.depth - 1) * k.target_slice_pitch + (k.height - 1) * k.target_pitch + k.width
        END AS extent,
        c.blocking, c.function, c.kind = 'GRAPH' AS in_graph, d.api,
        coalesce(d.shares_host_memory, false) AS is_local,
        r.usage_counted, r.minor_faults + r.major_faults AS faults, r.major_faults,
        r.involuntary_switches,
        r.off_processor, nullif(r.hash, 0) AS hash, r.host_node_plus_one,
        s.is_awaited, s.own::BIGINT AS own, s.allocating::BIGINT AS allocating,
        s.synchronising::BIGINT AS synchronising,
        s.launches::BIGINT AS launches, s.other_writes::BIGINT AS other_writes,
        coalesce((
            (last.before + least(k.device_finish, last.finish) - last.start)
            - coalesce(first.before + least(k.device_start, first.finish) - first.start, 0)
        ) / nullif(k.device_finish - k.device_start, 0), 0) AS hidden
    FROM copies k
    JOIN grouped g USING (process, id)
    JOIN group_arrays a USING ("group")
    JOIN raw.copies q ON q.process = k.process AND q.id = k.id
    JOIN calls c ON c.process = k.process AND c.id = k.call
    JOIN raw.returns r ON r.process = k.process AND r.call = k.call
    JOIN steps s ON s.process = k.process AND s.call = k.call
    LEFT JOIN raw.devices d ON d.process = k.process AND d.id = k.device
    ASOF LEFT JOIN kernel_spans first
        ON first.process = k.process AND first.device = k.device
            AND coalesce(k.device_start, 0) >= first.start
    ASOF LEFT JOIN kernel_spans last
        ON last.process = k.process AND last.device = k.device
            AND coalesce(k.device_finish, 0) >= last.start
    WHERE k.direction IN ('HtoD', 'DtoH') AND k.cause = 'REQUEST' AND k.bytes > 0
),
awaited AS (
    SELECT process,
        least((sum(wait_ns) + coalesce(any_value(waits.time), 0))
            / nullif(sum((time_ns - host_ns + wait_ns) * (1 - hidden)), 0), 1) AS share
    FROM joined
    LEFT JOIN (SELECT process, sum(finish - start) AS time FROM calls WHERE kind = 'WAIT'
        GROUP BY ALL) waits USING (process)
    GROUP BY ALL
),
lagged AS (
    SELECT j.* EXCLUDE (own, allocating, synchronising),
        (1 - hidden) * CASE WHEN blocking OR host_memory = 'pageable' OR time_ns = 0 THEN 1
            ELSE share + (1 - share) * least((host_ns - wait_ns) / time_ns, 1) END AS exposure,
        coalesce(direction = lag(direction) OVER in_thread
            AND launches = lag(launches) OVER in_thread, false) AS continues,
        own - lag(own) OVER in_thread AS own_before,
        allocating - lag(allocating) OVER in_thread AS allocating_before,
        synchronising - lag(synchronising) OVER in_thread AS synchronising_before,
        host_address - lag(host_address) OVER in_thread AS host_step,
        CASE WHEN device_memory = lag(device_memory) OVER in_thread
            THEN device_address - lag(device_address) OVER in_thread END AS device_step,
        coalesce(device_start - lag(device_finish) OVER in_thread,
            CASE WHEN lag(blocking) OVER in_thread THEN start - lag(finish) OVER in_thread END, 0
        ) AS idle_before,
        lag(bytes) OVER in_thread AS bytes_before,
        lag(stack) OVER in_thread AS stack_before,
        lag(array_id) OVER in_thread AS array_before,
        lag(host_ns) OVER in_thread AS host_ns_before,
        lag(time_ns) OVER in_thread AS time_before
    FROM joined j JOIN awaited USING (process)
    WINDOW in_thread AS (PARTITION BY process, thread ORDER BY start, id)
),
-- A loop with a fixed stride takes the same step twice in one array, and that step is not its own
-- size.
strides AS (
    SELECT *, coalesce(
        continues AND stack = stack_before AND array_id = array_before
        AND bytes = bytes_before AND rows <= 1 AND batch_item IS NULL
        AND least(host_step, device_step) >= bytes AND greatest(host_step, device_step) > bytes
        AND device_step IS NOT NULL
        AND (
            (host_step = lag(host_step) OVER in_thread
                AND device_step = lag(device_step) OVER in_thread)
            OR (host_step = lead(host_step) OVER in_thread
                AND device_step = lead(device_step) OVER in_thread)
        ), false) AS is_stride_step
    FROM lagged
    WINDOW in_thread AS (PARTITION BY process, thread ORDER BY start, id)
)
SELECT *, sum((NOT continues)::INTEGER) OVER (ORDER BY process, thread, start,
    id ROWS UNBOUNDED PRECEDING)::BIGINT AS burst FROM strides;

-- A reading of the link counts only beside a copy, as an idle link slows down to save power.
CREATE TABLE loaded_links AS
WITH busy AS (
    SELECT process, device, start,
        max(greatest(finish, device_finish)) OVER (PARTITION BY process, device
            ORDER BY start) AS done
    FROM moves WHERE bytes >= large_copy()
)
SELECT s.*,
    -- Bytes a nanosecond. Packet headers and acknowledgements take about 13% of any link.
    0.87 * [0.25, 0.5, 0.985, 1.969, 3.938, 7.563, 15.125][s.generation] * s.width AS rate,
    0.87 * [0.25, 0.5, 0.985, 1.969, 3.938, 7.563,
    15.125][s.best_generation] * s.best_width AS best_rate
FROM raw.link_samples s
ASOF JOIN busy b ON b.process = s.process AND b.device = s.device AND s.time >= b.start
WHERE s.time <= b.done + 1000000 AND s.generation > 0 AND s.width > 0;

-- What this run shows of each device and direction, in bytes a nanosecond. Null is unknown.
--   link_rate      of pinned copies, else as the link reports it
--   pageable_rate  of copies whose pages were in place
--   latency        what a blocking copy takes beyond its transfer
CREATE TABLE speeds AS
WITH measured AS (
    SELECT process, device, direction,
        quantile_cont(bytes / nullif(coalesce(device_ns, time_ns), 0), 0.75) FILTER (
            host_memory = 'pinned' AND is_plain AND bytes >= 8 * large_copy()) AS pinned_rate,
        median(bytes / nullif(time_ns, 0)) FILTER (
            host_memory = 'pageable' AND is_plain AND bytes >= 4 * large_copy()
                AND faults = 0) AS pageable_rate,
        quantile_cont(time_ns - device_ns,
            0.1) FILTER (blocking OR host_memory = 'pageable') AS latency,
        max(bytes / nullif(coalesce(device_ns, time_ns), 0)) FILTER (is_plain
            AND bytes >= 8 * large_copy()) AS fastest
    FROM (SELECT *, rows <= 1 AND time_basis <> 'estimated' AS is_plain FROM moves)
    GROUP BY ALL
),
reported AS (
    SELECT process, device, max(rate) AS rate, arg_max(best_rate, rate) AS best_rate,
        arg_max((generation, width, best_generation, best_width), rate) AS state,
        count(*) AS samples, max(node_plus_one) AS node_plus_one
    FROM loaded_links GROUP BY ALL
),
-- A launch is half a round trip to the device. Staging makes a large pageable copy no guide.
launching AS (SELECT process, 2 * median(finish - start) AS time FROM calls WHERE kind = 'KERNEL'
    GROUP BY ALL)
SELECT m.process, m.device, m.direction,
    -- A device that beats its PCIe link has another, such as NVLink.
    CASE WHEN r.rate * 1.15 > coalesce(max(fastest) OVER device, 0)
        THEN r.rate END AS reported_rate,
    r.best_rate, r.state, r.samples, r.node_plus_one,
    coalesce(pinned_rate, max(pinned_rate) OVER device, reported_rate) AS link_rate,
    max(pinned_rate) OVER device IS NOT NULL AS is_link_measured,
    coalesce(m.pageable_rate, max(m.pageable_rate) OVER device) AS pageable_rate,
    coalesce(least(min(latency) OVER device, l.time), 0) AS latency
FROM measured m
LEFT JOIN reported r USING (process, device)
LEFT JOIN launching l USING (process)
WINDOW device AS (PARTITION BY m.process, m.device);

-- `plain_rate` is that of a contiguous copy of the same kind of memory.
CREATE VIEW rated AS
SELECT *, CASE WHEN host_memory = 'pageable' THEN coalesce(pageable_rate, link_rate)
    ELSE link_rate END AS plain_rate
FROM moves JOIN speeds USING (process, device, direction);

-- For each copy that waited, the work that ended as its wait did.
CREATE VIEW blockers AS
WITH work AS (
    SELECT w.process, c.device, w.finish, w.kind, w.call, name.text AS kernel
    FROM device_work w
    JOIN calls c ON c.process = w.process AND c.id = w.call
    LEFT JOIN raw.strings name ON name.process = w.process
        AND name.id = coalesce(nullif(w.kernel, 0), c.kernel)
    WHERE w.finish IS NOT NULL AND w.kind <> 'MARKER'
),
copied AS (
    SELECT process, call, min(array_id) AS array_id FROM named_copies GROUP BY ALL
)
SELECT m.process, m.id, w.kind AS blocker_kind, w.kernel AS blocker_kernel,
    copied.array_id AS blocker_array
FROM (SELECT *, least(start + wait_ns + 1, device_start) AS ready FROM moves WHERE wait_ns > 0) m
ASOF JOIN work w ON w.process = m.process AND w.device = m.device AND m.ready >= w.finish
LEFT JOIN copied ON copied.process = w.process AND copied.call = w.call
WHERE w.finish > m.start + m.wait_ns / 2;
