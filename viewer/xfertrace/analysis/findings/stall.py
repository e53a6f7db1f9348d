"""Copies that make a thread or a stream wait, so that work which could overlap takes turns."""

import enum
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import SPEEDS_UP, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.findings.waiting import waited_for
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import LARGEST_VALUE, ArrayNames, Blocker, Dialect, Figures
from xfertrace.trace.database import Row

# The arrays that a loop copies. `after` is the thread's own time until its next transfer.
_ARRAYS = """
    WITH launching AS (
        SELECT DISTINCT process, stream AS id FROM calls WHERE kind IN ('KERNEL', 'GRAPH')
    ),
    legacy AS (
        SELECT process, id AS stream, true AS is_legacy FROM raw.streams
        SEMI JOIN (FROM raw.streams SEMI JOIN launching USING (process, id)
            WHERE "order" = 'BLOCKING') USING (process, device)
        WHERE "order" = 'LEGACY'
    ),
    totals AS (
        SELECT process, "group", stream, count(*) AS copies, sum(bytes) AS bytes,
            sum(time_ns) AS time, count(*) FILTER (NOT blocking) AS queued,
            sum(wait_ns) FILTER (blocker_kind <> 'COPY' OR bytes < large_copy()) AS wait,
            count(*) FILTER (wait_ns > 0) AS waiting,
            sum(app_time_after_ns) FILTER (wait_ns > 0 OR blocking) AS after
        FROM copies WHERE is_transfer AND NOT in_graph AND role NOT IN ('DESCRIPTOR', 'ARGUMENTS')
        GROUP BY ALL
    )
    SELECT process, array_id, direction = 'DtoH' AS is_download, sum(copies) AS copies,
        sum(bytes) AS bytes, sum(time) AS time, coalesce(sum(wait), 0) AS wait,
        coalesce(sum(wait), 0) + sum(time) AS stake, coalesce(sum(after), 0) AS after,
        sum(bytes) >= sum(copies) * large_copy() AS is_large,
        bool_or(host_memory = 'pageable') AS is_pageable,
        2 * sum(waiting) > sum(copies) AS does_wait,
        2 * sum(queued) > sum(copies) AS is_asynchronous,
        coalesce(bool_or(is_legacy), false) AS is_legacy
    FROM totals JOIN transfer_groups USING (process, "group")
    LEFT JOIN legacy USING (process, stream)
    GROUP BY ALL HAVING sum(copies) >= 4
"""

# Arrays that are downloaded to memory from which something is also uploaded.
_FED_BACK = f"""
    WITH extents AS (
        SELECT process, array_id, direction, coalesce(array_address, host_address) AS low,
            max(coalesce(array_address, host_address) + extent) AS high
        FROM transfers WHERE bytes > {LARGEST_VALUE} GROUP BY ALL
    ),
    uploaded AS (FROM extents WHERE direction = 'HtoD'),
    downloaded AS (FROM extents WHERE direction = 'DtoH')
    SELECT DISTINCT process, array_id FROM overlapping('downloaded', 'uploaded')
"""

# Most programs must wait for some result at each step, so a small gain is not worth the change.
_LEAST_SHARE = 0.1
_MOST_TRIED = 10
# One array is enough if it gives this share of the saving. Of several, one is needed if the others
# give less than the second share.
_ENOUGH_ALONE, _ENOUGH_WITHOUT = 0.8, 0.95
# A pass over the data on the host takes less than this many nanoseconds for a byte.
_SLOWEST_PASS = 20


class Fix(enum.Enum):
    DO_NOT_BLOCK = enum.auto()
    PIN = enum.auto()
    LEAVE_LEGACY_STREAM = enum.auto()
    REDUCE_ON_DEVICE = enum.auto()


_ACTIONS = {
    Fix.DO_NOT_BLOCK: Action.UNBLOCK,
    Fix.PIN: Action.PIN,
    Fix.LEAVE_LEGACY_STREAM: Action.LEAVE_LEGACY_STREAM,
}
# Where two fixes save as much, pinning is the least change, and another stream the most.
_PREFERENCES = {Fix.PIN: 1.2, Fix.DO_NOT_BLOCK: 1, Fix.LEAVE_LEGACY_STREAM: 0.9}


@dataclass(frozen=True)
class Stalls(Figures):
    copies: int
    bytes: int
    wait_ns: int
    # The thread's own time after the copies.
    after_ns: int
    blockers: list[Blocker]
    # Of the first array.
    is_large: bool
    is_pageable: bool
    is_asynchronous: bool
    # The arrays of the other direction, whose copies would take over the wait if they were left.
    others: ArrayNames

    @property
    def are_values(self) -> bool:
        """Whether the average copy is a few values, and not an array."""
        return self.bytes <= LARGEST_VALUE * self.copies


def _figures(run: Run, rows: Sequence[Row]) -> Stalls:
    first = rows[0]
    return Stalls.summed(
        rows,
        blockers=waited_for(run, rows),
        **{key: first[key] for key in ("is_large", "is_pageable", "is_asynchronous")},
        others=run.names(row for row in rows if row["is_download"] != first["is_download"]),
    )


def _is_read_back(row: Row) -> bool:
    """Whether it is a download of a few values, which the fix keeps on the device."""
    return bool(row["is_download"] and row["bytes"] <= LARGEST_VALUE * row["copies"])


