-- The device's records. Work cannot start well before its call, so such a time counts as missing.
CREATE TABLE device_work AS
WITH checked AS (
    SELECT w.*, c.id AS call, c.kind AS call_kind,
        NOT w.untimed AND w.start > coalesce(c.start - 1000000, 0) AS is_timed
    FROM raw.device_work w
    LEFT JOIN calls c USING (process, correlation)
    WHERE w.result = 0
)
SELECT process, call, call_kind, kernel, kind, direction, bytes, graph_node,
    CASE WHEN is_timed THEN start END AS start,
    CASE WHEN is_timed THEN start + duration END AS finish
FROM checked;

-- Records and copies meet in groups. A call with one copy is one group. In a graph, a node is a
-- group. What remains of a call is grouped by direction: a batch gets one record for several copies,
-- and the nodes of a child graph are renumbered.
CREATE VIEW matched_nodes AS
SELECT process, call, graph_node FROM requests WHERE graph_node <> 0
INTERSECT
SELECT process, call, graph_node FROM device_work WHERE graph_node <> 0 AND kind = 'COPY';

CREATE MACRO group_of(is_alone, node, direction) AS
    CASE WHEN is_alone THEN '' ELSE coalesce(node::VARCHAR, direction) END;

CREATE TABLE request_groups AS
SELECT r.process, r.id, r.call, r.bytes,
    r.call_copies = 1 AND NOT r.in_graph AS is_alone,
    group_of(is_alone, n.graph_node, r.direction) AS "group"
FROM requests r
LEFT JOIN matched_nodes n USING (process, call, graph_node);

CREATE TABLE work_groups AS
WITH asked AS (
    SELECT process, call, "group", count(*) AS copies, sum(bytes)::BIGINT AS bytes, any_value(is_alone) AS is_alone
    FROM request_groups
    GROUP BY ALL
),
done AS (
    SELECT w.process, w.call,
        group_of(alone.call IS NOT NULL, n.graph_node, w.direction) AS "group",
        count(*) AS records,
        sum(w.bytes)::BIGINT AS device_bytes,
        CASE WHEN count(w.start) = count(*) THEN min(w.start) END AS start,
        max(w.finish) AS finish,
        sum(w.finish - w.start)::BIGINT AS duration
    FROM device_work w
    LEFT JOIN matched_nodes n USING (process, call, graph_node)
    LEFT JOIN (SELECT process, call FROM asked WHERE is_alone) alone USING (process, call)
    WHERE w.kind = 'COPY'
    GROUP BY ALL
)
SELECT done.*, asked.copies, asked.bytes,
    coalesce(asked.is_alone OR device_bytes <= asked.bytes, false) AS is_matched
FROM done
LEFT JOIN asked USING (process, call, "group");
