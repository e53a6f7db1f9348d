"""Decodes CPython's line tables, which map an instruction to its position in the source. The traced
Python may be another version than the viewer's, so `co_positions` cannot be used."""

import bisect
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

_NO_LINE = -128
# The most bytes in a varint: each holds six bits, and CPython's numbers have 32.
_LONGEST_NUMBER = 6
_ONE_LINE, _NO_COLUMNS, _LONG, _NO_LOCATION = 10, 13, 14, 15


@dataclass(frozen=True)
class Position:
    """Columns are UTF-8 byte offsets, as in `ast`. Python 3.10 has none."""

    line: int
    end_line: int
    columns: tuple[int, int] | None = None


def _lines_of_3_10(table: bytes, line: int) -> Iterator[tuple[int, Position | None]]:
    for size, byte in zip(table[::2], table[1::2], strict=False):
        change = byte - 256 if byte > 127 else byte
        line += 0 if change == _NO_LINE else change
        yield size, None if change == _NO_LINE else Position(line, line)


def _unsigned(stream: Iterator[int]) -> int:
    value = 0
    for index, byte in enumerate(itertools.islice(stream, _LONGEST_NUMBER)):
        value |= (byte & 63) << 6 * index
        if not byte & 64:
            break
    return value


def _signed(stream: Iterator[int]) -> int:
    value = _unsigned(stream)
    return -(value >> 1) if value & 1 else value >> 1


def _locations(table: bytes, line: int) -> Iterator[tuple[int, Position | None]]:
    stream = iter(table)
    for first in stream:
        form, size = first >> 3 & 15, 2 * ((first & 7) + 1)
        if form == _NO_LOCATION:
            yield size, None
        elif form == _LONG:
            line += _signed(stream)
            end_line, start, end = line + _unsigned(stream), _unsigned(stream), _unsigned(stream)
            yield size, Position(line, end_line, (start - 1, end - 1) if start and end else None)
        elif form == _NO_COLUMNS:
            line += _signed(stream)
            yield size, Position(line, line)
        elif form >= _ONE_LINE:
            line += form - _ONE_LINE
            yield size, Position(line, line, (next(stream, 0), next(stream, 0)))
        else:
            byte = next(stream, 0)
            start = form * 8 + (byte >> 4 & 7)
            yield size, Position(line, line, (start, start + (byte & 15)))


@functools.lru_cache(maxsize=256)
def _decoded(
    table: bytes, first_line: int, minor_version: int
) -> tuple[list[int], list[Position | None]]:
    """Returns the offset at which each entry's instructions end, and each entry's position."""
    entries = list((_lines_of_3_10 if minor_version == 10 else _locations)(table, first_line))
    return list(itertools.accumulate(size for size, _ in entries)), [at for _, at in entries]


def position_of(
    instruction: int, table: bytes, first_line: int, minor_version: int
) -> Position | None:
    """`instruction` is an offset in bytes."""
    ends, positions = _decoded(table, first_line, minor_version)
    index = bisect.bisect_right(ends, instruction)
    return positions[index] if index < len(positions) else None
