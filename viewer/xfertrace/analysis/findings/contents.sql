-- What is known of the data that copies moved, from the recorder's comparisons and from --hash.

-- The data of an asynchronous copy is read when it is called. That proves nothing if an unfinished
-- download may still change it, or if the program can hold the copy back while it fills the buffer.
CREATE TABLE unsure_arrays AS
WITH extents AS (
    SELECT process, array_id, min(host_address) AS low, max(host_address + extent) AS high,
        bool_or(direction = 'DtoH' AND hash IS NULL AND NOT blocking AND host_memory <> 'pageable'
            AND (process, call) NOT IN (SELECT (process, call) FROM raw.comparisons)) AS is_pending,
        bool_or(NOT blocking) AS is_queued
    FROM transfers WHERE hash IS NOT NULL OR bytes >= large_copy() OR direction = 'DtoH'
    GROUP BY ALL
),
-- With a user event or a host function.
gating AS (
    SELECT DISTINCT c.process FROM all_calls c
    JOIN raw.strings name ON name.process = c.process AND name.id = c.function
    WHERE c.kind IN ('SIGNAL', 'ORDER')
        AND (c.kind = 'SIGNAL' OR name.text IN ('cuLaunchHostFunc', 'cuStreamAddCallback'))
),
pending AS (FROM extents WHERE is_pending)
SELECT array_id FROM overlapping('extents', 'pending')
UNION SELECT array_id FROM extents JOIN gating USING (process) WHERE is_queued
-- A buffer that was staged for the copy is full before the call.
EXCEPT SELECT array_id FROM group_totals JOIN group_arrays USING ("group") WHERE staging IS NOT NULL;

-- For each merged group, how its uploads compare with the last copy of exactly the same range of
-- device memory. `is_untouched` says that nothing can have written that range in between.
CREATE VIEW range_repeats AS
WITH aliased AS (
    -- These can be written under another id.
    SELECT process, unnest([id, parent]) AS device_memory, true AS is_aliased
    FROM raw.memory WHERE parent <> 0
    UNION SELECT process, id, true FROM raw.memory WHERE host_address <> 0
),
-- OpenCL forbids a kernel to write a CL_MEM_READ_ONLY buffer.
read_only AS (
    SELECT m.process, m.id AS device_memory, true AS is_read_only
    FROM raw.memory m JOIN all_calls c ON c.process = m.process AND c.id = m.call
    WHERE m.kind = 'OBJECT' AND m.parent = 0 AND c.flags & 4 <> 0
),
classed AS (
    SELECT *, is_overwritten OR is_aliased IS NOT NULL OR (has_launched AND is_read_only IS NULL)
        AS is_touched
    FROM repeats LEFT JOIN aliased USING (process, device_memory)
    LEFT JOIN read_only USING (process, device_memory)
)
SELECT merged_group AS "group", NOT bool_or(is_touched) AS is_untouched,
    sum(copies) FILTER (is_same_source AND NOT follows_download AND NOT has_hash) AS resent,
    sum(copies) FILTER (is_same_hash IS NOT NULL) AS hashed,
    sum(copies) FILTER (NOT is_same_hash) AS changed_hash,
    sum(copies) FILTER (is_same_hash AND NOT (follows_download AND is_touched)) AS same_hash,
    sum(copies) FILTER (is_same_hash AND follows_download AND NOT is_touched) AS hashed_round_trips
FROM classed JOIN group_merges USING ("group") GROUP BY ALL;

