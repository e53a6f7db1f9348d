CREATE TABLE failed_work AS FROM raw.device_work WHERE result <> 0;

-- One row for each call. `finish` and `result` are null if it never returned.
CREATE TABLE calls AS
-- In slices of raw.calls.id
SELECT
    c.process, c.id, c.kind, c.function, c.stack, c.thread, c.stream, c.device, c.blocking,
    c.kernel, c.bytes, c.address, c.flags, c."range", c.awaits,
    c.time + coalesce(r.delay, 0) AS start,
    c.time + r.delay + r.duration AS finish,
    -- An OpenCL command can fail after its call has succeeded.
    coalesce(late.result, r.result) AS result,
    coalesce(late.error, r.error) AS error,
    late.result IS NOT NULL AS failed_later,
    nullif(r.correlation, 0) AS correlation,
    nullif(r.event, 0) AS event,
    nullif(r.address, 0) AS mapped_address
FROM (FROM raw.calls WHERE in_slice(id)) c
LEFT JOIN (FROM raw.returns WHERE in_slice(call)) r ON r.process = c.process AND r.call = c.id
LEFT JOIN failed_work late
    ON late.process = r.process AND late.correlation = r.correlation;

-- Each block of memory, with the calls that made and freed it. A context's end frees without one.
CREATE VIEW blocks AS
SELECT m.*, made.kind AS made_kind, made.stack, made.start, made.finish - made.start AS making,
    r.time AS released,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.id END AS freed_by,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.finish - freed.start ELSE 0 END AS freeing
FROM raw.memory m
JOIN calls made ON made.process = m.process AND made.id = m.call
LEFT JOIN raw.releases r ON r.process = m.process AND r.memory = m.id
ASOF LEFT JOIN (FROM calls WHERE kind IN ('FREE', 'UNPIN')) freed
    ON freed.process = m.process AND freed.address = m.address
        AND coalesce(r.time, 0) >= freed.start;
