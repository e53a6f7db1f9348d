"""Copies of data that the other side already has, or could make."""

import enum
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Figures, Note, total
from xfertrace.trace.database import Row

# contents.sql says what the columns of both tables mean.
_GROUPS = "FROM group_contents"
_UNKNOWN = """
    SELECT process, array_id, sum(resent) AS copies, sum(resent * bytes // copies) AS bytes,
        sum(time_ns * resent / copies) AS stake
    FROM group_contents WHERE compared = 0 AND resent >= 2 GROUP BY ALL
"""
_FREE_MEMORY = """
    SELECT process, sum(memory_bytes) - coalesce(min(held), 0) AS bytes
    FROM raw.devices LEFT JOIN (
        SELECT process, sum(bytes) AS held FROM raw.memory m
        ANTI JOIN raw.releases r ON r.process = m.process AND r.memory = m.id
        WHERE kind IN ('DEVICE', 'OBJECT') AND parent = 0 GROUP BY ALL
    ) USING (process)
    WHERE memory_bytes > 0 GROUP BY process
"""

_MOST = 0.75
# An array has changed in a small part if no more than this share of it did.
_SMALL_PART = 0.125


class Fix(enum.Enum):
    """Each value is the `pattern` of the finding's evidence."""

    FILL_ON_DEVICE = "zeros"
    KEEP_ON_DEVICE = "round_trip"
    SEND_ONCE = "unchanged"
    RESTORE_ON_DEVICE = "restored"
    DO_NOT_DOWNLOAD = "returned"
    SEND_THE_CHANGE = "partly_changed"


@dataclass(frozen=True)
class Repeats(Figures):
    copies: int
    bytes: int


@dataclass(frozen=True)
class Contents(Repeats):
    staging_ns: int
    # Every such copy was hashed in full. Otherwise this many were sampled, and read in full.
    is_proven: bool
    compared: int
    confirmed: int
    # The array's parts that it is about, unless it is about all of the array.
    parts: list[str]
    # For an array that changed in part: about how much of it, and whether it came from the device.
    changed_share: float
    follows_download: bool


def _fix_of(row: Row, returned: set[int]) -> Fix | None:
    compared, same, similar = row["compared"], row["same"], row["similar"]
    if row["direction"] == "DtoH":
        is_returned = row["in_place"] >= max(_MOST * compared, 1) and not similar
        return Fix.DO_NOT_DOWNLOAD if is_returned else None
    if compared and row["zeros"] == compared:
        return Fix.FILL_ON_DEVICE
    # Samples miss small changes, so once any has been seen, equal samples show nothing.
    if similar > 1 or row["refuted"]:
        is_usual = same + similar >= _MOST * (compared - 1) and similar >= 2
        is_small = row["changed_share"] is not None and row["changed_share"] <= _SMALL_PART
        return Fix.SEND_THE_CHANGE if is_usual and is_small else None
    if not same or 2 * same < compared - 1:
        return None
    # An input that is copied back unchanged only looks like a result that is sent up again.
    if 2 * row["follows_download"] > same and not returned.intersection(row["downloads"]):
        return Fix.KEEP_ON_DEVICE
    return Fix.SEND_ONCE if row["is_untouched"] else Fix.RESTORE_ON_DEVICE


def _needless(row: Row, fix: Fix) -> int:
    """How many of the group's copies the fix is for. Those that were not compared count as like
    those that were, except for the first, which had nothing to be compared with."""
    if fix is Fix.FILL_ON_DEVICE:
        return int(row["copies"])
    found = row["in_place"] if fix is Fix.DO_NOT_DOWNLOAD else row["same"] + row["similar"]
    share = min(found / max(row["compared"] - 1, 1), 1)
    return int(round(found + share * (row["copies"] - row["compared"])))


def _rows(groups: Sequence[Row]) -> dict[Fix, list[Row]]:
    returned = {g["group"] for g in groups if _fix_of(g, set()) is Fix.DO_NOT_DOWNLOAD}
    by_fix = defaultdict(list)
    for group in groups:
        if fix := _fix_of(group, returned):
            by_fix[fix].append(_row(group, fix, _needless(group, fix)))
    return by_fix


