"""Copies of data that the other side already has, or could make."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings import contents
from xfertrace.analysis.findings.contents import Pattern
from xfertrace.analysis.findings.proposal import REMOVES_COPY, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Dialect, Figures, Note, total
from xfertrace.trace.database import Row

_FREE_MEMORY = """
    SELECT process, sum(memory_bytes) - coalesce(min(held), 0) AS bytes
    FROM raw.devices LEFT JOIN (
        SELECT process, sum(bytes) AS held FROM raw.memory m
        ANTI JOIN raw.releases r ON r.process = m.process AND r.memory = m.id
        WHERE kind IN ('DEVICE', 'OBJECT') AND parent = 0 GROUP BY ALL
    ) USING (process)
    WHERE memory_bytes > 0 GROUP BY process
"""
# These copy every argument back unless they are told not to. With any other API the program asked
# for the download, and one result may equal its input by chance.
_COPY_BACK = (Dialect.OPENACC, Dialect.OPENMP, Dialect.NUMBA)
_LEAST_RETURNED = 3
# An array that is filled just for its upload, which takes at most so many nanoseconds for a byte.
_FILLS = re.compile(r"\w+\.(zeros|ones|full)(_like)?\(")
_SLOWEST_FILL = 0.25


@dataclass(frozen=True)
class Repeats(Figures):
    copies: int
    bytes: int


@dataclass(frozen=True)
class Contents(Repeats):
    staging_ns: int
    # All the data of every such copy was read.
    is_proven: bool
    # The array's parts that it is about, unless it is about all of the array.
    parts: list[str]
    # For an array that changed in part: about how much of it, and whether it came from the device.
    changed_share: float
    follows_download: bool
    # Some of its copies did have new data.
    has_changed: bool


def _row(line: Row, needless: int) -> Row:
    """The line's totals become those of the copies that the fix is for."""
    share = needless / line["copies"]
    return line | {
        "kept": line["copies"] - needless,
        "kept_bytes": line["bytes"] * (1 - share),
        "is_all_read": line["confirmed"] == line["copies"],
        "copies": needless,
        "bytes": line["bytes"] * share,
        "staging_ns": line["staging_ns"] * share,
        "stake": line["time_ns"] * share,
    }


def _rows(run: Run, lines: Sequence[Row]) -> dict[Pattern, list[Row]]:
    returned = {group for line in filter(contents.is_returned, lines) for group in line["groups"]}
    by_pattern = defaultdict(list)
    for line in lines:
        if pattern := contents.pattern_of(line, returned):
            by_pattern[pattern].append(_row(line, contents.needless_copies(line, pattern)))
    by_pattern[Pattern.RETURNED] = [
        row
        for row in by_pattern[Pattern.RETURNED]
        if row["compared"] >= _LEAST_RETURNED
        or run.dialect_of_copies(row["array_id"]) in _COPY_BACK
    ]
    # With Numba, one change ends both the upload and the download of such an argument.
    for row in list(by_pattern[Pattern.RESTORED]):
        if returned & row["downloads"] and run.dialect_of_copies(row["array_id"]) is Dialect.NUMBA:
            by_pattern[Pattern.RESTORED].remove(row)
            by_pattern[Pattern.RETURNED].append(row | {"is_secondary": True})
    return by_pattern


def _worthwhile(run: Run, rows: Sequence[Row]) -> list[Row]:
    """It judges whole arrays, as each of an array's parts can be small."""
    stakes = Counter[int]()
    for row in rows:
        stakes[row["array_id"]] += row["stake"]
    arrays = run.worthwhile({"array_id": key, "stake": stake} for key, stake in stakes.items())
    order = {row["array_id"]: place for place, row in enumerate(arrays)}
    kept = (row for row in rows if row["array_id"] in order)
    return sorted(kept, key=lambda r: ("is_secondary" in r, order[r["array_id"]], -r["stake"]))


