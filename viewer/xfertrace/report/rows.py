"""The ranked arrays and their totals."""

from collections.abc import Iterable, Sequence

from xfertrace.naming.arrays import Array, tell_apart
from xfertrace.naming.frame import Frame
from xfertrace.report.model import DIRECTIONS, ArrayRow, MappedFile, Site, Total
from xfertrace.text import printable


def sites_of(frames: Sequence[Frame]) -> list[Site]:
    return [
        Site(
            f.file and printable(f.file),
            f.line,
            f.function,
            printable(f.module.path) if f.module else None,
            f.text,
        )
        for f in frames
    ]


def _weakest_basis(bases: Iterable[str]) -> str:
    return min(bases, key=("estimated", "host_only", "measured").index)


def _sum(array: Array, column: str) -> int:
    return sum(group[column] for group in array.groups)


def _sum_if_known(array: Array, column: str) -> int | None:
    return None if any(group[column] is None for group in array.groups) else _sum(array, column)


def _row(number: int, array: Array, distinction: str | None) -> ArrayRow:
    kinds = {group["host_memory"] for group in array.groups}
    return ArrayRow(
        id=number,
        name=array.name,
        device_name=array.device.text if array.device else None,
        named_by=array.host.named_by if array.host else "site",
        distinction=distinction,
        direction=array.direction,
        copies=_sum(array, "copies"),
        inferred_copies=_sum(array, "inferred_copies"),
        bytes=_sum(array, "bytes"),
        segments=_sum(array, "segments"),
        contiguous=_sum(array, "segments") == _sum(array, "copies"),
        host_memory=None if None in kinds else kinds.pop() if len(kinds) == 1 else "mixed",
        time_ns=_sum(array, "time_ns"),
        time_basis=_weakest_basis(group["time_basis"] for group in array.groups),
        host_ns=_sum(array, "host_ns"),
        wait_ns=_sum_if_known(array, "wait_ns"),
        device_ns=_sum_if_known(array, "device_ns"),
        sites=sites_of([frame for frame, _ in array.sites.most_common()]),
        descriptor_copies=_sum(array, "descriptor_copies"),
        mapped_files=[MappedFile(*entry) for entry in array.mapped_files.items()],
    )


def by_time(arrays: Iterable[Array]) -> list[Array]:
    return sorted(arrays, key=lambda array: -_sum(array, "time_ns"))


def ranked_rows(arrays: Iterable[Array]) -> list[ArrayRow]:
    ranked = by_time(arrays)
    pairs = zip(ranked, tell_apart(ranked), strict=True)
    return [_row(number, *pair) for number, pair in enumerate(pairs, 1)]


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
