-- The tables that findings are drawn from. `group_arrays` gives each group of copies its row's id.

-- From here, a copy's time depends more on its bytes than on its call.
CREATE MACRO large_copy() AS 65536;

-- Each thread's calls, with running totals of what came before them. `own` is time in the program's
-- own code: between calls, and outside the recorder's stalls. `other_writes` counts what may write
-- device memory, other than kernels and the copies of `moves`.
CREATE TABLE steps AS
WITH events AS NOT MATERIALIZED (
    SELECT process, id, thread, start, finish, kind = 'WAIT' AS is_wait,
        kind IN ('ALLOCATE', 'FREE') AS allocates, kind IN ('KERNEL', 'GRAPH') AS launches,
        kind IN ('FILL', 'TEARDOWN') OR w.call IS NOT NULL AS writes
    FROM calls
    LEFT JOIN (
        SELECT DISTINCT process, call AS id, call FROM timed_requests
        WHERE direction IN ('DtoD', 'PtoP') OR cause <> 'REQUEST'
    ) w USING (process, id)
    WHERE finish IS NOT NULL
    UNION ALL
    SELECT process, NULL, thread, time, time + duration, false, false, false, false FROM raw.stalls
),
spaced AS (
    SELECT *,
        greatest(start - max(finish) OVER (in_thread ROWS BETWEEN UNBOUNDED PRECEDING
            AND 1 PRECEDING), 0) AS own
    FROM events
    WINDOW in_thread AS (PARTITION BY process, thread ORDER BY start)
),
summed AS (
    SELECT process, id AS call, start,
        coalesce(lead(is_wait) OVER so_far, false) AS is_awaited,
        (sum(own) OVER so_far)::BIGINT AS own,
        (sum(CASE WHEN allocates THEN finish - start ELSE 0 END) OVER so_far)::BIGINT AS allocating,
        (sum(CASE WHEN is_wait THEN finish - start ELSE 0 END) OVER so_far)::BIGINT AS synchronising
    FROM spaced
    WINDOW so_far AS (PARTITION BY process, thread ORDER BY start ROWS UNBOUNDED PRECEDING)
),
counted AS (
    SELECT process, start,
        (sum(sum(launches::INTEGER)) OVER in_process)::INTEGER AS launches,
        (sum(sum(writes::INTEGER)) OVER in_process)::INTEGER AS other_writes
    FROM events WHERE events.launches OR writes GROUP BY process, start
    WINDOW in_process AS (PARTITION BY process ORDER BY start)
)
SELECT s.process, call, is_awaited, own, allocating, synchronising,
    coalesce(c.launches, 0) AS launches, coalesce(c.other_writes, 0) AS other_writes
FROM summed s ASOF LEFT JOIN counted c ON c.process = s.process AND s.start >= c.start;

