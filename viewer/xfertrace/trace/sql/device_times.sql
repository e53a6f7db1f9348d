-- The device's records. Work cannot start well before its call, so such a time counts as missing.
CREATE TABLE called_work AS
-- In slices of raw.device_work.correlation
WITH checked AS (
    SELECT w.*, c.id AS call, c.kind AS call_kind, c.stream, c.device, c.start AS submitted,
        c.finish AS returned,
        NOT w.untimed AND w.start > coalesce(c.start - 1000000, 0) AS is_timed
    FROM raw.device_work w
    LEFT JOIN (FROM calls WHERE in_slice(correlation)) c USING (process, correlation)
    WHERE w.result = 0 AND in_slice(w.correlation)
)
SELECT process, call, call_kind, kernel, kind, direction, bytes, graph_node,
    stream, device, submitted, returned,
    CASE WHEN is_timed THEN start END AS start,
    CASE WHEN is_timed THEN start + duration END AS finish
FROM checked;

CREATE VIEW device_work AS SELECT * EXCLUDE (stream, device, submitted, returned) FROM called_work;

-- Nearly every call has one copy and at most one record, which need no matching. These are the
-- others, and the calls that have a record but no copy.
CREATE TABLE complex_calls AS
-- In slices of raw.calls.id
SELECT process, call FROM (
    SELECT process, call, 1 AS records, 0 AS copies FROM device_work
    WHERE kind = 'COPY' AND in_slice(call)
    UNION ALL SELECT process, parent, 0, 1 FROM raw.copies WHERE in_slice(parent)
)
GROUP BY ALL HAVING sum(records) > least(sum(copies), 1);

INSERT INTO complex_calls
SELECT process, call FROM batches
UNION SELECT process, id FROM calls WHERE kind = 'GRAPH' OR result IS DISTINCT FROM 0
UNION SELECT process, call FROM device_work WHERE call IS NULL;

CREATE TABLE complex_requests AS
SELECT process, id, call, bytes, direction, graph_node, call_copies, in_graph
FROM requests SEMI JOIN complex_calls USING (process, call);

CREATE TABLE complex_work AS
SELECT * FROM device_work w
SEMI JOIN complex_calls c ON c.process = w.process AND c.call IS NOT DISTINCT FROM w.call
WHERE kind = 'COPY';

-- Records and copies meet in groups. A call with one copy is one group. In a graph, a node is a
-- group. What remains of a call is grouped by direction: a batch gets one record for several
-- copies, and the nodes of a child graph are renumbered.
CREATE VIEW matched_nodes AS
SELECT process, call, graph_node FROM complex_requests WHERE graph_node <> 0
INTERSECT
SELECT process, call, graph_node FROM complex_work WHERE graph_node <> 0;

CREATE MACRO group_of(is_alone, node, direction) AS
    CASE WHEN is_alone THEN '' ELSE coalesce(node::VARCHAR, direction) END;

CREATE TABLE request_groups AS
SELECT r.process, r.id, r.call, r.bytes,
    r.call_copies = 1 AND NOT r.in_graph AS is_alone,
    group_of(is_alone, n.graph_node, r.direction) AS "group"
FROM complex_requests r
LEFT JOIN matched_nodes n USING (process, call, graph_node);

CREATE TABLE work_groups AS
WITH asked AS (
    SELECT process, call, "group", count(*) AS copies, sum(bytes)::BIGINT AS bytes,
        any_value(is_alone) AS is_alone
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
    FROM complex_work w
    LEFT JOIN matched_nodes n USING (process, call, graph_node)
    LEFT JOIN (SELECT process, call FROM asked WHERE is_alone) alone USING (process, call)
    GROUP BY ALL
)
SELECT done.*, asked.copies, asked.bytes,
    coalesce(asked.is_alone OR device_bytes <= asked.bytes, false) AS is_matched
FROM done
LEFT JOIN asked USING (process, call, "group");
