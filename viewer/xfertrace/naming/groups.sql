CREATE VIEW sides AS
SELECT *,
    CASE direction WHEN 'DtoH' THEN source ELSE target END AS device_address,
    CASE direction WHEN 'DtoH' THEN source_memory ELSE target_memory END AS device_memory,
    CASE direction WHEN 'DtoH' THEN target ELSE source END AS other_address
FROM transfers;

CREATE TABLE searched AS
SELECT process, stack, source, target, source_memory, target_memory, min(call) AS searched_call,
    arg_min_null(batch_item, call) AS searched_item
FROM copies k
SEMI JOIN raw.pointer_searches s
    ON s.process = k.process AND s.call = k.call AND s.item = coalesce(k.batch_item, 0)
GROUP BY ALL;

CREATE TABLE in_globals AS
-- A module that is loaded later can have its variables at the same addresses.
WITH globals AS (
    SELECT m.process, m.name, m.address, m.address + greatest(m.bytes, 1) AS "end",
        min(c.start) AS start
    FROM raw.memory m JOIN calls c ON c.process = m.process AND c.id = m.call
    WHERE m.kind = 'GLOBAL'
    GROUP BY ALL
)
SELECT k.process, k.id, arg_max(g.name, g.start) AS name
FROM (FROM sides WHERE device_memory = 0) k
JOIN globals g ON g.process = k.process AND k.device_address >= g.address
    AND k.device_address < g."end" AND g.start <= k.start
GROUP BY ALL;

CREATE TABLE allocation_stacks AS
SELECT m.process, m.id, c.stack
FROM raw.memory m JOIN calls c ON c.process = m.process AND c.id = m.call;

-- A group is the copies of one stack to or from the memory that one stack allocated. Those of a
-- buffer that the recorder searched for are apart, with the call at which it did.
-- Its id is a hash, as numbering the groups would take a sort of every copy.
CREATE VIEW grouped AS
SELECT k.*, k.other_address - file.address + file."offset" AS file_offset,
    coalesce(allocation.stack, 0) AS allocation_stack,
    coalesce(s.searched_call, 0) AS searched_call, s.searched_item,
    file.path AS mapped_file, g.name AS device_global,
    (hash(
        k.process, k.direction, k.stack, allocation.stack, s.searched_call, s.searched_item,
        k.source_label, k.target_label, k.directive, k.role, file.path, g.name,
        k.host_memory, k.time_basis, k.stream, k."range", len(k.items), k.items
    ) >> 1)::BIGINT AS "group"
FROM sides k
LEFT JOIN searched s USING (process, stack, source, target, source_memory, target_memory)
LEFT JOIN allocation_stacks allocation
    ON allocation.process = k.process AND allocation.id = k.device_memory
LEFT JOIN raw.file_mappings file ON file.process = k.process AND file.id = k.file_mapping
LEFT JOIN in_globals g ON g.process = k.process AND g.id = k.id;

CREATE TABLE copy_groups AS
SELECT "group", k.process, k.direction, k.stack, allocation_stack, searched_call, searched_item,
    k.source_label, k.target_label, k.directive, k.role, k.items, mapped_file, device_global,
    k.host_memory, k.time_basis, k.stream, k."range",
    min(other_address) AS other_address,
    min(CASE k.direction WHEN 'DtoD' THEN k.source_memory END) AS other_memory,
    min(file_offset) AS file_offset,
    min(k.device) AS device,
    count(*) AS copies,
    count(*) FILTER (k.is_inferred) AS inferred_copies,
    count(*) FILTER (k.role = 'DESCRIPTOR') AS descriptor_copies,
    sum(k.bytes) AS bytes, sum(k.segments) AS segments,
    sum(k.time_ns) AS time_ns, sum(k.host_ns) AS host_ns,
    CASE WHEN count(k.wait_ns) = count(*) THEN sum(k.wait_ns) END AS wait_ns,
    CASE WHEN count(k.device_ns) = count(*) THEN sum(k.device_ns) END AS device_ns,
    min(k.start) AS start, min(k.id) AS first_id
FROM grouped k
GROUP BY ALL;

SELECT * EXCLUDE (start, first_id) FROM copy_groups ORDER BY start, first_id
