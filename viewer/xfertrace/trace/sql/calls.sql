-- One row for each call. `finish` and `result` are null if it never returned.
CREATE TABLE calls AS
SELECT
    c.process, c.id, c.kind, c.function, c.stack, c.thread, c.stream, c.device, c.blocking,
    c.kernel, c.bytes, c.flags, c."range", c.awaits,
    c.time + coalesce(r.delay, 0) AS start,
    c.time + r.delay + r.duration AS finish,
    -- An OpenCL command can fail after its call has succeeded.
    coalesce(late.result, r.result) AS result,
    coalesce(late.error, r.error) AS error,
    nullif(r.correlation, 0) AS correlation,
    nullif(r.event, 0) AS event,
    nullif(r.address, 0) AS mapped_address
FROM raw.calls c
LEFT JOIN raw.returns r ON r.process = c.process AND r.call = c.id
LEFT JOIN (SELECT * FROM raw.device_work WHERE result <> 0) late
    ON late.process = r.process AND late.correlation = r.correlation;