def _may_drain(row: Row) -> bool:
    """A blocking copy that never waits has found no queue to drain. An asynchronous one may have a
    wait after it, or hold back other streams."""
    return bool(row["does_wait"] or row["is_asynchronous"] or _is_read_back(row))


def _edits(run: Run, fix: Fix, row: Row) -> list[Edit]:
    groups = run.groups(row)
    if fix is Fix.REDUCE_ON_DEVICE:
        after = round(_SLOWEST_PASS * row["bytes"] / row["copies"])
        return [Edit(groups, actions=Action.UNSTAGE, scale=0, gap_after=after)]
    if fix is Fix.DO_NOT_BLOCK and _is_read_back(row):
        return [Edit(groups, actions=Action.DROP_CALL, scale=0, gap_before=run.call_ns)]
    return [Edit(groups, actions=_ACTIONS[fix])]


def _needed(run: Run, rows: Sequence[Row], fix: Fix) -> list[Row]:
    """The fewest of the rows that give most of the saving. When one copy of a step no longer
    blocks, the next blocking copy takes over its wait, so they can only be judged together."""

    def savings(*choices: Sequence[Row]) -> list[int]:
        scenarios = [
            tuple(edit for row in own for edit in _edits(run, fix, row)) for own in choices
        ]
        return [outcome.saving_ns for outcome in run.replay.outcomes(scenarios)]

    rows = sorted(rows, key=lambda row: -row["stake"])[:_MOST_TRIED]
    if not any(map(_may_drain, rows)) or not run.matters(whole := savings(rows)[0]):
        return []
    # A stall keeps kernels from running beside other work. A gain well beyond their time is that
    # of the calls' latency, which is for small_copies.py unless the host needs a value back.
    if whole > 1.2 * run.activity.likely_busy_ns and not any(map(_is_read_back, rows)):
        return []
    alone = savings(*([row] for row in rows))
    if max(alone) >= _ENOUGH_ALONE * whole:
        return [rows[alone.index(max(alone))]]
    without = savings(*([other for other in rows if other is not row] for row in rows))
    needed = (rest < _ENOUGH_WITHOUT * whole for rest in without)
    return list(itertools.compress(rows, needed)) or rows


def _is_read_through(row: Row) -> bool:
    """Whether it is a large download of a kernel's result, after which the host takes most of the
    step, but no longer than for one pass over the data."""
    is_result = row["is_large"] and row["is_download"] and row["does_wait"]
    return bool(is_result and 2 * row["stake"] < row["after"] < _SLOWEST_PASS * row["bytes"])


def _of_backward_pass(run: Run, arrays: Sequence[Row]) -> Iterator[Row]:
    """An operation that reads a value back can do so again in PyTorch's backward pass, where the
    stack has none of the user's code. The fix for the first read removes that one too."""
    for row in filter(_is_read_back, arrays):
        array_id = row["array_id"]
        if not run.is_users(array_id) and run.dialect_of_copies(array_id) is Dialect.TORCH:
            yield row | {"array_id": None, "groups": run.groups(row)}


def find(run: Run) -> Iterator[Proposal[Stalls]]:
    if not run.process.has("FROM call_totals WHERE kind IN ('KERNEL', 'GRAPH')"):
        return
    every = [row for row in run.rows(_ARRAYS) if not run.is_loaded_once(row["array_id"])]
    arrays = [row for row in every if run.is_users(row["array_id"])]
    # The next step may need what the host makes of such a download.
    if any(row["is_download"] and not _is_read_back(row) for row in arrays):
        fed_back = {row["array_id"] for row in run.rows(_FED_BACK)}
        arrays = [row for row in arrays if row["array_id"] not in fed_back]
    # A large copy that takes longer than it waits is slow for another reason.
    draining = [row for row in arrays if not row["is_large"] or row["wait"] > row["time"]]
    read_through = list(filter(_is_read_through, arrays))
    staged = [r for r in draining if r["is_asynchronous"] and r["is_pageable"] and r["does_wait"]]
    candidates = {
        Fix.PIN: staged,
        Fix.DO_NOT_BLOCK: [row for row in draining if row not in read_through]
        + list(_of_backward_pass(run, every)),
        Fix.LEAVE_LEGACY_STREAM: [row for row in arrays if row["is_legacy"]],
    }
    chosen = {fix: _needed(run, tried, fix) for fix, tried in candidates.items()}
    if rows := run.worthwhile(read_through, "after"):
        edits = tuple(edit for row in rows for edit in _edits(run, Fix.REDUCE_ON_DEVICE, row))
        # A thread that sleeps after the download is not working on the data.
        chosen[Fix.REDUCE_ON_DEVICE] = [] if run.replay.outcomes([edits])[0].is_paced else rows
    for fix, found in chosen.items():
        if (rows := sorted(found, key=lambda row: not row["array_id"])) and rows[0]["array_id"]:
            yield Proposal(
                rows,
                fix,
                functools.partial(_figures, run),
                functools.partial(_edits, run, fix),
                SPEEDS_UP * _PREFERENCES.get(fix, 1),
                is_upper_bound=fix is Fix.REDUCE_ON_DEVICE,
                least_share=_LEAST_SHARE,
            )
