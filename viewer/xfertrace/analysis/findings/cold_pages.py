"""Page faults during copies."""

import enum
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.pageable import Registering, is_from_loader, registering
from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Edit, Trait
from xfertrace.model.findings import Dialect, Figures, total
from xfertrace.trace.database import Row

# Every buffer must be touched once, so in memory that is not a file only repeated faults at one
# address count. The cold copies are chosen before the window that finds the repeats, because DuckDB
# takes quadratic time for a running count that has a FILTER.
_ARRAYS = """
    WITH counted AS NOT MATERIALIZED (
        FROM transfers_with_bandwidth
        WHERE usage_counted AND host_memory = 'pageable' AND time_basis <> 'estimated'
            AND staging IS NULL
    ),
    cold AS (
        SELECT *, is_mapped OR major_faults > 0 AS is_file,
            count(*) OVER (PARTITION BY array_id, process, host_address ORDER BY start) > 1
                AS is_again
        FROM counted
        WHERE is_cold(faults, bytes)
    ),
    without_faults AS (
        SELECT array_id, bytes, median(time_ns) AS median FROM counted WHERE faults = 0 GROUP BY ALL
    ),
    compared AS (
        SELECT *, coalesce(median, bytes / pageable_rate) AS warm,
            coalesce(warm, bytes / usual_pageable_rate()) AS assumed
        FROM cold LEFT JOIN without_faults USING (array_id, bytes)
    )
    SELECT process, array_id, is_file, list(DISTINCT merged_group) AS groups, count(*) AS copies,
        min(time_ns) AS quickest, min(link_rate) AS link_rate, sum(faults) AS faults,
        sum(major_faults) AS major_faults,
        sum(time_ns) AS time, sum(warm) AS warm, count(warm) = count(*) AS is_warm_known,
        sum(bytes) / sum(assumed) AS rate,
        sum(greatest(time_ns - assumed, 0)) AS stake
    FROM compared WHERE is_again OR is_file
    GROUP BY ALL
"""

# Fresh pages must also be given back, outside the copy. That takes about this share of the time
# that faulting them in does.
_FREEING = 0.4


class Fix(enum.Enum):
    REUSE_BUFFER = enum.auto()
    READ_AHEAD = enum.auto()


@dataclass(frozen=True)
class PageFaults(Figures):
    copies: int
    faults: int
    major_faults: int
    time_ns: int
    # What the copies would take with their pages in place, if the run shows it.
    warm_ns: int | None
    registering: Registering | None


def _gets_pinned(run: Run, row: Row) -> bool:
    """In these frameworks, a buffer that is made once for downloads may as well be pinned."""
    array_id = row["array_id"]
    is_download = run.arrays[array_id].direction == "DtoH" and not row["is_file"]
    can_pin = run.dialect_of_copies(array_id) in (Dialect.TORCH, Dialect.CUPY, Dialect.NUMBA)
    return bool(is_download and can_pin and row["link_rate"])


def _figures(run: Run, rows: Sequence[Row]) -> PageFaults:
    is_known = all(row["is_warm_known"] for row in rows)
    return PageFaults.summed(
        rows,
        warm_ns=total(rows, "warm") if is_known else None,
        registering=registering(run, rows[0]["array_id"]),
    )


def find(run: Run) -> Iterator[Proposal[PageFaults]]:
    def edits(row: Row) -> Iterator[Edit]:
        yield Edit(
            run.groups(row),
            traits=Trait.LARGE | Trait.PAGEABLE,
            # Its other copies are quicker, but for the tracer's time, which replay has taken out.
            least_span=round(0.9 * row["quickest"]),
            skipped=0 if row["is_file"] else 1,
            most=row["copies"],
            rate=row["link_rate"] if _gets_pinned(run, row) else row["rate"],
            gap_after=0 if row["is_file"] else round(_FREEING * row["stake"] / row["copies"]),
        )

    # A loader's batches are new by design, and pageable.py has the fix for them.
    arrays = run.rows(_ARRAYS) if run.has_large_copies else []
    arrays = [row for row in arrays if row["is_file"] or not is_from_loader(run, row)]
    for is_file, fix in ((False, Fix.REUSE_BUFFER), (True, Fix.READ_AHEAD)):
        if rows := run.worthwhile(row for row in arrays if row["is_file"] == is_file):
            # Reading a file ahead moves the faults to another thread, which may not keep up.
            yield Proposal(
                rows,
                fix,
                functools.partial(_figures, run),
                edits,
                REMOVES_CAUSE,
                is_upper_bound=is_file,
            )