-- For each merged group, the sums of the recorder's comparisons. A copy is `same` as the earlier one
-- if nothing shows a difference, and otherwise `similar`. Two uploads to different places with no
-- launch between them only happen to have the same data. `in_place` counts those that are the same
-- as an earlier upload to their own range of device memory. `has_changed` says that new data came
-- after a repeat.
--
-- A change of under 32 lines, such as counters or stamps, says nothing of how the program uses
-- the array. So `changed_share` is null unless most pairs that were read in full differ by more.
CREATE VIEW comparison_totals AS
WITH large AS MATERIALIZED (
    SELECT process, call, merged_group AS "group", direction, bytes, hash, start, launches,
        device_address, device_memory
    FROM transfers
    SEMI JOIN raw.comparisons USING (process, call)
),
paired AS (
    SELECT k.*, c.changed_samples, nullif(c.changed_lines_plus_one, 0) - 1 AS changed_lines,
        c.is_zero, c.is_read_in_full, e."group" AS earlier_group,
        e.direction = 'DtoH' AS is_after_download,
        (e.device_memory, e.device_address) = (k.device_memory, k.device_address) AS is_in_place,
        coalesce(e.direction <> k.direction OR e.launches < k.launches OR is_in_place, false)
            AS has_earlier,
        changed_samples = 0 AND coalesce(changed_lines, 0) = 0 AND coalesce(k.hash = e.hash, true)
            AS is_equal
    FROM raw.comparisons c JOIN large k USING (process, call)
    LEFT JOIN large e ON e.process = c.process AND e.call = c.earlier
)
SELECT "group", count(*) AS compared, count(*) FILTER (has_earlier AND is_equal) AS same,
    count(*) FILTER (has_earlier AND NOT is_equal) AS similar,
    count(*) FILTER (has_earlier AND changed_samples = 0 AND NOT is_equal) AS refuted,
    coalesce(max(start) FILTER (NOT (has_earlier AND is_equal))
        > min(start) FILTER (has_earlier AND is_equal), false) AS has_changed,
    count(*) FILTER (is_zero) AS zeros, count(*) FILTER (is_read_in_full) AS confirmed,
    count(*) FILTER (is_after_download) AS follows_download,
    count(*) FILTER (is_equal AND is_in_place AND NOT is_after_download) AS in_place,
    list(DISTINCT earlier_group) FILTER (is_after_download) AS downloads,
    CASE WHEN median(changed_lines) FILTER (changed_lines > 0) >= 32 THEN
        -- The first and the last line are always sampled, so they are no measure of the rest.
        greatest(avg(64 * changed_lines / bytes), avg(greatest(changed_samples - 2, 0))
            FILTER (has_earlier) / 30)
    END AS changed_share
FROM paired GROUP BY ALL;

-- One row for each merged group of the program's own transfers. The columns are those of
-- `comparison_totals`, or for copies that the recorder did not compare, what their hashes show.
CREATE VIEW group_contents AS
WITH totals AS (
    SELECT g.process, merged_group AS "group", array_id, g.direction, sum(copies) AS copies,
        sum(bytes) AS bytes, sum(time_ns) AS time_ns, sum(staging_ns) AS staging_ns,
        min(latency) AS latency, bool_or(shares_host_memory) AS shares_host_memory
    FROM group_totals g JOIN groups_with_bandwidth b USING ("group")
    WHERE g.role NOT IN ('DESCRIPTOR', 'ARGUMENTS') AND array_id NOT IN (FROM unsure_arrays)
    GROUP BY ALL
)
SELECT totals.*,
    coalesce(compared, least(hashed + 1, copies) * (hashed IS NOT NULL)::INTEGER, 0) AS compared,
    coalesce(same, same_hash, 0) AS same,
    coalesce(follows_download, hashed_round_trips, 0) AS follows_download,
    coalesce(COLUMNS(['similar', 'refuted', 'zeros', 'confirmed', 'in_place', 'resent']), 0),
    coalesce(making, 0) AS making, coalesce(freeing, 0) AS freeing,
    coalesce(downloads, []) AS downloads, changed_share,
    coalesce(has_changed, false) OR coalesce(changed_hash > 0 AND (in_place = same OR same IS NULL),
        false) AS has_changed,
    coalesce(compared >= copies OR hashed + 1 >= copies, false) AS is_all_compared,
    coalesce(is_untouched AND coalesce(in_place = same, true), false) AS is_untouched
FROM totals LEFT JOIN comparison_totals USING ("group") LEFT JOIN range_repeats USING ("group")
LEFT JOIN temporaries t ON t.merged_group = totals."group";
