"""One trace file as a stream of tables. viewer/native/decode/decoder.h says what they hold."""

import ctypes
import itertools
import os
import weakref
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xfertrace import native
from xfertrace.errors import XfertraceError, shortage_in
from xfertrace.native import ColumnType


@dataclass(frozen=True)
class Condition:
    """What the file's header and framing say, as far as it has been read."""

    exit_time: int | None
    lost_calls: int
    damaged_parts: int
    is_cut: bool
    # Its last window has closed. This is known only once the whole file has been read.
    is_between_windows: bool = False

    @property
    def has_ended(self) -> bool:
        """If not, the process was still recording when it died or was read."""
        return self.exit_time is not None or self.is_between_windows


class _Column:
    """A copy of a native column. It is converted to Python values only on demand."""

    def __init__(self, view: native.ColumnView) -> None:
        self._type = view.type
        self._values = ctypes.string_at(view.values, view.value_bytes) if view.values else b""
        has_offsets = view.type not in (ColumnType.INTEGER, ColumnType.BOOLEAN)
        self._offsets = ctypes.string_at(view.offsets, 8 * (view.rows + 1) if has_offsets else 0)

    def values(self) -> list[Any]:
        spans = itertools.pairwise(memoryview(self._offsets).cast("q"))
        if self._type == ColumnType.BYTES:
            return [self._values[start:end] for start, end in spans]
        if self._type == ColumnType.TEXT:
            return [self._values[start:end].decode() for start, end in spans]
        numbers = memoryview(self._values).cast("q").tolist()
        if self._type == ColumnType.INTEGERS:
            return [numbers[start:end] for start, end in spans]
        return list(map(bool, numbers)) if self._type == ColumnType.BOOLEAN else numbers


class Table:
    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}

    def add_column(self, view: native.ColumnView) -> None:
        self._columns[view.name.decode()] = _Column(view)

    def to_pylist(self) -> list[dict[str, Any]]:
        rows = zip(*(column.values() for column in self._columns.values()), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in rows]


def _tables(batch: native.Batch) -> dict[str, Table]:
    tables: dict[str, Table] = defaultdict(Table)
    for view in batch.columns[: batch.column_count]:
        if view.rows:
            tables[view.table.decode()].add_column(view)
    return tables


def unreadable(path: Path, reason: str) -> XfertraceError:
    """The error for a reason that the native library gave."""
    return shortage_in(reason) or XfertraceError(f"{path}: {reason}")


def take_snapshot(path: Path) -> bytes:
    """Returns a token for how far the file has been written. All readers that use it get the same
    records, even if the program is still running. It is empty if the file cannot be read, and the
    error is then left for those readers to report."""
    library, size = native.library(), ctypes.c_size_t()
    reader = library.xft_trace_open(os.fsencode(path))
    try:
        snapshot = library.xft_trace_take_snapshot(reader, size)
        return ctypes.string_at(snapshot, size.value) if snapshot else b""
    finally:
        library.xft_trace_close(reader)


class Tail:
    """Follows a growing file. viewer/native/decode/tail.h says what its excerpts hold."""

    def __init__(self, path: Path) -> None:
        self._library = native.library()
        self._reader = self._library.xft_trace_open(os.fsencode(path))
        weakref.finalize(self, self._library.xft_trace_close, self._reader)

    def excerpt(self, horizon: int, now: int) -> bytes:
        """A snapshot with what the calls after `horizon` need. Both times are on the process's
        clock. It is empty if the file cannot be read."""
        size = ctypes.c_size_t()
        excerpt = self._library.xft_trace_take_excerpt(self._reader, horizon, now, size)
        return ctypes.string_at(excerpt, size.value) if excerpt else b""


def decode(
    path: Path, snapshot: bytes = b""
) -> Generator[tuple[dict[str, Table], Condition], None, None]:
    """Yields at least one batch. A table that has no rows in it is empty."""
    library = native.library()
    reader = library.xft_trace_open(os.fsencode(path))
    batch = native.Batch()
    try:
        library.xft_trace_use_snapshot(reader, snapshot, len(snapshot))
        while not batch.is_last:
            library.xft_trace_read(reader, batch)
            if batch.error:
                raise unreadable(path, batch.error.decode())
            condition = Condition(
                batch.exit_time or None, batch.lost_calls, batch.damaged_parts, batch.is_cut
            )
            yield _tables(batch), condition
    finally:
        library.xft_trace_close(reader)


class RecordDecoder:
    """Decodes bare records, such as those that the recorder sends to have its notify
    lines named."""

    def __init__(self) -> None:
        self._library = native.library()
        self._reader = self._library.xft_trace_open(b"")
        weakref.finalize(self, self._library.xft_trace_close, self._reader)

    def decode(self, records: bytes, first_call: int) -> dict[str, Table]:
        batch = native.Batch()
        self._library.xft_trace_decode(self._reader, first_call, records, len(records), batch)
        if batch.error:
            raise XfertraceError(batch.error.decode())
        return _tables(batch)
