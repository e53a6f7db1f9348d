"""The ranked arrays and their totals."""

import dataclasses
import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from xfertrace.model.report import (
    DIRECTIONS,
    ArrayPart,
    ArrayRow,
    MappedFile,
    Scope,
    Site,
    Spread,
    Total,
)
from xfertrace.naming.arrays import Array, tell_apart
from xfertrace.naming.frame import Frame
from xfertrace.naming.groups import Group, totals_of_groups
from xfertrace.naming.python.paths import Form
from xfertrace.text import printable


# A recursive program's rows have thousands of callers at only a few places, so sites are shared.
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


def folded(groups: Iterable[Group]) -> list[Group]:
    """Adds up the groups that no row of a report tells apart, which keeps a summary small. Each
    sum has the id and the key of its first group."""
    by_traits = defaultdict(list)
    for g in groups:
        traits = g.host_memory, g.time_basis, g.key.mapped_file, g.key.staging, g.part, g.form
        by_traits[g.site, g.labels, traits].append(g)
    return [_sum(own) if own[1:] else own[0] for own in by_traits.values()]


def _sum(groups: Sequence[Group]) -> Group:
    offset = min(group.file_offset for group in groups)
    return dataclasses.replace(groups[0], file_offset=offset, totals=totals_of_groups(groups))


def _scope(array: Array) -> Scope | None:
    if not array.host or not (array.owner or array.host.file):
        return None
    return Scope(array.owner or None, printable(array.host.file) or None)


def _spread(array: Array) -> Spread | None:
    times: Counter[int] = Counter()
    for group in array.groups:
        if (rank := group.labels.rank) is not None:
            times[rank] += group.totals.time_ns
    if not times:
        return None
    slowest = max(sorted(times), key=times.__getitem__)
    median = round(statistics.median(times.values()))
    return Spread(len(times), min(times.values()), median, times[slowest], slowest)


def _is_contiguous(groups: Sequence[Group]) -> bool | None:
    known = [group.totals for group in groups if group.totals.segments is not None]
    if any(totals.segments != totals.copies for totals in known):
        return False
    return True if len(known) == len(groups) else None


def _staging(groups: Sequence[Group]) -> str | None:
    """The kind that took most time."""
    times: Counter[str] = Counter()
    for group in groups:
        if group.key.staging not in (None, "unknown"):
            times[str(group.key.staging)] += group.totals.staging_ns
    return max(times, key=times.__getitem__, default=None)


def _parts(groups: Sequence[Group]) -> list[ArrayPart]:
    by_name = defaultdict(list)
    for group in groups:
        if group.part:
            by_name[group.part].append(group)
    sums = ((name, totals_of_groups(own)) for name, own in by_name.items())
    parts = [ArrayPart(name, own.copies, own.bytes, own.time_ns) for name, own in sums]
    return sorted(parts, key=lambda part: -part.time_ns)


def _are_most(some: Sequence[Group], groups: Sequence[Group]) -> bool:
    return 2 * sum(g.totals.copies for g in some) > sum(g.totals.copies for g in groups)


def _form(groups: Sequence[Group]) -> Form:
    """Each of the shape and the type is known if most copies were inspected, and all of those agree
    in it."""
    if any(group.part for group in groups) or not _are_most([g for g in groups if g.form], groups):
        return Form(None, None)
    shapes = {group.form.shape for group in groups if group.form}
    dtypes = {group.form.dtype for group in groups if group.form}
    return Form(
        shapes.pop() if len(shapes) == 1 else None, dtypes.pop() if len(dtypes) == 1 else None
    )


def _host_memory(groups: Sequence[Group]) -> str | None:
    """An array that was not seen at a warm-up call is in the same memory as it was afterwards."""
    known = [group for group in groups if group.host_memory]
    if not known or (len(known) < len(groups) and not _are_most(known, groups)):
        return None
    kinds = {group.host_memory for group in known}
    return kinds.pop() if len(kinds) == 1 else "mixed"


def _row(number: int, array: Array, distinction: str | None, has_ranks: bool) -> ArrayRow:
    totals, form = totals_of_groups(array.groups), _form(array.groups)
    return ArrayRow(
        id=number,
        name=array.name,
        device_name=array.device.text if array.device else None,
        named_by=array.host.named_by if array.host else "site",
        distinction=distinction,
        direction=array.direction,
        contiguous=_is_contiguous(array.groups),
        host_memory=_host_memory(array.groups),
        time_basis=_weakest_basis(group.time_basis for group in array.groups),
        sites=sites_of(array.sites),
        mapped_files=[MappedFile(*entry) for entry in array.mapped_files.items()],
        scope=_scope(array),
        callers=sites_of(array.path),
        allocated_at=sites_of(array.allocation_path),
        spread=_spread(array) if has_ranks else None,
        staging=_staging(array.groups),
        staging_buffer=array.staging_buffer,
        shape=None if form.shape is None else list(form.shape),
        dtype=form.dtype,
        parts=_parts(array.groups),
        **totals._asdict(),
    )


def by_time(arrays: Iterable[Array]) -> list[Array]:
    return sorted(arrays, key=lambda array: -sum(group.totals.time_ns for group in array.groups))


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
