"""Data that is sent again, and data that goes down and comes straight back."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import size
from xfertrace.text import counted

# Each upload, against the last copy of exactly its range of device memory.
#   is_touched  a kernel, a fill or another copy may have written the range in between
# An upload's hash is taken at its call. So it says nothing if an unfinished download may change the
# data, or if the program can hold a copy back while it fills the buffer.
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
        FROM moves WHERE {has_hashes} GROUP BY ALL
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
        FROM repeats JOIN rated_groups USING (process, "group")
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
    SELECT array_id, pattern, sum(copies) AS copies, sum(bytes) AS bytes,
        sum(CASE pattern WHEN 'restored' THEN exposure * greatest(time_ns - latency, 0)
            WHEN 'unread' THEN last_exposed_ns
            ELSE exposed_ns END) AS saving
    FROM classed
    GROUP BY ALL
    HAVING pattern IS NOT NULL AND sum(copies) >= 2
"""

_ASK_FOR_HASHES: Fixes = {
    None: "Run with --hash (XFERTRACE_HASH=1) to learn whether its content changes."
}
_SEND_ONCE: Fixes = {
    Dialect.OPENACC: "Update it only when it has changed.",
    None: "Upload it once, or only when it has changed.",
}
_RESTORE: Fixes = {
    Dialect.CUDA: (
        "Keep an original on the device, and restore from it with a device-to-device cudaMemcpy."
    ),
    Dialect.OPENCL: (
        "Keep an original on the device, and restore from it with clEnqueueCopyBuffer. "
        "A buffer made with CL_MEM_READ_ONLY would show that no kernel writes it."
    ),
    Dialect.TORCH: "Keep an original on the device, and take a .clone() of it.",
    None: "Keep an original on the device, and restore from it there.",
}

# What was seen, the fix, and whether the saving is only a bound.
_PATTERNS: dict[str, tuple[str, Fixes, bool]] = {
    "unchanged": (
        "sent again unchanged, and nothing on the device can have written it in between.",
        _SEND_ONCE,
        False,
    ),
    "restored": (
        (
            "sent again unchanged. A kernel or another copy may have written the device's copy in"
            " between."
        ),
        _RESTORE,
        False,
    ),
    "round_trip": (
        "sent back just as it was downloaded, while the device still had it.",
        {None: "Drop the upload, and the download too if the host does not read it."},
        False,
    ),
    "unread": (
        "sent to the same range again before anything on the device could have used the last.",
        {None: "Send it once, just before the kernel that needs it."},
        False,
    ),
    "repeated": ("sent again from and to the same range.", _ASK_FOR_HASHES, True),
}


def find(run: Run) -> Iterator[Finding]:
    if not run.database.has("FROM repeats"):
        return
    repeats = run.rows(_REPEATS.format(has_hashes=run.database.has("FROM repeats WHERE has_hash")))
    for pattern in (*_PATTERNS, "refilled"):
        rows = run.worthwhile(row for row in repeats if row["pattern"] == pattern)
        if not rows:
            continue
        copies, size_in_all = total(rows, "copies"), size(total(rows, "bytes"))
        is_plural = len({run.arrays[row["array_id"]].name for row in rows}) > 1
        subject = (
            f"{counted(copies, 'time')} ({size_in_all}), {run.names(rows)}"
            f" {'were' if is_plural else 'was'}"
        )
        if pattern in _PATTERNS:
            seen, fixes, is_bound = _PATTERNS[pattern]
            yield run.finding(
                "redundant",
                rows,
                f"{subject} {seen}",
                fixes,
                is_bound=is_bound,
                pattern=pattern,
                copies=copies,
            )
        elif run.matters(total(rows, "saving") / 10):
            # A pinned buffer is usually refilled, so this alone is no fault.
            run.remarks.append(f"{subject} {_PATTERNS['repeated'][0]} {_ASK_FOR_HASHES[None]}")
