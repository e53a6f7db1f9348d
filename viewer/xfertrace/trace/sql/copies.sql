-- Faster than any link between a host and a device, in bytes a nanosecond (GB/s).
CREATE MACRO impossible_rate() AS 500;

-- For estimates when the run has nothing to go by: PCIe 3 x16, and a modest GPU's own memory.
CREATE MACRO nominal_rate(direction) AS CASE direction WHEN 'DtoD' THEN 300 ELSE 12 END;

CREATE TABLE timed_requests AS
-- In slices of raw.calls.id
WITH records AS (
    SELECT process, call, start, finish, finish - start AS duration, bytes
    FROM device_work ANTI JOIN complex_calls USING (process, call)
    WHERE kind = 'COPY' AND in_slice(call)
),
shares AS (
    SELECT g.id, w.* FROM request_groups g JOIN work_groups w USING (process, call, "group")
    WHERE w.is_matched AND in_slice(call)
),
matched AS (
    SELECT r.*, coalesce(w.start, s.start) AS device_start,
        coalesce(w.finish, s.finish) AS device_finish, coalesce(w.duration, s.duration) AS duration,
        coalesce(w.call, s.call) IS NOT NULL AS has_record,
        nullif(CASE WHEN s.copies = 1 THEN s.device_bytes ELSE w.bytes END, 0) AS device_bytes,
        CASE WHEN s.bytes > 0 THEN r.bytes / s.bytes ELSE 1 / coalesce(s.copies, 1) END
            AS device_share,
        coalesce(s.copies > 1, false) OR (r.call_copies > 1 AND NOT r.in_graph) AS is_share
    FROM (FROM requests WHERE in_slice(call)) r
    LEFT JOIN records w ON w.process = r.process AND w.call = r.call
    LEFT JOIN shares s ON s.process = r.process AND s.id = r.id
),
joined AS (
    SELECT r.*,
        -- A graph's launch belongs to none of its nodes.
        CASE WHEN r.in_graph THEN 0 WHEN r.call_bytes > 0 THEN r.bytes / r.call_bytes
            ELSE 1 / r.call_copies END AS host_share,
        greatest(
            least(coalesce(d.ready, 0), r.device_start, r.finish) - r.start,
            CASE WHEN q.done <= r.finish AND q.done NOT BETWEEN r.device_start AND r.device_finish
                THEN q.done - r.start END,
            0
        ) AS overlap
    FROM matched r
    LEFT JOIN (FROM readiness WHERE in_slice(call)) d
        ON d.process = r.process AND d.call = r.call
    LEFT JOIN (FROM drained WHERE in_slice(call)) q ON q.process = r.process AND q.call = r.call
)
SELECT * EXCLUDE (overlap, needless, graph_node, call_copies, call_bytes),
    call_copies > 1 AND NOT in_graph AS in_batch,
    -- A call that returned before its transfer began was staging or queueing, not waiting.
    CASE
        WHEN device_start IS NULL THEN NULL
        WHEN overlap >= unmistakable_wait_ns() THEN overlap
        WHEN device_start <= finish AND (blocking OR host_memory = 'pageable') THEN overlap
        ELSE 0
    END AS call_wait,
    cause IN ('MAP', 'UNMAP', 'MIGRATE') AS is_inferred,
    -- NVIDIA's driver migrates inside the call, and gives no times for a command with no work.
    needless OR (is_inferred AND has_record AND call_bytes > impossible_rate() * CASE
        WHEN cause <> 'MIGRATE' AND device_start IS NOT NULL THEN duration
        ELSE greatest(finish - start, duration)
    END) AS moved_nothing
FROM joined;

-- The best rate of this run's large copies, for those whose end nothing saw.
CREATE TABLE seen_rates AS
SELECT process, direction, host_memory,
    max(bytes / coalesce(nullif(duration, 0), finish - start)) AS rate
FROM timed_requests
WHERE bytes >= 1048576 AND NOT is_share AND NOT is_inferred AND finish > start
    AND (device_start IS NOT NULL OR (blocking AND direction IN ('HtoD', 'DtoH')))
GROUP BY ALL;

-- One row for each transfer. docs/report.md defines the times.
CREATE VIEW transfers AS
WITH parts AS (
    SELECT t.*,
        (finish - start) * host_share AS host,
        call_wait * host_share AS wait,
        CASE WHEN device_start IS NOT NULL THEN duration * device_share END AS on_device,
        CASE WHEN in_graph THEN 0 ELSE device_share * least(duration,
            greatest(least(finish, device_finish) - greatest(start + call_wait, device_start), 0))
        END AS counted_twice,
        -- CUDA's synchronous copies within a device return at once.
        bytes = 0 OR (blocking AND t.direction NOT IN ('DtoD', 'PtoP')) AS ends_in_call,
        bytes / coalesce(s.rate, nominal_rate(t.direction)) AS guess
    FROM timed_requests t
    LEFT JOIN seen_rates s ON s.process = t.process AND s.direction = t.direction
        AND s.host_memory IS NOT DISTINCT FROM t.host_memory
    WHERE NOT moved_nothing
)
SELECT process, id, call, direction, bytes, device_bytes, coalesce(segments, 1) AS segments,
    host_memory, cause, is_inferred, source, target, source_memory, target_memory,
    coalesce(COLUMNS('^(source|target)_(device|label)$'), 0),
    coalesce(directive, 0) AS directive, coalesce(role, 'NO_ROLE') AS role,
    coalesce(items, []) AS items, coalesce(file_mapping, 0) AS file_mapping,
    CASE WHEN in_batch THEN coalesce(position, 0) END AS batch_item,
    coalesce(COLUMNS('^(width|height|depth|.*_pitch)$'), 0),
    stack, thread, "range", stream, device, start, finish, device_start, device_finish,
    host::BIGINT AS host_ns,
    wait::BIGINT AS wait_ns,
    on_device::BIGINT AS device_ns,
    CASE
        WHEN on_device IS NOT NULL THEN host - wait + on_device - counted_twice
        WHEN ends_in_call THEN host
        WHEN cause = 'MIGRATE' AND has_record THEN host
        ELSE greatest(host, guess)
    END::BIGINT AS time_ns,
    CASE
        WHEN is_share THEN 'estimated'
        WHEN on_device IS NOT NULL THEN 'measured'
        WHEN ends_in_call OR (cause = 'MIGRATE' AND has_record) THEN 'host_only'
        ELSE 'estimated'
    END AS time_basis,
    blocking, in_graph
FROM parts LEFT JOIN copy_details USING (process, id);

CREATE VIEW copies AS SELECT * EXCLUDE (blocking, in_graph) FROM transfers;
