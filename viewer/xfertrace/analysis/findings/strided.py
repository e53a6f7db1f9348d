"""Copies of many rows: 2D and 3D calls, and loops with a fixed stride."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.findings.small_copies import joined
from xfertrace.analysis.replay import Edit, Trait
from xfertrace.model.findings import Figures
from xfertrace.trace.database import Row

# A driver copies row by row, even where the rows touch. An array that is copied in several shapes
# is reported with the commonest.
_CALLS = """
    WITH narrow AS (
        SELECT *, (sum(copies) OVER shape, -min(start) OVER shape) AS commonness
        FROM transfer_totals
        WHERE width > 0 AND rows > 1 AND width < 4096 AND pitch > 0 AND has_reliable_time
        WINDOW shape AS (PARTITION BY array_id, width, rows, pitch)
    )
    SELECT process, array_id, list(DISTINCT merged_group) AS groups,
        sum(all_bytes) AS bytes, sum(all_time) AS time,
        arg_max(COLUMNS(['width', 'rows', 'pitch']), commonness),
        max(segments) = 1 AS is_dense, min(plain_rate) AS plain_rate,
        min(latency) AS latency,
        sum(copies * greatest(time_ns - narrow.latency - coalesce(bytes / narrow.plain_rate, 0), 0))
            AS stake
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
    SELECT process, array_id, list(DISTINCT merged_group) AS groups, sum(copies) AS copies,
        arg_max(bytes, commonness) AS width,
        arg_max(COLUMNS(['host_step', 'device_step']), commonness),
        min(plain_rate) AS rate, bool_and(host_block <> 0) AS is_one_block,
        sum(copies * CASE WHEN bytes < large_copy()
            THEN greatest(time_ns - coalesce(bytes / plain_rate, 0), 0)
            ELSE least(latency, time_ns) END) AS stake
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
    # The pieces are known to lie in one allocation on the host, as they do on the device.
    is_one_block: bool
    copies: int


def _narrow_rows(rows: Sequence[Row]) -> NarrowRows:
    shape = {key: rows[0][key] for key in ("rows", "width", "pitch", "plain_rate")}
    return NarrowRows.summed(rows, **shape)


def _loop(rows: Sequence[Row]) -> StridedLoop:
    shape = {key: rows[0][key] for key in ("width", "host_step", "device_step", "is_one_block")}
    return StridedLoop.summed(rows, **shape)


def find(run: Run) -> Iterator[Proposal[NarrowRows] | Proposal[StridedLoop]]:
    def flattened(row: Row) -> Iterator[Edit]:
        yield Edit(
            run.groups(row),
            traits=Trait.HAS_ROWS,
            latency=row["latency"],
            rate=row["plain_rate"] or 0,
            scale=1 if row["plain_rate"] else 0,
        )

    def merged(row: Row) -> Iterator[Edit]:
        yield joined(run, row, Trait.MAY_STRIDE)

    if not run.process.has("FROM transfer_totals WHERE rows > 1 OR stride_group IS NOT NULL"):
        return
    if rows := run.worthwhile(run.rows(_CALLS)):
        fix = Fix.COPY_AS_1D if rows[0]["is_dense"] else Fix.PACK_ON_HOST
        is_upper_bound = not rows[0]["plain_rate"]
        yield Proposal(rows, fix, _narrow_rows, flattened, REMOVES_CAUSE, is_upper_bound)
    if rows := run.worthwhile(run.rows(_LOOPS)):
        yield Proposal(rows, Fix.USE_ONE_CALL, _loop, merged, REMOVES_CAUSE)
