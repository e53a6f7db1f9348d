-- Everything that a Perfetto trace shows, one row for each slice. `track` is 'thread', 'ranges' or
-- 'stream', and `owner` is that thread's or stream's id. Columns after `flows` are arguments.

-- A flow is the arrow from a call to a slice of its work. Those of copies have even ids, and those
-- of kernels and fills odd ones. A copy's id is unique only within its process.
CREATE VIEW shown.copies_with_flows AS
SELECT *, CASE WHEN device_start_ns IS NOT NULL THEN (process << 43) + 2 * (copy_id + 1) END AS flow
FROM shown.copy_rows;

-- The calls that made several copies. Only these go through a window or an aggregate below, which
-- for every call of a long trace would take most of the export's time and memory.
CREATE TABLE shown.batches AS
SELECT process, call AS call_id FROM named_copies GROUP BY ALL HAVING count(*) > 1;

CREATE TABLE shown.work_slices AS
SELECT *, 2 * row_number() OVER () + 1 AS flow FROM (
    SELECT process, call_id, stream_id, 'kernel' AS category,
        coalesce(name, '(unnamed kernel)') AS name, device_start_ns AS start, device_ns, place
    FROM shown.kernel_rows WHERE device_start_ns IS NOT NULL
    UNION ALL BY NAME
    SELECT w.process, c.id AS call_id, c.stream AS stream_id, 'fill' AS category, 'fill' AS name,
        w.start - p.origin AS start, w.finish - w.start AS device_ns,
        nullif(greatest(w.bytes, c.bytes), 0) AS bytes
    FROM device_work w
    JOIN calls c ON c.process = w.process AND c.id = w.call
    JOIN shown.processes p ON p.process = w.process
    WHERE w.kind = 'FILL' AND w.start IS NOT NULL
);

CREATE VIEW shown.device_slices AS
WITH timed AS NOT MATERIALIZED (FROM shown.copies_with_flows WHERE device_start_ns IS NOT NULL),
-- The copies of a batch share one record. They are laid end to end, each with its share.
shares AS (
    SELECT process, copy_id,
        share_offset(device_ns, process, call_id, device_start_ns, copy_id) AS earlier_ns
    FROM timed SEMI JOIN shown.batches USING (process, call_id)
)
SELECT process, call_id, stream_id, 'copy' AS category, name,
    device_start_ns + coalesce(earlier_ns, 0) AS start,
    device_ns, array_id, direction, bytes, segments, host_memory, time_ns, time_basis, place, flow
FROM timed LEFT JOIN shares USING (process, copy_id)
UNION ALL BY NAME FROM shown.work_slices;

CREATE MACRO if_all_equal(value) AS CASE WHEN min(value) = max(value) THEN min(value) END;

-- DuckDB cannot spill these two aggregates to disk. As tables, they can be made again without the
-- limit on memory if they meet it.
CREATE TABLE shown.batch_totals AS
SELECT process, call_id, count(*) AS copies, list(flow) FILTER (flow IS NOT NULL) AS flows,
    sum(COLUMNS(['bytes', 'segments', 'time_ns', 'wait_ns']))::BIGINT,
    if_all_equal(array_id) AS array_id, if_all_equal(name) AS name,
    if_all_equal(direction) AS direction, if_all_equal(host_memory) AS host_memory,
    if_all_equal(time_basis) AS time_basis, if_all_equal(place) AS place
FROM shown.copies_with_flows SEMI JOIN shown.batches USING (process, call_id)
GROUP BY process, call_id;

CREATE TABLE shown.work_flows AS
SELECT process, call_id, list(flow) AS flows FROM shown.work_slices GROUP BY ALL;

CREATE VIEW shown.call_slices AS
WITH copied AS (
    SELECT process, call_id, flow, bytes, segments, time_ns, wait_ns,
        array_id, name, direction, host_memory, time_basis, place
    FROM shown.copies_with_flows ANTI JOIN shown.batches USING (process, call_id)
    UNION ALL BY NAME FROM shown.batch_totals
)
SELECT c.process, c.thread AS owner, c.start - p.origin AS start, c.finish - p.origin AS finish,
    CASE
        WHEN f.result IS NOT NULL THEN 'failure'
        WHEN c.kind = 'KERNEL' THEN 'launch'
        WHEN c.kind IN ('PIN', 'UNPIN') THEN 'pinning'
        WHEN c.kind IN ('COPY', 'WAIT') THEN lower(c.kind)
        ELSE 'call'
    END AS category,
    coalesce(CASE
        WHEN f.result IS NOT NULL THEN api_call.text || ': ' || coalesce(failed.text, 'error ' || c.result)
        WHEN c.kind = 'KERNEL' THEN 'launch ' || n.name
        WHEN c.kind <> 'GRAPH' THEN k.name
    END, api_call.text, '(unknown call)') AS name,
    list_concat(CASE WHEN k.flow IS NOT NULL THEN [k.flow] END, k.flows, l.flows) AS flows,
    api_call.text AS call, k.array_id, k.direction, k.copies,
    coalesce(k.bytes, nullif(c.bytes, 0)) AS bytes, k.segments, k.host_memory, k.time_ns,
    k.time_basis, k.wait_ns, failed.text AS error,
    coalesce(CASE WHEN c.kind <> 'GRAPH' THEN k.place END, site.place) AS place
FROM calls c
JOIN shown.processes p ON p.process = c.process
LEFT JOIN copied k ON k.process = c.process AND k.call_id = c.id
LEFT JOIN shown.work_flows l ON l.process = c.process AND l.call_id = c.id
LEFT JOIN shown.strings api_call ON api_call.process = c.process AND api_call.id = c.function
LEFT JOIN shown.strings failed ON failed.process = c.process AND failed.id = c.error
LEFT JOIN shown.kernel_names n ON n.process = c.process AND n.id = c.kernel
LEFT JOIN (FROM shown.sites WHERE directive = 0) site
    ON site.process = c.process AND site.stack = c.stack
LEFT JOIN shown.failures f
    ON f.process = c.process AND f.stack = c.stack AND f.result = c.result;

CREATE VIEW shown.slices AS
SELECT process, 'thread' AS track, owner, start, finish, category, name, flows,
    * EXCLUDE (process, owner, start, finish, category, name, flows)
FROM shown.call_slices
UNION ALL BY NAME
SELECT process, 'stream' AS track, stream_id AS owner, start + device_ns AS finish, [flow] AS flows,
    * EXCLUDE (process, call_id, stream_id, device_ns, flow)
FROM shown.device_slices
UNION ALL BY NAME
SELECT s.process, 'thread' AS track, s.thread AS owner, s.start - p.origin AS start,
    s.finish - p.origin AS finish, 'staging' AS category, 'staging ' || a.name AS name, s.array_id
FROM staging_spans('named_copies') s
JOIN shown.processes p ON p.process = s.process
JOIN shown.array_names a ON a.id = s.array_id
UNION ALL BY NAME
SELECT r.process, 'ranges' AS track, r.thread AS owner, r.start - p.origin AS start,
    r.start + r.duration - p.origin AS finish, 'nvtx' AS category,
    coalesce(s.text, '(unnamed range)') AS name
FROM raw.ranges r
JOIN shown.processes p ON p.process = r.process
LEFT JOIN shown.strings s ON s.process = r.process AND s.id = r.name;
