"""What the data of each line's copies shows: zeros, repeats, round trips and small changes."""

import enum
import statistics
from collections import defaultdict
from collections.abc import Sequence

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import total
from xfertrace.trace.database import Row

# The columns of `group_contents` in contents.sql that add up over groups.
_SUMS = ("copies", "bytes", "time_ns", "staging_ns", "resent", "compared", "confirmed")
_COUNTS = ("same", "similar", "refuted", "zeros", "in_place", "follows_download")
_MOST = 0.75
# An array has changed in a small part if no more than this share of it did.
_SMALL_PART = 0.125


class Pattern(enum.Enum):
    """Each value is the `pattern` of a finding's evidence."""

    ZEROS = "zeros"
    ROUND_TRIP = "round_trip"
    UNCHANGED = "unchanged"
    RESTORED = "restored"
    RETURNED = "returned"
    PARTLY_CHANGED = "partly_changed"


def _merged(groups: Sequence[Row], part: str | None) -> Row:
    shares = [group["changed_share"] for group in groups if group["changed_share"] is not None]
    repeating = [group for group in groups if group["same"]]
    return max(groups, key=lambda group: group["time_ns"]) | {
        **{column: total(groups, column) for column in _SUMS + _COUNTS},
        "part": part,
        "groups": [group["group"] for group in groups],
        "downloads": {download for group in groups for download in group["downloads"]},
        "changed_share": statistics.mean(shares) if shares else None,
        "has_changed": any(group["has_changed"] for group in groups),
        "is_all_compared": all(group["is_all_compared"] for group in groups),
        "is_untouched": all(group["is_untouched"] for group in repeating),
    }


def lines_of(run: Run) -> list[Row]:
    """A row for each line that copies an array, or one of its parts. A line's copies can be in
    several groups, and what a full read shows of one of them holds for all."""
    groups = {group.id: group for array in run.arrays.values() for group in array.groups}
    by_line = defaultdict(list)
    for row in run.rows('FROM group_contents ORDER BY "group"'):
        group = groups[row["group"]]
        by_line[row["array_id"], group.site and group.site.identity, group.part].append(row)
    return [_merged(rows, part) for (_, _, part), rows in by_line.items()]


def is_returned(line: Row) -> bool:
    """Whether each of its downloads had just what was uploaded to that place."""
    # Where sampling paused, a download may have lost the upload that it would have matched.
    missed = 0 if line["is_all_compared"] else line["compared"] // 50
    is_same = line["in_place"] >= max(line["compared"] - missed, 1) and not line["similar"]
    return bool(line["direction"] == "DtoH" and is_same)


def is_after_download(line: Row) -> bool:
    return bool(2 * line["follows_download"] > line["same"] + line["similar"])


def pattern_of(line: Row, returned: set[int]) -> Pattern | None:
    """`returned` has the groups of the lines for which `is_returned` holds."""
    compared, same, similar = line["compared"], line["same"], line["similar"]
    if line["direction"] == "DtoH":
        return Pattern.RETURNED if is_returned(line) else None
    if line["confirmed"] and line["zeros"] == compared and not similar:
        return Pattern.ZEROS
    # Samples miss small changes, so once any has been seen, equal samples show nothing.
    if similar > 1 or line["refuted"]:
        is_usual = same + similar >= _MOST * (compared - 1) and similar >= 2
        is_small = line["changed_share"] is not None and line["changed_share"] <= _SMALL_PART
        return Pattern.PARTLY_CHANGED if is_usual and is_small else None
    if same < 2 or 2 * same < compared - 1:
        return None
    # An input that is copied back unchanged only looks like a result that is sent up again.
    if is_after_download(line) and not returned & line["downloads"]:
        return Pattern.ROUND_TRIP
    return Pattern.UNCHANGED if line["is_untouched"] else Pattern.RESTORED


def needless_copies(line: Row, pattern: Pattern) -> int:
    """Copies that were not compared count as like those that were, except for the first, which had
    nothing to be compared with."""
    if pattern in (Pattern.ZEROS, Pattern.RETURNED):
        return int(line["copies"])
    found = line["same"] + line["similar"]
    share = min(found / max(line["compared"] - 1, 1), 1)
    return round(float(found + share * (line["copies"] - line["compared"])))
