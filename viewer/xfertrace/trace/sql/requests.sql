-- The contiguous runs on one side. interpose/record/shape.cpp has the same rule.
CREATE MACRO side_segments(width, height, depth, pitch, slice_pitch) AS CASE
    WHEN pitch = 0 OR least(width, height, depth) = 0 THEN 1
    WHEN height > 1 AND pitch <> width THEN height * depth
    WHEN depth > 1 AND slice_pitch <> width * height THEN depth
    ELSE 1
END;

-- The calls with several copies.
CREATE TABLE batches AS
SELECT process, parent AS call, count(*) AS copies, sum(bytes)::BIGINT AS bytes
FROM raw.copies
SEMI JOIN (SELECT process, parent FROM raw.copies WHERE position > 0) USING (process, parent)
GROUP BY ALL;

-- What most copies lack has a table of its own, so that the long tables stay narrow.
CREATE TABLE copy_details AS
SELECT process, id, width, height, depth,
    source_pitch, source_slice_pitch, target_pitch, target_slice_pitch,
    source_origin, target_origin, source_device, target_device, source_label, target_label,
    directive, role, items, file_mapping, position,
    greatest(
        side_segments(width, height, depth, source_pitch, source_slice_pitch),
        side_segments(width, height, depth, target_pitch, target_slice_pitch)
    ) AS segments
FROM raw.copies
WHERE role <> 'NO_ROLE' OR (
    width | height | depth | source_pitch | source_slice_pitch | target_pitch | target_slice_pitch
    | source_device | target_device | source_label | target_label | directive | file_mapping
    | position | len(items) | len(source_origin) | len(target_origin)
) <> 0;

-- One row for each copy that a successful call asked for, whether or not anything moved.
CREATE VIEW requests AS
SELECT
    k.process, k.id, k.parent AS call, k.direction, k.bytes, k.cause, k.needless, k.graph_node,
    CASE WHEN k.host_memory <> 'NO_HOST_MEMORY' THEN lower(k.host_memory) END AS host_memory,
    k.source, coalesce(c.mapped_address, k.target) AS target, k.source_memory, k.target_memory,
    c.kind = 'GRAPH' AS in_graph,
    coalesce(nullif(k.node_stack, 0), c.stack) AS stack,
    c.thread, c."range", c.stream, c.device, c.blocking, c.start, c.finish,
    coalesce(b.copies, 1) AS call_copies, coalesce(b.bytes, k.bytes) AS call_bytes
FROM raw.copies k
JOIN calls c ON c.process = k.process AND c.id = k.parent
LEFT JOIN batches b ON b.process = k.process AND b.call = k.parent
WHERE c.result = 0;