-- The spans in which a device ran any kernel, each with the length of all before it.
CREATE TABLE kernel_spans AS
WITH marked AS (
    SELECT w.process, w.device, w.start, w.finish,
        coalesce(w.start > max(w.finish) OVER (
            PARTITION BY w.process, w.device
            ORDER BY w.start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ), true) AS is_new
    FROM called_work w
    WHERE w.kind = 'KERNEL' AND w.call IS NOT NULL AND w.start IS NOT NULL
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

-- The copies that the program asked for between a host and a device.
CREATE VIEW crossings AS
SELECT * REPLACE (coalesce(wait_ns, 0) AS wait_ns), other_address AS host_address,
    height * depth AS rows,
    CASE direction WHEN 'HtoD' THEN source_memory ELSE target_memory END AS host_block
FROM grouped JOIN group_arrays USING ("group")
WHERE direction IN ('HtoD', 'DtoH') AND cause = 'REQUEST' AND bytes > 0;

-- The share of a copy's transfer in which a kernel ran, for those that have any.
CREATE TABLE hidings AS
WITH met AS (
    SELECT k.process, k.id, k.device, k.device_start, k.device_finish,
        last.before + least(k.device_finish, last.finish) - last.start AS until_finish
    FROM (FROM timed_requests WHERE device_finish > device_start) k
    ASOF JOIN kernel_spans last
        ON last.process = k.process AND last.device = k.device AND k.device_finish >= last.start
    WHERE last.finish > k.device_start
)
SELECT k.process, k.id,
    (until_finish - coalesce(first.before + least(device_start, first.finish) - first.start, 0))
        / (device_finish - device_start) AS hidden
FROM met k
ASOF LEFT JOIN kernel_spans first
    ON first.process = k.process AND first.device = k.device AND k.device_start >= first.start;

CREATE TABLE awaited_shares AS
SELECT process,
    least((sum(wait_ns) + coalesce(any_value(waits.time), 0))
        / nullif(sum((time_ns - host_ns + wait_ns) * (1 - coalesce(hidden, 0))), 0), 1) AS share
FROM crossings
LEFT JOIN hidings USING (process, id)
LEFT JOIN (SELECT process, sum(finish - start) AS time FROM calls WHERE kind = 'WAIT'
    GROUP BY ALL) waits USING (process)
GROUP BY ALL;

-- Sorting costs by the column, so this holds nothing that `moves` can look up in a short table.
CREATE TABLE stepped AS
-- In slices of raw.calls.id
SELECT process, id, call, "group", array_id::INTEGER AS array_id,
    direction = 'HtoD' AS is_upload, bytes, stack, thread, device, start, finish, device_start,
    device_finish, host_ns, wait_ns, device_ns, time_ns, host_address, host_block,
    device_address, device_memory, blocking, in_graph,
    rows <= 1 AND batch_item IS NULL AS is_one_piece, s.* EXCLUDE (process, call)
FROM (FROM crossings WHERE in_slice(call))
JOIN (FROM steps WHERE in_slice(call)) s USING (process, call);

DROP TABLE steps;

-- A thread's first and last two crossings in each slice, which are neighbours to other slices.
CREATE TABLE edges AS
-- In slices of stepped.start
WITH ends AS (
    SELECT process, thread, unnest(min(start, 1) || max(start, 2)) AS start
    FROM stepped WHERE in_slice(start) GROUP BY process, thread
)
FROM stepped SEMI JOIN ends USING (process, thread, start) WHERE in_slice(start);

-- Each crossing, against its neighbours in its thread.
CREATE TABLE sequenced AS
-- In slices of stepped.start
SELECT * EXCLUDE (own, allocating, synchronising, stack, is_one_piece),
    coalesce(is_upload = lag(is_upload) OVER in_thread
        AND launches = lag(launches) OVER in_thread, false) AS continues,
    own - lag(own) OVER in_thread AS own_before,
    lead(own) OVER in_thread - own AS own_after,
    allocating - lag(allocating) OVER in_thread AS allocating_before,
    synchronising - lag(synchronising) OVER in_thread AS synchronising_before,
    host_address - lag(host_address) OVER in_thread AS host_step,
    CASE WHEN device_memory = lag(device_memory) OVER in_thread
        THEN device_address - lag(device_address) OVER in_thread END AS device_step,
    coalesce(device_start - lag(device_finish) OVER in_thread,
        CASE WHEN lag(blocking) OVER in_thread THEN start - lag(finish) OVER in_thread END, 0
    ) AS idle_before,
    lag(bytes) OVER in_thread AS bytes_before,
    lag(host_ns) OVER in_thread AS host_ns_before,
    lag(time_ns) OVER in_thread AS time_before,
    -- A loop with a fixed stride takes the same step twice in one array, and that step is not its
    -- own size.
    coalesce(
        continues AND stack = lag(stack) OVER in_thread AND array_id = lag(array_id) OVER in_thread
        AND bytes = bytes_before AND is_one_piece
        AND least(host_step, device_step) >= bytes AND greatest(host_step, device_step) > bytes
        AND device_step IS NOT NULL
        AND (
            (device_memory = lag(device_memory, 2) OVER in_thread
                AND host_address - host_step - lag(host_address, 2) OVER in_thread = host_step
                AND device_address - device_step - lag(device_address, 2) OVER in_thread
                    = device_step)
            OR (device_memory = lead(device_memory) OVER in_thread
                AND lead(host_address) OVER in_thread - host_address = host_step
                AND lead(device_address) OVER in_thread - device_address = device_step)
        ), false) AS is_stride_step
FROM (FROM stepped WHERE in_slice(start) UNION ALL FROM edges WHERE NOT in_slice(start))
WINDOW in_thread AS (PARTITION BY process, thread ORDER BY start, id)
QUALIFY in_slice(start);

DROP TABLE stepped;

CREATE TABLE usages AS
SELECT process, call, usage_counted, minor_faults + major_faults AS faults, major_faults,
    involuntary_switches, off_processor, nullif(hash, 0) AS hash, host_node_plus_one
FROM raw.returns
WHERE usage_counted OR (
    minor_faults | major_faults | involuntary_switches | off_processor | hash | host_node_plus_one
) <> 0;

-- A plain range has no `device_layout`.
CREATE TABLE shapes AS
SELECT process, id, segments, width, height * depth AS rows, source_pitch, target_pitch,
    nullif(CASE direction
        WHEN 'HtoD' THEN (width, height, target_pitch, target_slice_pitch, target_origin)
        ELSE (width, height, source_pitch, source_slice_pitch, source_origin)
    END::VARCHAR, '(0, 0, 0, 0, [])') AS device_layout,
    CASE WHEN width = 0 THEN NULL
        WHEN direction = 'HtoD'
            THEN (depth - 1) * source_slice_pitch + (height - 1) * source_pitch + width
        ELSE (depth - 1) * target_slice_pitch + (height - 1) * target_pitch + width
    END AS extent
FROM copy_details JOIN (SELECT process, id, direction FROM raw.copies) USING (process, id)
WHERE (width | height | depth | source_pitch | source_slice_pitch | target_pitch
    | target_slice_pitch | len(source_origin) | len(target_origin)) <> 0;

-- One row for each crossing.
--
-- `exposure` is the share of its time that the run would gain if the copy took none. Time in which
-- a kernel ran is hidden. So is time after the call has returned, beyond what the host spent
-- waiting.
CREATE VIEW moves AS
SELECT k.*, g.direction, g.host_memory, g.role, g.time_basis, g.mapped_file,
    b.call IS NOT NULL AND NOT in_graph AS in_batch,
    coalesce(s.segments, 1) AS segments, coalesce(s.extent, k.bytes) AS extent,
    coalesce(s.device_layout, '') AS device_layout,
    coalesce(COLUMNS('^(width|rows|source_pitch|target_pitch)$'), 0),
    coalesce(d.shares_host_memory, false) AS is_local,
    coalesce(u.usage_counted, false) AS usage_counted, u.hash,
    coalesce(COLUMNS('faults$|^(involuntary_switches|off_processor|host_node_plus_one)$'), 0),
    coalesce(h.hidden, 0) AS hidden,
    (1 - coalesce(h.hidden, 0)) * CASE
        WHEN blocking OR g.host_memory = 'pageable' OR k.time_ns = 0 THEN 1
        ELSE share + (1 - share) * least((k.host_ns - k.wait_ns) / k.time_ns, 1)
    END AS exposure
FROM sequenced k
LEFT JOIN (SELECT "group", direction, host_memory, role, time_basis, mapped_file FROM copy_groups) g
    USING ("group")
LEFT JOIN awaited_shares a ON a.process = k.process
LEFT JOIN batches b ON b.process = k.process AND b.call = k.call
LEFT JOIN shapes s ON s.process = k.process AND s.id = k.id
LEFT JOIN usages u ON u.process = k.process AND u.call = k.call
LEFT JOIN hidings h ON h.process = k.process AND h.id = k.id
LEFT JOIN raw.devices d ON d.process = k.process AND d.id = k.device;

-- A burst is a thread's copies in one direction with no launch between them. It is known by its
-- first copy. A batch's copies share a start, so the id orders them.
CREATE MACRO with_bursts(chosen) AS TABLE
SELECT m.*, (m.process, first.id) AS burst
FROM query_table(chosen) m
ASOF JOIN (FROM sequenced WHERE NOT continues) first
    ON first.process = m.process AND first.thread = m.thread
        AND (m.start, m.id) >= (first.start, first.id);

-- Bytes a nanosecond. Packet headers and acknowledgements take about 13% of any link.
CREATE MACRO pcie_rate(generation, lanes) AS
    0.87 * [0.25, 0.5, 0.985, 1.969, 3.938, 7.563, 15.125][generation] * lanes;

-- A reading of the link counts only beside a copy, as an idle link slows down to save power.
CREATE TABLE loaded_links AS
WITH busy AS (
    SELECT process, device, start,
        max(greatest(finish, device_finish)) OVER (PARTITION BY process, device
            ORDER BY start) AS done
    FROM moves WHERE bytes >= large_copy()
)
SELECT s.*, pcie_rate(s.generation, s.width) AS rate,
    pcie_rate(s.best_generation, s.best_width) AS best_rate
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
        arg_max([generation, width, best_generation, best_width], rate) AS state,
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
CREATE TABLE blockers AS
WITH work AS (
    SELECT process, device, finish, kind, call, kernel FROM called_work
    WHERE finish IS NOT NULL AND kind <> 'MARKER' AND call IS NOT NULL
),
found AS MATERIALIZED (
    SELECT m.process, m.id, w.kind, w.call, w.kernel
    FROM (
        SELECT *, least(start + wait_ns + 1, device_start) AS ready FROM sequenced WHERE wait_ns > 0
    ) m
    ASOF JOIN work w ON w.process = m.process AND w.device = m.device AND m.ready >= w.finish
    WHERE w.finish > m.start + m.wait_ns / 2
),
copied AS (
    SELECT process, call, min(array_id) AS array_id
    FROM named_copies SEMI JOIN found USING (process, call) GROUP BY ALL
)
SELECT f.process, f.id, f.kind AS blocker_kind, name.text AS blocker_kernel,
    copied.array_id AS blocker_array
FROM found f
LEFT JOIN copied USING (process, call)
LEFT JOIN (FROM calls WHERE kernel <> 0) c ON c.process = f.process AND c.id = f.call
LEFT JOIN raw.strings name
    ON name.process = f.process AND name.id = coalesce(nullif(f.kernel, 0), c.kernel, 0);
