-- Views over the tables of viewer/native/tables/rows.h.

-- Each block of memory, with the calls that made and freed it. A context's end frees without one.
CREATE VIEW blocks AS
SELECT m.*, made.kind AS made_kind, made.stack, made.start, made.finish - made.start AS making,
    made.is_kept, r.time AS released,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.id END AS freed_by,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.finish - freed.start ELSE 0 END AS freeing
FROM raw.memory m
JOIN notable_calls made ON made.process = m.process AND made.id = m.call
LEFT JOIN raw.releases r ON r.process = m.process AND r.memory = m.id
ASOF LEFT JOIN (FROM notable_calls WHERE kind IN ('FREE', 'UNPIN')) freed
    ON freed.process = m.process AND freed.address = m.address
        AND coalesce(r.time, 0) >= freed.start;