def _downloads(rows: Sequence[Row], lines: Sequence[Row]) -> Iterator[Row]:
    """Data that makes a round trip need not come down either, or not all of it."""
    places = {group: place for place, line in enumerate(lines) for group in line["groups"]}
    uploads = defaultdict(list)
    for row in filter(contents.is_after_download, rows):
        for place in {places[group] for group in row["downloads"] if group in places}:
            uploads[place].append(row)
    for place, own in sorted(uploads.items()):
        needless = min(total(own, "copies"), lines[place]["copies"])
        yield _row(lines[place], needless) | {"changed_share": own[0]["changed_share"]}


def _edits(run: Run, pattern: Pattern, row: Row) -> Iterator[Edit]:
    edit = functools.partial(Edit, run.groups(row), skipped=row["kept"])
    making = row["making"]
    if not making and _FILLS.match(run.made_by(row)):
        making = round(_SLOWEST_FILL * row["bytes"] / max(row["copies"], 1))
    if pattern is Pattern.PARTLY_CHANGED:
        yield edit(actions=Action.UNSTAGE, latency=row["latency"], scale=row["changed_share"])
    elif pattern in (Pattern.ZEROS, Pattern.RESTORED):
        # A fill or a copy on the device still takes a call, but neither blocks. A device that works
        # in the host's memory has to write what the upload did, and only saves reading it.
        yield edit(
            actions=Action.UNSTAGE | Action.UNBLOCK | Action.PIN,
            latency=row["latency"],
            scale=0.5 if pattern is Pattern.ZEROS and row["shares_host_memory"] else 0,
            gap_before=making,
            gap_after=row["freeing"],
        )
    else:
        yield edit(
            actions=Action.UNSTAGE | Action.DROP_CALL,
            scale=0,
            gap_before=making + run.call_ns,
            gap_after=row["freeing"],
        )


def _figures(run: Run, rows: Sequence[Row]) -> Contents:
    first = rows[0]
    own = [row for row in rows if row["direction"] == first["direction"]]
    parts = [row["part"] for row in own if row["part"] and row["array_id"] == first["array_id"]]
    all_parts = {group.part for group in run.arrays[first["array_id"]].groups if group.part}
    is_hashed = run.process.file.hashes and all(row["is_all_compared"] for row in own)
    return Contents.summed(
        own,
        is_proven=is_hashed or all(row["is_all_read"] for row in own),
        parts=list(dict.fromkeys(parts)) if set(parts) < all_parts else [],
        changed_share=first["changed_share"] or 0,
        follows_download=len(own) < len(rows),
        has_changed=any(row["has_changed"] for row in own),
    )


def _fits(run: Run, rows: Sequence[Row]) -> bool:
    """Whether the device has room to keep what is now sent again."""
    free = run.rows(_FREE_MEMORY)
    return not free or total(rows, "kept_bytes") <= free[0]["bytes"]


def find(run: Run) -> Iterator[Proposal[Contents] | Note[Repeats]]:
    if not run.process.has("FROM repeats") and not run.process.has("FROM raw.comparisons"):
        return
    lines = contents.lines_of(run)
    for pattern, found in _rows(run, lines).items():
        rows = _worthwhile(run, found)
        if pattern in (Pattern.ROUND_TRIP, Pattern.PARTLY_CHANGED):
            rows += _downloads(rows, lines)
        if rows and (pattern is not Pattern.RESTORED or _fits(run, rows)):
            figures, edits = (
                functools.partial(_figures, run),
                functools.partial(_edits, run, pattern),
            )
            needs_room = pattern in (Pattern.ROUND_TRIP, Pattern.RESTORED)
            yield Proposal(rows, pattern, figures, edits, REMOVES_COPY, may_be_refused=needs_room)
    resent = (line for line in lines if line["resent"] >= 2 and not line["compared"])
    unknown = run.worthwhile(_row(line, line["resent"]) for line in resent)
    if not run.process.file.hashes and run.matters(total(unknown, "stake"), share=0.05):
        yield Note(Repeats.summed(unknown), run.names(unknown))
