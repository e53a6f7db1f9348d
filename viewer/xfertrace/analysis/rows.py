"""The ranked arrays and their totals."""

import functools
import operator
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from xfertrace.model.report import DIRECTIONS, ArrayRow, MappedFile, Scope, Site, Spread, Total
from xfertrace.naming.arrays import Array, tell_apart
from xfertrace.naming.frame import Frame
from xfertrace.text import printable
from xfertrace.trace.database import Row

# What a row needs of its groups.
_ALIKE = ("direction", "site", "host_memory", "time_basis", "mapped_file")
_SUMMED = (
    *("copies", "inferred_copies", "descriptor_copies", "bytes", "segments"),
    *("time_ns", "host_ns", "wait_ns", "device_ns"),
)


# The rows of a recursive program have thousands of callers, at only a few places.
@functools.lru_cache(maxsize=1 << 16)
def _site(
    file: str | None, line: int | None, function: str | None, module: bytes | None, text: str | None
) -> Site:
    path = None if module is None else printable(module)
    return Site(file and printable(file), line, function, path, text)


def sites_of(frames: Sequence[Frame]) -> list[Site]:
    return [_site(f.file, f.line, f.function, f.module and f.module.path, f.text) for f in frames]


def _weakest_basis(bases: Iterable[str]) -> str:
    return min(bases, key=("estimated", "host_only", "measured").index)


def _sum(array: Array, column: str) -> int:
    return sum(group[column] for group in array.groups)


def _sums(array: Array) -> Row:
    """Of each of `_SUMMED`. A sum is unknown if any of its terms is."""
    columns = zip(*map(operator.itemgetter(*_SUMMED), array.groups), strict=True)
    sums = (None if None in terms else sum(terms) for terms in columns)
    return dict(zip(_SUMMED, sums, strict=True))


def folded(groups: Iterable[Row], labels_of: Callable[[Row], Row]) -> list[Row]:
    """As few groups as give the same rows. Those whose labels differ stay apart."""
    kept: dict[Hashable, Row] = {}
    for group in groups:
        alike = {column: group[column] for column in _ALIKE} | labels_of(group)
        fresh = alike | {column: group[column] for column in (*_SUMMED, "file_offset")}
        into = kept.setdefault(tuple(alike.values()), fresh)
        if into is fresh:
            continue
        for column in _SUMMED:
            both = into[column], group[column]
            into[column] = None if None in both else sum(both)
        if group["mapped_file"]:
            into["file_offset"] = min(into["file_offset"], group["file_offset"])
    return list(kept.values())


def _scope(array: Array) -> Scope | None:
    if not array.host or not (array.owner or array.host.file):
        return None
    return Scope(array.owner or None, printable(array.host.file) or None)


def _spread(array: Array) -> Spread | None:
    times: Counter[int] = Counter()
    for group in array.groups:
        if (rank := group["file"].rank) is not None:
            times[rank] += group["time_ns"]
    if not times:
        return None
    slowest = max(sorted(times), key=times.__getitem__)
    median = round(statistics.median(times.values()))
    return Spread(len(times), min(times.values()), median, times[slowest], slowest)


def _row(number: int, array: Array, distinction: str | None, has_ranks: bool) -> ArrayRow:
    kinds = {group["host_memory"] for group in array.groups}
    sums = _sums(array)
    return ArrayRow(
        id=number,
        name=array.name,
        device_name=array.device.text if array.device else None,
        named_by=array.host.named_by if array.host else "site",
        distinction=distinction,
        direction=array.direction,
        contiguous=sums["segments"] == sums["copies"],
        host_memory=None if None in kinds else kinds.pop() if len(kinds) == 1 else "mixed",
        time_basis=_weakest_basis(group["time_basis"] for group in array.groups),
        sites=sites_of([frame for frame, _ in array.sites.most_common()]),
        mapped_files=[MappedFile(*entry) for entry in array.mapped_files.items()],
        scope=_scope(array),
        callers=sites_of(array.path),
        allocated_at=sites_of(array.allocation_path),
        spread=_spread(array) if has_ranks else None,
        **sums,
    )


def by_time(arrays: Iterable[Array]) -> list[Array]:
    return sorted(arrays, key=lambda array: -_sum(array, "time_ns"))


def ranked_rows(arrays: Iterable[Array], has_ranks: bool = False) -> list[ArrayRow]:
    ranked = by_time(arrays)
    pairs = zip(ranked, tell_apart(ranked), strict=True)
    return [_row(number, *pair, has_ranks) for number, pair in enumerate(pairs, 1)]


def totals_of(rows: Sequence[ArrayRow]) -> dict[str, Total]:
    return {
        direction: Total(
            sum(row.copies for row in own),
            sum(row.bytes for row in own),
            sum(row.time_ns for row in own),
            _weakest_basis(row.time_basis for row in own),
        )
        for direction in DIRECTIONS
        if (own := [row for row in rows if row.direction == direction])
    }