def _row(group: Row, fix: Fix, needless: int) -> Row:
    share = needless / group["copies"]
    return group | {
        "fix": fix,
        "groups": [group["group"]],
        "kept": group["copies"] - needless,
        "kept_bytes": group["bytes"] * (1 - share),
        "copies": needless,
        "bytes": group["bytes"] * share,
        "staging": group["staging_ns"] * share,
        "stake": group["time_ns"] * share,
    }


def _with_downloads(rows: Sequence[Row], groups: Sequence[Row]) -> list[Row]:
    """Data that makes a round trip need not come down either, or not all of it."""
    downloads = {group["group"]: group for group in groups if group["direction"] == "DtoH"}
    added: dict[int, Row] = {}
    for row in rows:
        if 2 * row["follows_download"] <= row["same"] + row["similar"]:
            continue
        for own in filter(None, map(downloads.get, row["downloads"])):
            needless = row["copies"] + added.get(own["group"], {"copies": 0})["copies"]
            added[own["group"]] = _row(own, row["fix"], min(needless, own["copies"])) | {
                "changed_share": row["changed_share"]
            }
    return [*rows, *added.values()]


def _edits(run: Run, row: Row) -> Iterator[Edit]:
    groups, skipped = run.groups(row), row["kept"]
    if row["fix"] is Fix.SEND_THE_CHANGE:
        yield Edit(
            groups,
            skipped=skipped,
            actions=Action.UNSTAGE,
            latency=row["latency"],
            scale=row["changed_share"],
        )
        return
    # A fill or a copy on the device still takes a call, but neither blocks.
    is_replaced = row["fix"] in (Fix.FILL_ON_DEVICE, Fix.RESTORE_ON_DEVICE)
    yield Edit(
        groups,
        skipped=skipped,
        actions=Action.UNSTAGE | (Action.UNBLOCK | Action.PIN if is_replaced else Action.DROP_CALL),
        latency=row["latency"] if is_replaced else 0,
        scale=0,
        gap_before=row["making"] + (0 if is_replaced else run.call_ns(row)),
        gap_after=row["freeing"],
    )


def _figures(run: Run, rows: Sequence[Row]) -> Contents:
    first = rows[0]
    own = [row for row in rows if row["direction"] == first["direction"]]
    chosen = {row["group"] for row in own}
    groups = run.arrays[first["array_id"]].groups
    parts = list(dict.fromkeys(g.part for g in groups if g.part and g.id in chosen))
    return Contents.summed(
        own,
        is_proven=run.process.file.hashes,
        parts=parts if len(parts) < len({group.part for group in groups} - {None}) else [],
        changed_share=first["changed_share"] or 0,
        follows_download=len(own) < len(rows),
    )


def _fits(run: Run, rows: Sequence[Row]) -> bool:
    """Whether the device has room to keep what is now sent again."""
    free = run.rows(_FREE_MEMORY)
    return not free or total(rows, "kept_bytes") <= free[0]["bytes"]


def find(run: Run) -> Iterator[Proposal[Contents] | Note[Repeats]]:
    if not run.process.has("FROM repeats") and not run.process.has("FROM raw.comparisons"):
        return
    groups = run.rows(_GROUPS)
    for fix, found in _rows(groups).items():
        # An array's parts can each be small, and its rows must not be left out for that.
        stakes: dict[int, float] = defaultdict(float)
        for row in found:
            stakes[row["array_id"]] += row["stake"]
        arrays = run.worthwhile({"array_id": key, "stake": stake} for key, stake in stakes.items())
        order = {row["array_id"]: place for place, row in enumerate(arrays)}
        rows = sorted(
            (row for row in found if row["array_id"] in order),
            key=lambda row: (order[row["array_id"]], -row["stake"]),
        )
        if fix in (Fix.KEEP_ON_DEVICE, Fix.SEND_THE_CHANGE):
            rows = _with_downloads(rows, groups)
        if rows and (fix is not Fix.RESTORE_ON_DEVICE or _fits(run, rows)):
            yield Proposal(
                rows,
                fix,
                lambda rows: _figures(run, rows),
                lambda row: _edits(run, row),
                REMOVES_CAUSE,
            )
    unknown = run.worthwhile(run.rows(_UNKNOWN))
    if not run.process.file.hashes and run.matters(total(unknown, "stake") / 20):
        yield Note(Repeats.summed(unknown), run.names(unknown))
