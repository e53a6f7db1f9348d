-- The contiguous runs on one side. interpose/record/shape.cpp has the same rule.
CREATE MACRO side_segments(width, height, depth, pitch, slice_pitch) AS CASE
    WHEN pitch = 0 OR least(width, height, depth) = 0 THEN 1
    WHEN height > 1 AND pitch <> width THEN height * depth
    WHEN depth > 1 AND slice_pitch <> width * height THEN depth
    ELSE 1
END;

-- One row for each copy that a successful call asked for, whether or not anything moved.
CREATE TABLE requests AS
SELECT
    k.process, k.id, k.parent AS call, k.direction, k.bytes, k.cause, k.needless, k.graph_node,
    CASE WHEN k.host_memory <> 'NO_HOST_MEMORY' THEN lower(k.host_memory) END AS host_memory,
    k.source, coalesce(c.mapped_address, k.target) AS target, k.source_memory, k.target_memory,
    k.width, k.height, k.depth,
    k.source_pitch, k.source_slice_pitch, k.target_pitch, k.target_slice_pitch,
    k.source_device, k.target_device, k.source_label, k.target_label,
    k.directive, k.role, k.items, k.file_mapping, k.position,
    greatest(
        side_segments(k.width, k.height, k.depth, k.source_pitch, k.source_slice_pitch),
        side_segments(k.width, k.height, k.depth, k.target_pitch, k.target_slice_pitch)
    ) AS segments,
    c.kind = 'GRAPH' AS in_graph,
    coalesce(nullif(k.node_stack, 0), c.stack) AS stack,
    c.thread, c."range", c.stream, c.device, c.blocking, c.start, c.finish, c.correlation,
    count(*) OVER same_call AS call_copies,
    (sum(k.bytes) OVER same_call)::BIGINT AS call_bytes
FROM raw.copies k
JOIN calls c ON c.process = k.process AND c.id = k.parent
WHERE c.result = 0
WINDOW same_call AS (PARTITION BY k.process, k.parent);
