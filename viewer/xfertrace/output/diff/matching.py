"""Decides which rows of two reports are the same array.

An edit changes line numbers, addresses and folders, so rows are matched by what usually survives
one: names, functions and the text of calls. Each kind of evidence is a key function, and the
strongest is tried first. A key pairs two rows only if no other row has the same value. Rows that no
key can tell apart are compared as a sum.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from xfertrace.model.report import ArrayRow, Site

# A key returns None for a row that lacks its kind of evidence.
_Key = Callable[[ArrayRow], Hashable | None]


@dataclass
class Match:
    before: list[ArrayRow] = field(default_factory=list)
    after: list[ArrayRow] = field(default_factory=list)
    # A note for the user, if the evidence could also fit two different arrays.
    weak_evidence: str | None = None
    # True if several matches were summed into this one, for the reason that unsearched.py gives.
    lacks_searches: bool = False

    @property
    def is_pair(self) -> bool:
        return len(self.before) == len(self.after) == 1


@functools.lru_cache(maxsize=4096)
def base_name(path: str | None) -> str:
    return PurePosixPath(path or "").name


def plain_name(row: ArrayRow) -> str | None:
    """Returns the name to match by, or None for an unnamed row. A mapped file's offset is dropped,
    because it changes with the file's content."""
    if row.named_by == "site":
        return None
    return row.name.rpartition("+")[0] if row.named_by == "file" else row.name


def function_and_file(row: ArrayRow) -> tuple[str, str]:
    """The function and file of its variable, or of its call if it has no name."""
    if row.named_by != "site":
        return (row.scope.function or "", row.scope.file or "") if row.scope else ("", "")
    site = row.callers[0] if row.callers else Site(None, None, None, None)
    # A program is often rebuilt under another name, so its module says nothing.
    return site.function or "", site.file or ""


@functools.lru_cache(maxsize=1 << 16)
def call_text(function: str | None, source: str | None) -> Hashable:
    """Identifies a call site in a way that survives reformatting, and edits on other lines."""
    return function, "".join((source or "").split())


def _text(sites: Sequence[Site]) -> Hashable | None:
    if not any(site.source for site in sites):
        return None
    return tuple(call_text(site.function, site.source) for site in sites)


def calls(row: ArrayRow) -> Hashable | None:
    return _text(row.callers)


def _allocation(row: ArrayRow) -> Hashable | None:
    return _text(row.allocated_at)


def _device_name(row: ArrayRow) -> Hashable | None:
    return row.device_name


def _functions(row: ArrayRow) -> Hashable | None:
    return tuple(site.function for site in row.callers) if function_and_file(row)[0] else None


def _folder(row: ArrayRow) -> Hashable:
    return PurePosixPath(function_and_file(row)[1]).parent.name


def _place(row: ArrayRow) -> Hashable:
    return row.name, row.distinction, *(site.line for site in (*row.callers, *row.allocated_at))


def _all_of(*keys: _Key) -> _Key:
    return lambda row: None if None in (values := tuple(key(row) for key in keys)) else values


def _everything(row: ArrayRow) -> Hashable | None:
    if row.named_by == "site" and not calls(row):
        return None
    return _device_name(row), calls(row), _allocation(row)


def _with_folder(row: ArrayRow) -> Hashable | None:
    return _all_of(_everything, _folder)(row)


def _grouped(rows: Match, key: _Key) -> list[Match]:
    groups: dict[Hashable, Match] = defaultdict(Match)
    for side in ("before", "after"):
        for row in getattr(rows, side):
            if (value := key(row)) is not None:
                getattr(groups[value], side).append(row)
    return list(groups.values())


class _Matcher:
    def __init__(self) -> None:
        self.matches: list[Match] = []
        self._taken: tuple[set[int], set[int]] = (set(), set())

    def unmatched_in(self, rows: Match) -> Match:
        return Match(
            [row for row in rows.before if row.id not in self._taken[0]],
            [row for row in rows.after if row.id not in self._taken[1]],
        )

    def take(self, groups: Iterable[Match], weak_evidence: str | None = None) -> None:
        """Accepts each group that has rows on both sides. A group is skipped if stronger evidence
        has already matched one of its rows, since that shows its key to be too coarse."""
        for group in groups:
            left = self.unmatched_in(group)
            is_whole = len(left.before + left.after) == len(group.before + group.after)
            if group.before and group.after and is_whole:
                self.matches.append(Match(group.before, group.after, weak_evidence))
                self._taken[0].update(row.id for row in group.before)
                self._taken[1].update(row.id for row in group.after)

    def groups(self, rows: Match, key: _Key) -> list[Match]:
        """Groups the rows by `key`. Keys are costly for deep stacks, so this returns nothing once
        either side is fully matched."""
        left = self.unmatched_in(rows)
        return _grouped(rows, key) if left.before and left.after else []

    def pair(self, rows: Match, key: _Key, weak_evidence: str | None = None) -> None:
        self.take((group for group in self.groups(rows, key) if group.is_pair), weak_evidence)

    def pair_if_unmoved(self, rows: Match) -> None:
        left = self.unmatched_in(rows)
        if not left.is_pair and set(map(_place, left.before)) == set(map(_place, left.after)):
            self.pair(left, _place, "matched by its place alone")

    def match_namesakes(self, rows: Match) -> None:
        """Matches rows that have the same name and scope."""
        for key in (_with_folder, _everything, _device_name, calls, _allocation):
            self.pair(rows, key)
        self.pair_if_unmoved(rows)
        for key in (_everything, _device_name):
            self.take(self.groups(rows, key))
        self.take([rows])

    def match_unnamed(self, rows: Match) -> None:
        """Matches unnamed rows of one function, which may be a helper that copies many arrays."""
        for key in (_with_folder, _everything, calls):
            self.pair(rows, key)
        self.pair(rows, _all_of(_allocation, _functions), "matched by its allocation alone")
        self.pair_if_unmoved(rows)
        self.take(self.groups(rows, calls))
        # Two calls whose texts are known, and differ, are two arrays.
        if not (any(map(calls, rows.before)) and any(map(calls, rows.after))):
            self.take(self.groups(rows, _functions), "matched by its function alone")
        if not any(map(_functions, rows.before + rows.after)):
            self.take([self.unmatched_in(rows)], "matched by its direction alone")

    def match_moved(self, rows: Match) -> None:
        """Matches rows of the same name whose scope differs. A name alone is too little
        for that."""
        for key in (
            _device_name,
            calls,
            _allocation,
            lambda row: function_and_file(row)[0] or None,
        ):
            self.pair(rows, key)


def _scope_key(row: ArrayRow) -> Hashable:
    function, file = function_and_file(row)
    return row.direction, plain_name(row), function, base_name(file)


def _name_key(row: ArrayRow) -> Hashable | None:
    """An unnamed array whose file was renamed is still known by its calls."""
    name = plain_name(row) or calls(row)
    return name and (row.direction, name)


def match_rows(before: Sequence[ArrayRow], after: Sequence[ArrayRow]) -> Iterator[Match]:
    """Yields each row in exactly one match. A row that only one report has is a match by itself."""
    rows, matcher = Match(list(before), list(after)), _Matcher()
    for group in _grouped(rows, _scope_key):
        is_named = plain_name((group.before or group.after)[0]) is not None
        (matcher.match_namesakes if is_named else matcher.match_unnamed)(group)
    for group in matcher.groups(rows, _name_key):
        matcher.match_moved(group)
    yield from matcher.matches
    left = matcher.unmatched_in(rows)
    yield from (Match(before=[row]) for row in left.before)
    yield from (Match(after=[row]) for row in left.after)
