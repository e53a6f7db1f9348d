-- Where each copy begins within a call or a device record that it shares with others.
CREATE TABLE shown.shares AS
SELECT process, id, share_offset(host_ns, process, call, NULL, id) AS on_host,
    share_offset(device_ns, process, call, device_start, id) AS on_device
FROM copies WHERE time_basis = 'estimated' AND (batch_item IS NOT NULL OR device_ns IS NOT NULL);

CREATE TABLE shown.outliers AS
WITH singly AS NOT MATERIALIZED (
    SELECT * REPLACE (coalesce(wait_ns, 0) AS wait_ns) FROM named_copies WHERE is_transfer
),
histogram AS (WITH once AS (SELECT *, 1 AS copies FROM singly) FROM span_histogram('once'))
SELECT process, id, round(excess)::BIGINT AS excess FROM outliers_among('singly', 'histogram');

CREATE TABLE shown.idle AS FROM idle_spans;

-- One event for each copy, piece of staging, kernel, other call, NVTX range, pause of the recorder
-- and idle span of a device. A copy or a kernel has a part on its thread and, if it was timed, a
-- part on its stream.
CREATE VIEW shown.happenings AS
SELECT k.process, 'copy' AS category, k.array_id, k.function, k.stack, k.directive, k.thread,
    k.stream, memory_of_array(k.staging, k.array_memory, k.host_memory) AS host_memory,
    k.time_basis, k.is_inferred, o.excess,
    k.start + coalesce(s.on_host, 0) AS start,
    CASE WHEN s.on_host IS NULL AND NOT k.in_graph THEN k.finish
        ELSE k.start + coalesce(s.on_host, 0) + k.host_ns END AS finish, k.wait_ns AS wait,
    k.device_start + coalesce(s.on_device, 0) AS device_start,
    coalesce(k.device_start + s.on_device + k.device_ns, k.device_finish) AS device_finish,
    k.device_ns AS device_time, k.bytes, k.time_ns + coalesce(k.staging_ns, 0) AS time,
    k.width, k.height, k.depth,
    CASE k.direction WHEN 'DtoH' THEN k.target ELSE k.source END AS address,
    -- A 1D copy has no pitch of its own. In a strided loop it gets the loop's step on the host.
    CASE WHEN k.width = 0 THEN CASE WHEN k.stride_group IS NOT NULL THEN k.host_step END
        WHEN k.direction = 'DtoH' THEN k.target_pitch ELSE k.source_pitch END AS pitch,
    CASE k.direction WHEN 'DtoH' THEN k.target_slice_pitch ELSE k.source_slice_pitch END
        AS slice_pitch,
    k.segments
FROM named_copies k
LEFT JOIN shown.shares s ON s.process = k.process AND s.id = k.id
LEFT JOIN shown.outliers o ON o.process = k.process AND o.id = k.id
UNION ALL BY NAME
SELECT process, 'staging' AS category, array_id AS related_array_id, staging, stack, thread, start,
    finish, bytes, finish - start AS time,
    CASE staging WHEN 'unknown' THEN time_basis END AS time_basis
FROM staging_spans('named_copies')
UNION ALL BY NAME
SELECT c.process, lower(coalesce(w.kind::VARCHAR, c.kind::VARCHAR)) AS category, c.function,
    c.stack, c.thread, c.stream, coalesce(nullif(c.kernel, 0), w.kernel) AS kernel, c.start,
    CASE WHEN c.kind = 'GRAPH' THEN c.start ELSE c.finish END AS finish,
    w.start AS device_start, w.finish AS device_finish, c.bytes, w.finish - w.start AS time
FROM (FROM calls WHERE kind IN ('KERNEL', 'FILL', 'GRAPH') AND result = 0) c
LEFT JOIN (FROM device_work WHERE kind IN ('KERNEL', 'FILL')) w
    ON w.process = c.process AND w.call = c.id
