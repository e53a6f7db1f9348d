"""Data that is sent again, and data that is downloaded and sent straight back."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding, Note, total

TIE_ORDER = 7

# Compares each upload with the last copy of exactly the same range of device memory. `is_touched`
# says that a kernel, a fill or another copy may have written that range in between.
#
# An upload's hash is taken when it is called. The hash therefore proves nothing (`is_unsure`) if an
# unfinished download may still change the data, or if the program can hold the copy back while it
# fills the buffer.
_REPEATS = """
    -- These can be written under another id.
    WITH aliased AS (
        SELECT process, unnest([id, parent]) AS device_memory, true AS is_aliased
        FROM raw.memory WHERE parent <> 0
        UNION SELECT process, id, true FROM raw.memory WHERE host_address <> 0
    ),
    extents AS (
        SELECT process, array_id, min(host_address) AS low, max(host_address + extent) AS high,
            bool_or(direction = 'DtoH' AND hash IS NULL AND NOT blocking) AS is_pending,
            bool_or(NOT blocking) AS is_queued
        FROM transfers WHERE {has_hashes} GROUP BY ALL
    ),
    -- With a user event or a host function.
    gating AS (
        SELECT DISTINCT c.process FROM all_calls c
        JOIN raw.strings name ON name.process = c.process AND name.id = c.function
        WHERE {has_hashes}
            AND (c.kind = 'SIGNAL' OR name.text IN ('cuLaunchHostFunc', 'cuStreamAddCallback'))
    ),
    pending AS (FROM extents WHERE is_pending),
    unsure AS (
        SELECT process, array_id, true AS is_unsure FROM overlapping('extents', 'pending')
        UNION SELECT process, array_id, true FROM extents JOIN gating USING (process)
        WHERE is_queued
    ),
    -- OpenCL forbids a kernel to write a CL_MEM_READ_ONLY buffer.
    read_only AS (
        SELECT m.process, m.id AS device_memory, true AS is_read_only
        FROM raw.memory m JOIN all_calls c ON c.process = m.process AND c.id = m.call
        WHERE m.kind = 'OBJECT' AND m.parent = 0 AND c.flags & 4 <> 0
    ),
    compared AS (
        SELECT *, CASE WHEN is_unsure IS NULL THEN is_same_hash END AS is_unchanged,
            is_overwritten OR is_aliased IS NOT NULL AS is_changed,
            is_changed OR (has_launched AND is_read_only IS NULL) AS is_touched
        FROM repeats JOIN groups_with_bandwidth USING (process, "group")
        LEFT JOIN unsure USING (process, array_id)
        LEFT JOIN aliased USING (process, device_memory)
        LEFT JOIN read_only USING (process, device_memory)
    ),
    classed AS (
        SELECT *, CASE
            WHEN follows_download
                THEN CASE WHEN is_unchanged AND NOT is_touched THEN 'round_trip' END
            WHEN is_unchanged THEN CASE WHEN is_touched THEN 'restored' ELSE 'unchanged' END
            WHEN NOT is_changed AND NOT has_launched AND is_same_source THEN 'unread'
            WHEN NOT has_hash AND is_same_source
                THEN CASE host_memory WHEN 'pageable' THEN 'repeated' ELSE 'refilled' END
        END AS pattern
        FROM compared
    )
    SELECT process, array_id, pattern, sum(copies) AS copies, sum(bytes) AS bytes,
        sum(CASE pattern WHEN 'restored' THEN exposure * greatest(time_ns - latency, 0)
            WHEN 'unread' THEN last_exposed_ns
            ELSE exposed_ns END) AS saving
    FROM classed
    GROUP BY ALL
    HAVING pattern IS NOT NULL AND sum(copies) >= 2
"""


class Fix(enum.Enum):
    """Each value is the `pattern` of the query that the fix is for."""

    SEND_ONCE = "unchanged"
    RESTORE_ON_DEVICE = "restored"
    DROP_UPLOAD = "round_trip"
    SEND_WHEN_NEEDED = "unread"
    RUN_WITH_HASHES = "repeated"


@dataclass(frozen=True)
class Repeats(Figures):
    copies: int
    bytes: int


def find(run: Run) -> Iterator[Finding[Repeats] | Note[Repeats]]:
    if not run.process.has("FROM repeats"):
        return
    repeats = run.rows(_REPEATS.format(has_hashes=run.process.has("FROM repeats WHERE has_hash")))
    for fix in Fix:
        if rows := run.worthwhile(row for row in repeats if row["pattern"] == fix.value):
            yield run.finding(
                rows, Repeats.summed(rows), fix, is_upper_bound=fix is Fix.RUN_WITH_HASHES
            )
    # A pinned buffer is usually refilled between its uploads, so sending it again is only a note.
    rows = run.worthwhile(row for row in repeats if row["pattern"] == "refilled")
    if run.matters(total(rows, "saving") / 10):
        yield Note(Repeats.summed(rows), run.names(rows))
