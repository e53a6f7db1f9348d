"""Copies of many rows: 2D and 3D calls, and loops with a fixed stride."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import rate, size, three_figures
from xfertrace.text import counted

# A driver copies row by row even where the rows touch. An array is told by its commonest shape.
_CALLS = """
    WITH narrow AS (
        SELECT *, (sum(copies) OVER shape, -min(start) OVER shape) AS commonness FROM alike
        WHERE width > 0 AND rows > 1 AND width < 4096 AND pitch > 0 AND is_sound
        WINDOW shape AS (PARTITION BY array_id, width, rows, pitch)
    )
    SELECT array_id, sum(all_bytes) AS bytes, sum(all_time) AS time,
        arg_max(COLUMNS(['width', 'rows', 'pitch']), commonness),
        max(segments) = 1 AS is_dense, min(plain_rate) AS plain_rate,
        sum(exposure * greatest(time_ns - latency - coalesce(bytes / plain_rate, 0), 0)) AS saving
    FROM narrow
    GROUP BY array_id
    HAVING sum(all_time) > 2 * sum(copies * (latency + coalesce(bytes / plain_rate, 0)))
        AND (min(plain_rate) IS NOT NULL OR arg_max(width, commonness) < 512)
"""

_LOOPS = """
    WITH steps AS (
        SELECT *, (sum(copies) OVER shape, -min(start) OVER shape) AS commonness
        FROM alike SEMI JOIN group_arrays earlier
            ON earlier."group" = stride_group AND earlier.array_id = alike.array_id
        WINDOW shape AS (PARTITION BY array_id, bytes, host_step, device_step)
    )
    SELECT array_id, sum(copies) AS copies, arg_max(bytes, commonness) AS width,
        arg_max(COLUMNS(['host_step', 'device_step']), commonness),
        sum(exposure * CASE WHEN bytes < large_copy()
            THEN greatest(time_ns - coalesce(bytes / plain_rate, 0), 0)
            ELSE least(latency, time_ns) END) AS saving
    FROM steps GROUP BY array_id
"""

_FLATTEN: Fixes = {None: "The rows touch, so use a plain 1D copy."}
_PACK: Fixes = {
    None: (
        "Keep that data in a contiguous buffer of its own on the host, copy it whole, and let a"
        " kernel scatter or gather it."
    )
}
_ONE_CALL: Fixes = {
    Dialect.CUDA: "Replace the loop by one cudaMemcpy2D with those pitches.",
    Dialect.OPENCL: (
        "Replace the loop by one clEnqueueWriteBufferRect or clEnqueueReadBufferRect with those"
        " pitches."
    ),
    Dialect.OPENACC: (
        "Pack the section into a contiguous array, update that once, and unpack it in a parallel"
        " loop."
    ),
    Dialect.TORCH: "Copy the whole slice at once, after .contiguous().",
    None: "Gather the pieces into one contiguous array, and copy that.",
}


def find(run: Run) -> Iterator[Finding]:
    if not run.database.has("FROM crossing_kinds WHERE rows > 1 OR stride_group IS NOT NULL"):
        return
    if rows := run.worthwhile(run.rows(_CALLS)):
        first = rows[0]
        plain = (
            first["plain_rate"]
            and f", against {three_figures(first['plain_rate'])} GB/s for contiguous data"
        )
        problem = (
            f"Copies of {run.names(rows)} have narrow rows: {first['rows']:,} of"
            f" {size(first['width'])}, {size(first['pitch'])} apart. They reach"
            f" {rate(total(rows, 'bytes'), total(rows, 'time'))} GB/s{plain or ''}."
        )
        fixes = _FLATTEN if first["is_dense"] else _PACK
        yield run.finding(
            "strided",
            rows,
            problem,
            fixes,
            is_bound=not plain,
            row_bytes=first["width"],
            pitch=first["pitch"],
        )
    if rows := run.worthwhile(run.rows(_LOOPS)):
        first = rows[0]
        problem = (
            f"A loop copies {run.names(rows)} in pieces of {first['width']:,} B,"
            f" {first['host_step']:,} B apart on the host and {first['device_step']:,} B on the"
            f" device. That adds {counted(total(rows, 'copies'), 'call')}."
        )
        yield run.finding(
            "strided", rows, problem, _ONE_CALL, row_bytes=first["width"], pitch=first["host_step"]
        )
