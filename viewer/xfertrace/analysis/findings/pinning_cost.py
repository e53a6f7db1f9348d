"""Pinning that cost more time than it saved."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.pageable import COPIES_PER_PINNING
from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding
from xfertrace.naming.places import is_called_by_library
from xfertrace.trace.database import Row

TIE_ORDER = 3

# One row for each stack that pinned memory. Unpinning can wait for the device, so its time is
# capped at that of the pinning.
_SITES = """
    WITH used AS (
        SELECT process, host_block AS id, sum(copies) AS copies,
            arg_max(array_id, (bytes, -start)) AS array_id, sum(all_bytes) AS moved,
            sum(all_time) AS time, sum(all_bytes / pageable_rate) AS if_pageable
        FROM transfer_totals WHERE host_block <> 0 GROUP BY ALL
    ),
    -- Also by copies within the host, graphs' and others that `transfer_totals` leaves out.
    touched AS (SELECT DISTINCT process, id FROM touched_memory),
    exposures AS (
        SELECT DISTINCT process, address::HUGEINT AS exposed FROM all_calls
        WHERE kind = 'EXPOSE'
    ),
    pinned AS (
        SELECT m.process, m.stack, m.device, m.kind, m.bytes, m.start, m.released,
            u.* EXCLUDE (process, id),
            making + least(freeing, making) AS cost, t.id IS NOT NULL AS is_used,
            coalesce(e.exposed - m.address < m.bytes, false) AS is_exposed
        FROM blocks m
        LEFT JOIN used u USING (process, id)
        LEFT JOIN touched t USING (process, id)
        ASOF LEFT JOIN exposures e ON e.process = m.process AND m.address <= e.exposed
        WHERE is_kept AND made_kind = 'PIN' AND m.kind IN ('PINNED', 'REGISTERED')
    ),
    peaks AS (
        SELECT process, stack, max(live) AS peak FROM (
            SELECT process, stack,
                sum(change) OVER (PARTITION BY process, stack ORDER BY time, change) AS live
            FROM (
                SELECT process, stack, start AS time, bytes AS change FROM pinned
                UNION ALL SELECT process, stack, released, -bytes FROM pinned
                WHERE released IS NOT NULL
            )
        ) GROUP BY ALL
    )
    SELECT process, stack, min(device) AS device, peak, count(*) AS blocks, sum(bytes) AS bytes,
        sum(cost) AS cost,
        bool_and(kind = 'REGISTERED') AS is_registered, arg_max(array_id, moved) AS array_id,
        coalesce(sum(copies), 0) AS copies, sum(moved) AS moved, sum(time) AS time,
        sum(if_pageable) AS if_pageable,
        count(*) FILTER (NOT is_used AND NOT is_exposed) AS unused,
        sum(bytes) FILTER (NOT is_used AND NOT is_exposed) AS unused_bytes,
        sum(cost) FILTER (NOT is_used AND NOT is_exposed) AS unused_cost
    FROM pinned JOIN peaks USING (process, stack)
    GROUP BY ALL
"""


class Fix(enum.Enum):
    REUSE_ONE_BUFFER = enum.auto()
    LEAVE_PAGEABLE = enum.auto()
    DO_NOT_PIN_UNUSED = enum.auto()


@dataclass(frozen=True)
class Pinning(Figures):
    # Where the memory was pinned.
    places: list[str]
    blocks: int
    cost_ns: int
    # The most bytes that were pinned at one time.
    peak: int
    copies: int
    # The blocks that no copy used.
    unused: int
    unused_bytes: int
    saving_ns: int


def _if_left_pageable(site: Row) -> float:
    """The time that the run would save without this pinning. It is negative if pinning paid."""
    if site["if_pageable"] is not None:
        pageable = site["if_pageable"]
    elif site["is_registered"] and site["moved"]:
        pageable = site["cost"] / COPIES_PER_PINNING * site["moved"] / site["bytes"]
    else:
        return 0
    return float(site["cost"] - (site["unused_cost"] or 0) - max(pageable - site["time"], 0))


def _finding(
    run: Run, sites: list[Row], fix: Fix, is_upper_bound: bool = False
) -> Finding[Pinning]:
    places = [frame for site in sites for frame in run.stacks.user_path(site["stack"])[:1]]
    figures = Pinning.summed(sites, places=list(dict.fromkeys(map(str, places))))
    dialect = run.dialect(sites[0]["stack"], sites[0]["device"])
    return run.finding(
        sites, figures, fix, is_upper_bound=is_upper_bound, dialect=dialect, places=places
    )


def find(run: Run) -> Iterator[Finding[Pinning]]:
    if not run.process.has("FROM raw.memory WHERE kind IN ('PINNED', 'REGISTERED')"):
        return
    again, needless, unused = [], [], []
    for site in run.rows(_SITES):
        # A library's own pinned memory is not the user's to change.
        if is_called_by_library(run.stacks.frames(site["stack"])):
            continue
        if site["unused"] == site["blocks"]:
            unused.append(site | {"saving": site["cost"]})
        elif site["bytes"] >= 2 * site["peak"]:
            again.append(site | {"saving": site["cost"] * (1 - site["peak"] / site["bytes"])})
        else:
            needless.append(site | {"saving": _if_left_pageable(site)})
            unused.append(site | {"saving": site["unused_cost"], "array_id": None})

    if sites := run.worthwhile(again):
        yield _finding(run, sites, Fix.REUSE_ONE_BUFFER)
    # In a filtered report, the copies that were left out may have paid for the pinning.
    if not run.process.file.filter and (sites := run.worthwhile(needless)):
        # Ordinary memory would fault its pages in, at a cost that the trace does not show.
        is_upper_bound = not all(site["is_registered"] for site in sites)
        yield _finding(run, sites, Fix.LEAVE_PAGEABLE, is_upper_bound)
    if sites := run.worthwhile(unused):
        yield _finding(run, sites, Fix.DO_NOT_PIN_UNUSED, is_upper_bound=True)
