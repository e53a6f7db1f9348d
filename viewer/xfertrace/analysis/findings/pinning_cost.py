"""Pinning that cost more time than it saved."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.dialects import POOLING
from xfertrace.analysis.findings.pageable import COPIES_PER_PINNING, idle_blocks
from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Dialect, Figures
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_called_by_library
from xfertrace.trace.database import Row

# One row for each stack that pinned memory. Unpinning can wait for the device, so its time is
# capped at that of the pinning.
_SITES = """
    WITH used AS (
        SELECT process, host_block AS id, sum(copies) AS copies,
            arg_max(array_id, (bytes, -start)) AS array_id, sum(all_bytes) AS moved,
            sum(all_time) AS time, sum(all_bytes / pageable_rate) AS if_pageable,
            bool_or("group" IN (SELECT "group" FROM group_totals WHERE staging IS NOT NULL))
                AS is_staged
        FROM transfer_totals WHERE host_block <> 0 GROUP BY ALL
    ),
    pinned AS (
        SELECT m.process, m.stack, m.device, m.kind, m.bytes, m.start, m.released, m.freeing_stack,
            m.is_unused, u.* EXCLUDE (process, id), making + least(freeing, making) AS cost,
            m.bytes <= max(m.bytes) OVER (PARTITION BY m.process, m.stack ORDER BY m.start
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS would_have_fitted
        FROM pinned_blocks m LEFT JOIN used u USING (process, id)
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
        sum(cost) AS pinning,
        list(DISTINCT freeing_stack) FILTER (freeing_stack <> 0) AS freeing_stacks,
        bool_or(is_staged) AS is_staged, coalesce(bool_or(would_have_fitted), false) AS is_repeated,
        bool_and(kind = 'REGISTERED') AS is_registered, arg_max(array_id, moved) AS array_id,
        coalesce(sum(copies), 0) AS copies, sum(moved) AS moved, sum(time) AS time,
        sum(if_pageable) AS if_pageable,
        count(*) FILTER (is_unused) AS unused,
        sum(bytes) FILTER (is_unused) AS unused_bytes,
        sum(cost) FILTER (is_unused) AS unused_cost
    FROM pinned JOIN peaks USING (process, stack)
    GROUP BY ALL
"""

# Pieces of a few MiB keep the link as busy as larger ones do.
ENOUGH_FOR_STAGING = 32 << 20


class Fix(enum.Enum):
    REUSE_ONE_BUFFER = enum.auto()
    LEAVE_PAGEABLE = enum.auto()
    DO_NOT_PIN_UNUSED = enum.auto()
    SHRINK_BUFFER = enum.auto()


@dataclass(frozen=True)
class Pinning(Figures):
    # Where the memory was pinned.
    places: list[str]
    blocks: int
    pinning_ns: int
    # The most bytes that were pinned at one time.
    peak: int
    copies: int
    # The blocks that no copy used.
    unused: int
    unused_bytes: int
    unused_cost_ns: int


def _pageable_ns(site: Row) -> float | None:
    """What the copies would take from ordinary memory, if the run shows it."""
    if site["if_pageable"] is not None:
        return float(site["if_pageable"])
    if site["is_registered"] and site["moved"]:
        return float(site["pinning"] / COPIES_PER_PINNING * site["moved"] / site["bytes"])
    return None


def _is_users(run: Run, site: Row) -> bool:
    """A library pins memory for itself, and a framework for the pool that it stages copies in."""
    dialect = run.dialect(site["stack"], site["device"])
    is_pool = dialect is Dialect.JAX or (dialect in POOLING and site["is_staged"])
    return not is_pool and not is_called_by_library(run.stacks.frames(site["stack"]))


def _rows(site: Row) -> Iterator[Row]:
    """One for each fix that may help. `needless` counts the blocks that it would not pin."""
    blocks, pinning = site["blocks"], site["pinning"]
    # A buffer that is replaced only by a larger one is being reused already.
    if site["unused"] < blocks and site["bytes"] >= 2 * site["peak"] and site["is_repeated"]:
        share = min(1 - site["peak"] / site["bytes"], 1 - 1 / blocks)
        yield site | {
            "fix": Fix.REUSE_ONE_BUFFER,
            "needless": blocks * share,
            "stake": pinning * share,
        }
        return
    unused = {"needless": site["unused"], "stake": site["unused_cost"], "array_id": None}
    yield site | unused | {"fix": Fix.DO_NOT_PIN_UNUSED}
    if site["is_staged"] and site["bytes"] >= 4 * ENOUGH_FOR_STAGING:
        cost = pinning * ENOUGH_FOR_STAGING / site["bytes"]
        yield site | {"fix": Fix.SHRINK_BUFFER, "needless": blocks, "cost": cost, "stake": pinning}
    elif (pageable := _pageable_ns(site)) is not None:
        cost = max(pageable - site["time"], 0)
        stake = pinning - (site["unused_cost"] or 0) - cost
        used = {"needless": blocks - site["unused"], "cost": cost, "stake": stake}
        yield site | used | {"fix": Fix.LEAVE_PAGEABLE}


def _edits(site: Row) -> Iterator[Edit]:
    needless, drop = round(site["needless"]), Action.DROP_CALL
    yield Edit(stacks=(site["stack"],), skipped=site["blocks"] - needless, actions=drop)
    yield Edit(stacks=tuple(site["freeing_stacks"] or ()), most=needless, actions=drop)


def find(run: Run) -> Iterator[Proposal[Pinning]]:
    def places(site: Row) -> list[Frame]:
        return run.stacks.user_path(site["stack"])[:1]

    def figures(sites: Sequence[Row]) -> Pinning:
        names = dict.fromkeys(str(frame) for site in sites for frame in places(site))
        return Pinning.summed(sites, places=list(names))

    if not run.process.has("FROM raw.memory WHERE kind IN ('PINNED', 'REGISTERED')"):
        return
    # pageable.py says to use these, which is the better fix.
    meant = set(idle_blocks(run).values())
    own = (site for site in run.rows(_SITES) if _is_users(run, site) and site["stack"] not in meant)
    rows = [row for site in own for row in _rows(site)]
    for fix in Fix:
        sites = run.worthwhile(row for row in rows if row["fix"] is fix)
        # In a filtered report, the copies that were left out may have paid for the pinning.
        if not sites or (fix is Fix.LEAVE_PAGEABLE and run.process.file.filter):
            continue
        # Ordinary memory would fault its pages in, at a cost that the trace does not show.
        is_new_memory = not all(site["is_registered"] for site in sites)
        yield Proposal(
            sites,
            fix,
            figures,
            _edits,
            REMOVES_CAUSE,
            is_upper_bound=fix is Fix.DO_NOT_PIN_UNUSED
            or (fix is Fix.LEAVE_PAGEABLE and is_new_memory),
            places=places,
            dialect=run.dialect(sites[0]["stack"], sites[0]["device"]),
            changes_copies=fix in (Fix.LEAVE_PAGEABLE, Fix.SHRINK_BUFFER),
        )