WHERE c.kind <> 'GRAPH' OR w.call IS NOT NULL
UNION ALL BY NAME
SELECT c.process,
    CASE
        WHEN c.finish IS NULL THEN 'unfinished'
        WHEN f.result IS NOT NULL THEN 'failure'
        WHEN c.kind IN ('PIN', 'UNPIN') THEN 'pinning'
        WHEN c.kind IN ('ALLOCATE', 'FREE') THEN 'allocation'
        WHEN c.kind = 'WAIT' THEN 'wait'
        ELSE 'call'
    END AS category,
    c.function, c.stack, c.thread, CASE WHEN f.result IS NOT NULL THEN c.error END AS error,
    c.start, coalesce(c.finish, c.start) AS finish, c.bytes, c.finish - c.start AS time
FROM calls c
LEFT JOIN shown.failures f ON f.process = c.process AND f.stack = c.stack AND f.result = c.result
WHERE c.finish IS NULL OR f.result IS NOT NULL
    OR (c.kind = 'WAIT' AND NOT c.is_joined)
    OR c.kind IN ('PIN', 'UNPIN', 'ALLOCATE', 'FREE', 'STARTUP', 'TEARDOWN', 'GRAPH')
UNION ALL BY NAME
SELECT r.process, 'range' AS category, thread, coalesce(n.first_id, name) AS label, start,
    start + duration AS finish, duration AS time
FROM raw.ranges r
-- The recorder gives a text a new id if it has forgotten the earlier one.
LEFT JOIN (
    SELECT process, id, min(id) OVER (PARTITION BY process, text) AS first_id FROM shown.strings
) n ON n.process = r.process AND n.id = r.name
UNION ALL BY NAME
SELECT process, 'recorder' AS category, thread, time AS start, time + duration AS finish,
    duration AS time
FROM raw.stalls WHERE duration >= long_stall()
UNION ALL BY NAME
SELECT process, 'idle' AS category, device AS idle_device, cause, array_id AS related_array_id,
    function, start, finish, finish - start AS time
FROM shown.idle;

-- What many events have in common is sent once, as their family.
CREATE VIEW shown.keyed AS
SELECT *, {
    'process': process, 'category': category, 'array_id': array_id, 'function': function,
    'stack': coalesce(stack, 0), 'directive': coalesce(directive, 0), 'thread': thread,
    'stream': CASE WHEN device_start IS NOT NULL THEN stream END, 'kernel': kernel, 'error': error,
    'host_memory': host_memory, 'time_basis': time_basis, 'is_inferred': is_inferred,
    'related_array_id': related_array_id, 'staging': staging, 'cause': cause,
    'idle_device': idle_device
} AS key
FROM shown.happenings;

CREATE TABLE shown.families AS
SELECT row_number() OVER (ORDER BY key) - 1 AS family, key
FROM (SELECT DISTINCT key FROM shown.keyed);

-- Times are from the job's start. `excess` is by how much an outlier passed the median.
CREATE TABLE shown.events AS
SELECT f.family::INTEGER AS family, e.start - p.origin AS start, e.finish - e.start AS span,
    greatest(e.finish, e.device_finish) - p.origin AS last, e.category = 'idle' AS is_idle,
    coalesce(e.wait, 0) AS wait,
    coalesce(e.device_start - e.start, 0) AS device_offset,
    coalesce(e.device_finish - e.device_start, 0) AS device_span,
    coalesce(e.device_time, e.device_finish - e.device_start, 0) AS device_time,
    coalesce(e.bytes, 0) AS bytes, coalesce(e.time, 0) AS time,
    coalesce(e.excess, 0) AS excess,
    coalesce(e.label, 0) AS label, coalesce(e.address, 0) AS address,
    coalesce(e.segments, 0) AS segments, coalesce(e.width, 0) AS width,
    coalesce(e.height, 0) AS height, coalesce(e.depth, 0) AS depth,
    coalesce(e.pitch, 0) AS pitch, coalesce(e.slice_pitch, 0) AS slice_pitch
FROM shown.keyed e
JOIN shown.families f USING (key)
JOIN shown.processes p ON p.process = e.process;
