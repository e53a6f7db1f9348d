-- Views over the tables of viewer/native/tables/rows.h. Each is made when a query first names it.

-- The calls that pass the command's filter.
CREATE VIEW calls AS FROM all_calls WHERE is_kept;

-- `since` is the start of the calls' timing span, and `time_ns` their time as `outermost_ns` has it.
-- Only waits are told apart by their stacks.
CREATE TABLE call_totals AS
SELECT process, device, kind, timing_span AS since,
    CASE WHEN kind = 'WAIT' AND NOT is_joined THEN stack END AS waiting_stack, count(*) AS calls,
    count(*) FILTER (result = 0) AS succeeded, sum(outermost_ns) AS time_ns
FROM calls GROUP BY ALL;

-- Each block of memory, with the calls that made and freed it. Memory that goes with its
-- context has no freeing call. `making` and `freeing` are the calls' durations in nanoseconds.
-- A block that `is_carried` was made between windows, and how long that took is not known.
CREATE VIEW blocks AS
SELECT m.*, made.kind AS made_kind, made.stack, made.start, made.finish - made.start AS making,
    made.thread = 0 AS is_carried, made.is_kept, made.stream <> 0 AS is_in_stream, r.time AS released,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.stack END AS freeing_stack,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.id END AS freed_by,
    CASE WHEN r.time <= freed.finish + 1000 THEN freed.finish - freed.start ELSE 0 END AS freeing
FROM raw.memory m
JOIN all_calls made ON made.process = m.process AND made.id = m.call
LEFT JOIN raw.releases r ON r.process = m.process AND r.memory = m.id
ASOF LEFT JOIN (FROM all_calls WHERE kind IN ('FREE', 'UNPIN')) freed
    ON freed.process = m.process AND freed.address = m.address
        AND coalesce(r.time, 0) >= freed.start;

-- The blocks that were still live when the window that made them closed. Any number of copies may
-- have used them after that.
CREATE VIEW outliving_blocks AS
SELECT b.process, b.id
FROM blocks b
ASOF JOIN (SELECT process, start, max(finish) AS finish FROM raw.windows GROUP BY ALL) w
    ON w.process = b.process AND b.start >= w.start
WHERE w.finish <> 0 AND coalesce(b.released > w.finish, true);

-- A program can make a new stream or NVTX range for each copy, and each such copy is then a group.
-- Neither has any bearing on a copy's name, so groups that differ in nothing else are merged before
-- they are named. `merged_group` is the lowest of their ids. Groups with an address that is also
-- copied from another origin are merged only with those of the same address, because naming joins
-- the two origins into one array by it.
CREATE TABLE group_merges AS
WITH origins AS (
    SELECT "group", process, direction, other_address, other_memory,
        min("group") OVER (PARTITION BY process, direction, stack, allocation_stack, device_slot,
            host_buffer, searched_call, searched_item, source_label, target_label, directive, role,
            item_list, file_mapping, device_global, host_memory, staging, array_memory,
            staging_label, staging_stack, staging_search, inspection, receiver, time_basis,
            device) AS origin
    FROM group_totals
),
addresses AS (
    SELECT "group", origin,
        CASE WHEN min(origin) OVER same <> max(origin) OVER same
            THEN (other_address, other_memory) END AS shared_address
    FROM origins WINDOW same AS (PARTITION BY process, direction, other_address, other_memory)
)
SELECT "group", min("group") OVER (PARTITION BY origin, shared_address) AS merged_group
FROM addresses;

-- Clamps a sum to 64 bits, as the sums in `group_totals` are. DuckDB's sums have 128 bits, and take
-- several times as long to reach Python.
CREATE MACRO saturated(total) AS coalesce(TRY_CAST(total AS BIGINT), 9223372036854775807);

-- Users are shown the kind of memory of their own array, and not that of a buffer in between.
CREATE MACRO memory_of_array(staging, array_memory, host_memory) AS
    CASE WHEN staging IS NULL THEN host_memory ELSE array_memory END;

-- The columns of `group_totals`, for the merged groups. Each has one row, or one for each of its
-- streams or ranges if they are asked for. Otherwise `stream` and `range` are null.
CREATE MACRO merged_groups(by_stream := false, by_range := false) AS TABLE
SELECT merged_group AS "group", process, direction, stack, allocation_stack, device_slot,
    host_buffer, searched_call, searched_item, source_label, target_label, directive, role,
    item_list, file_mapping, device_global, memory_of_array(staging, array_memory, g.host_memory) AS host_memory,
    staging, staging_label, staging_stack, staging_search, inspection, receiver, time_basis,
    device,
    CASE WHEN by_stream THEN g.stream END AS stream,
    CASE WHEN by_range THEN g."range" END AS "range",
    min(COLUMNS(['start', 'first_id', 'file_offset', 'device_offset'])),
    max(COLUMNS(['last_start', 'other_end'])),
    min((other_address, other_memory))[1] AS other_address,
    min((other_address, other_memory))[2] AS other_memory,
    saturated(sum(COLUMNS(['copies', 'inferred_copies', 'descriptor_copies', 'bytes', 'time_ns',
        'staging_ns', 'host_ns']))),
    CASE WHEN count(segments) = count(*) THEN saturated(sum(segments)) END AS segments,
    CASE WHEN count(wait_ns) = count(*) THEN saturated(sum(wait_ns)) END AS wait_ns,
    CASE WHEN count(device_ns) = count(*) THEN saturated(sum(device_ns)) END AS device_ns
FROM group_totals g JOIN group_merges USING ("group")
GROUP BY ALL;
