"""Sums the rows between which copies can move from run to run, although the program is unchanged.

The recorder makes only so many searches for the variables that hold a pointer. In a program with
several threads, and in a trace before format 1.7, chance then decides which copies get a name that
only the search can give. The rest end up in another row of the same call site, so only the sum of
those rows can be compared.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from xfertrace.components import first_of_each_component
from xfertrace.model.report import ArrayRow
from xfertrace.output.diff.matching import Match, base_name, call_text, plain_name

_NEEDING_NO_SEARCH = ("label", "python")


def _rows(match: Match) -> list[ArrayRow]:
    return [row for row in match.before + match.after if row.named_by not in _NEEDING_NO_SEARCH]


def _sites(row: ArrayRow) -> Iterator[Hashable]:
    return ((row.direction, base_name(s.file), call_text(s.function, s.source)) for s in row.sites)


def _traffic(rows: Sequence[ArrayRow]) -> tuple[int, int]:
    return sum(row.bytes for row in rows), sum(row.copies for row in rows)


def _has_changed(match: Match) -> bool:
    return _traffic(match.before) != _traffic(match.after)


class _UncertainSites:
    """Finds the call sites at which a skipped search may have left a name unknown."""

    def __init__(self, rows: Iterable[ArrayRow]) -> None:
        self._kinds: dict[Hashable, set[str]] = defaultdict(set)
        self._without_device: set[Hashable] = set()
        for row in rows:
            for site in _sites(row):
                self._kinds[site].add(row.named_by)
                if not row.device_name:
                    self._without_device.add((site, plain_name(row)))

    def keys(self, row: ArrayRow) -> Iterator[Hashable]:
        """Yields a row's keys. Copies may have moved between any two rows that share a key."""
        for site in _sites(row):
            if len(self._kinds[site]) > 1:
                yield site
            elif (site, plain_name(row)) in self._without_device:
                yield site, plain_name(row)


def summed_where_unsearched(matches: Sequence[Match]) -> Iterator[Match]:
    """Merges the changed matches that share a key. A set of them that has rows on only one side is
    left as it is."""
    uncertain = _UncertainSites(row for match in matches for row in _rows(match))
    keys = [
        [key for row in _rows(match) for key in uncertain.keys(row)] if _has_changed(match) else []
        for match in matches
    ]
    components = defaultdict(list)
    for first, match in zip(first_of_each_component(keys), matches, strict=True):
        components[first].append(match)
    for linked in components.values():
        before = [row for match in linked for row in match.before]
        after = [row for match in linked for row in match.after]
        if linked[1:] and before and after:
            yield Match(before, after, lacks_searches=True)
        else:
            yield from linked
