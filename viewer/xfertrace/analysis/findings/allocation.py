"""Device memory that is allocated and freed again and again."""

import enum
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.dialects import POOLING
from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Figures
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_called_by_library, is_users
from xfertrace.trace.database import Row

# One row for each stack that allocates after it has freed. `again` counts those allocations. An
# OpenCL buffer that is made with its data would need a write instead, which is the `cost`.
_SITES = """
    WITH made AS (
        SELECT *, min(released) OVER (PARTITION BY process, stack) < start AS is_again
        FROM blocks WHERE made_kind IN ('ALLOCATE', 'COPY') AND is_kept
    ),
    sites AS (
        SELECT process, stack, min(device) AS device, count(*) AS blocks,
            count(*) FILTER (is_again) AS again, sum(making + freeing) FILTER (is_again) AS stake,
            sum(bytes) FILTER (is_again) AS bytes,
            bool_and(is_in_stream AND kind = 'DEVICE') AS is_pooled,
            sum(bytes / usual_pageable_rate()) FILTER (is_again AND made_kind = 'COPY') AS cost,
            list(DISTINCT freeing_stack) FILTER (freeing_stack <> 0) AS freeing_stacks
        FROM made GROUP BY ALL HAVING again >= 8
    ),
    used AS (
        SELECT process, allocation_stack AS stack, list(array_id ORDER BY array_id) AS array_ids,
            list(DISTINCT merged_group) FILTER (role = 'DESCRIPTOR') AS descriptor_groups,
            coalesce(sum(copies) FILTER (role = 'DESCRIPTOR'), 0) AS descriptors
        FROM group_totals JOIN group_arrays USING ("group") JOIN group_merges USING ("group")
        GROUP BY ALL
    )
    FROM sites LEFT JOIN used USING (process, stack)
"""

_WAITS = "SELECT DISTINCT process, waiting_stack AS stack FROM call_totals WHERE stack IS NOT NULL"
_EMPTIES_POOL = re.compile(r"empty_cache|free_all_blocks")


class Fix(enum.Enum):
    ALLOCATE_ONCE = enum.auto()
    KEEP_THE_POOL = enum.auto()


@dataclass(frozen=True)
class Allocations(Figures):
    places: list[str]
    again: int
    bytes: int
    # Of those allocations and their releases, with any wait for the device.
    stake_ns: int
    # What an OpenACC runtime sends for each new mapping.
    descriptors: int


def _with_fix(run: Run, site: Row) -> Row:
    """The row, with the `place` to change and its `fix`, which is None unless the user can."""
    dialect = run.dialect(site["stack"], site["device"])
    fix, stacks = Fix.KEEP_THE_POOL if site["is_pooled"] else Fix.ALLOCATE_ONCE, [site["stack"]]
    if dialect in POOLING:
        fix, stacks = Fix.KEEP_THE_POOL, site["freeing_stacks"] or []
    places = (frame for stack in stacks for frame in run.stacks.user_path(stack)[:1])
    if dialect in POOLING:
        places = (frame for frame in places if _EMPTIES_POOL.search(frame.text or ""))
    frames = run.stacks.frames(site["stack"])
    place = next(filter(is_users, places), None)
    is_changeable = not frames or (place and not is_called_by_library(frames))
    # A block that holds only what a runtime sends for itself is the runtime's own.
    if site["array_ids"] and not any(map(run.is_users, site["array_ids"])):
        is_changeable = False
    return site | {"fix": fix if is_changeable else None, "place": place, "dialect": dialect}


def _places(row: Row) -> list[Frame]:
    return [row["place"]] if row.get("place") else []


def _figures(rows: Sequence[Row]) -> Allocations:
    sites = [row for row in rows if "stack" in row]
    places = dict.fromkeys(str(place) for site in sites for place in _places(site))
    return Allocations.summed(sites, places=list(places))


def _edits(run: Run, row: Row) -> Iterator[Edit]:
    if "stack" not in row:
        return
    drop = Action.DROP_CALL
    yield Edit(stacks=(row["stack"],), skipped=row["blocks"] - row["again"], actions=drop, scale=0)
    yield Edit(stacks=tuple(row["freeing_stacks"] or ()), most=row["again"], actions=drop)
    # CUDA's own pool gives its memory back during a wait.
    if row["is_pooled"]:
        waits = tuple(wait["stack"] for wait in run.rows(_WAITS))
        yield Edit(stacks=waits, actions=Action.DROP_UNEXPLAINED)
    if groups := row["descriptor_groups"]:
        yield Edit(tuple(groups), actions=drop, scale=0)


def find(run: Run) -> Iterator[Proposal[Allocations]]:
    if not run.process.has("FROM raw.releases"):
        return
    every = [_with_fix(run, site) for site in run.rows(_SITES)]
    for fix in Fix:
        if sites := run.worthwhile(
            site | {"array_id": None} for site in every if site["fix"] is fix
        ):
            ids = dict.fromkeys(i for site in sites for i in site["array_ids"] or ())
            arrays = [{"array_id": i, "stake": 0} for i in ids if run.is_users(i)]
            yield Proposal(
                sites + arrays,
                fix,
                _figures,
                functools.partial(_edits, run),
                places=_places,
                dialect=sites[0]["dialect"],
                changes_copies=False,
            )
