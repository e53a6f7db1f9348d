"""Copies of many rows: 2D and 3D calls, and loops with a fixed stride."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding

TIE_ORDER = 5

# A driver copies row by row, even where the rows touch. An array that is copied in several shapes
# is reported with the commonest.
_CALLS = """
    WITH narrow AS (
        SELECT *, (sum(copies) OVER shape, -min(start) OVER shape) AS commonness
        FROM transfer_totals
        WHERE width > 0 AND rows > 1 AND width < 4096 AND pitch > 0 AND has_reliable_time
        WINDOW shape AS (PARTITION BY array_id, width, rows, pitch)
    )
    SELECT process, array_id, sum(all_bytes) AS bytes, sum(all_time) AS time,
        arg_max(COLUMNS(['width', 'rows', 'pitch']), commonness),
        max(segments) = 1 AS is_dense, min(plain_rate) AS plain_rate,
        sum(exposure * greatest(time_ns - latency - coalesce(bytes / plain_rate, 0), 0)) AS saving
    FROM narrow
    GROUP BY process, array_id
    HAVING sum(all_time) > 2 * sum(copies * (latency + coalesce(bytes / plain_rate, 0)))
        AND (min(plain_rate) IS NOT NULL OR arg_max(width, commonness) < 512)
"""

_LOOPS = """
    WITH steps AS (
        SELECT *, (sum(copies) OVER shape, -min(start) OVER shape) AS commonness
        FROM transfer_totals SEMI JOIN group_arrays earlier
            ON earlier."group" = stride_group AND earlier.array_id = transfer_totals.array_id
        WINDOW shape AS (PARTITION BY array_id, bytes, host_step, device_step)
    )
    SELECT process, array_id, sum(copies) AS copies, arg_max(bytes, commonness) AS width,
        arg_max(COLUMNS(['host_step', 'device_step']), commonness),
        sum(exposure * CASE WHEN bytes < large_copy()
            THEN greatest(time_ns - coalesce(bytes / plain_rate, 0), 0)
            ELSE least(latency, time_ns) END) AS saving
    FROM steps GROUP BY process, array_id
"""


class Fix(enum.Enum):
    COPY_AS_1D = enum.auto()
    PACK_ON_HOST = enum.auto()
    USE_ONE_CALL = enum.auto()


@dataclass(frozen=True)
class NarrowRows(Figures):
    rows: int
    width: int
    pitch: int
    # The GB/s of contiguous copies from the same kind of memory, if the run shows it.
    plain_rate: float | None
    bytes: int
    time_ns: int


@dataclass(frozen=True)
class StridedLoop(Figures):
    width: int
    host_step: int
    device_step: int
    copies: int


def find(run: Run) -> Iterator[Finding[NarrowRows] | Finding[StridedLoop]]:
    if not run.process.has("FROM transfer_totals WHERE rows > 1 OR stride_group IS NOT NULL"):
        return
    if rows := run.worthwhile(run.rows(_CALLS)):
        shape = {key: rows[0][key] for key in ("rows", "width", "pitch", "plain_rate")}
        fix = Fix.COPY_AS_1D if rows[0]["is_dense"] else Fix.PACK_ON_HOST
        narrow = NarrowRows.summed(rows, **shape)
        yield run.finding(rows, narrow, fix, is_upper_bound=not narrow.plain_rate)
    if rows := run.worthwhile(run.rows(_LOOPS)):
        shape = {key: rows[0][key] for key in ("width", "host_step", "device_step")}
        yield run.finding(rows, StridedLoop.summed(rows, **shape), Fix.USE_ONE_CALL)
