-- The rows of the documented tables, over those of lookups.py. The first line of each view ties a
-- row to the trace, and is left out of the table.

CREATE VIEW shown.copy_rows AS
SELECT k.process, k.id AS copy_id, k.call AS call_id, k.stream AS stream_id, site.place,
    k.array_id, a.name, a.device_name, k.direction, k.bytes, k.segments,
    memory_of_array(k.staging, k.array_memory, k.host_memory) AS host_memory,
    k.is_inferred AS inferred, k.start - p.origin AS start_ns,
    k.time_ns + coalesce(k.staging_ns, 0) AS time_ns, k.time_basis, k.host_ns, k.wait_ns,
    k.device_start - p.origin AS device_start_ns, k.device_ns,
    api_call.text AS call, site.file, site.line, site.function, nvtx.text AS nvtx_range,
    d.api, d.ordinal AS device, nullif(k.stream, 0) AS stream, k.thread,
    p.pid, p.rank, p.host, p.job, d.uuid AS device_uuid,
    nullif(k.staging, 'unknown') AS staging, coalesce(k.staging_ns, 0) AS staging_ns,
    CASE WHEN k.direction IN ('HtoD', 'HtoH') THEN -nullif(k.host_buffer, 0)
        ELSE nullif(k.source_memory, 0) END AS source_buffer,
    CASE WHEN k.direction = 'DtoH' THEN -nullif(k.host_buffer, 0)
        ELSE nullif(k.target_memory, 0) END AS target_buffer
FROM named_copies k
JOIN shown.processes p ON p.process = k.process
JOIN shown.array_names a ON a.id = k.array_id
LEFT JOIN shown.sites site
    ON site.process = k.process AND site.stack = k.stack AND site.directive = k.directive
LEFT JOIN shown.strings api_call ON api_call.process = k.process AND api_call.id = k.function
LEFT JOIN shown.strings nvtx ON nvtx.process = k.process AND nvtx.id = k."range"
LEFT JOIN shown.devices d ON d.process = k.process AND d.id = k.device;

-- A launch counts with or without a device record. A graph's kernels are known by their records only.
CREATE VIEW shown.kernel_rows AS
SELECT c.process, c.id AS call_id, c.stream AS stream_id, site.place,
    n.name, n.signature, c.kind = 'GRAPH' AS in_graph,
    c.start - p.origin AS start_ns,
    CASE WHEN c.kind = 'KERNEL' THEN c.finish - c.start END AS host_ns,
    w.start - p.origin AS device_start_ns, w.finish - w.start AS device_ns,
    site.file, site.line, site.function, nvtx.text AS nvtx_range,
    d.api, d.ordinal AS device, nullif(c.stream, 0) AS stream, c.thread,
    p.pid, p.rank, p.host, p.job, d.uuid AS device_uuid
FROM (FROM calls WHERE kind IN ('KERNEL', 'GRAPH') AND result = 0) c
JOIN shown.processes p ON p.process = c.process
LEFT JOIN (FROM device_work WHERE kind = 'KERNEL') w ON w.process = c.process AND w.call = c.id
LEFT JOIN shown.kernel_names n
    ON n.process = c.process AND n.id = coalesce(nullif(c.kernel, 0), w.kernel)
LEFT JOIN (FROM shown.sites WHERE directive = 0) site
    ON site.process = c.process AND site.stack = c.stack
LEFT JOIN shown.strings nvtx ON nvtx.process = c.process AND nvtx.id = c."range"
LEFT JOIN shown.devices d ON d.process = c.process AND d.id = c.device
WHERE c.kind = 'KERNEL' OR w.call IS NOT NULL;
