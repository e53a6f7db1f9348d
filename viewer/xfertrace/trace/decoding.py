"""One trace file as a stream of Arrow tables. viewer/native/decoder.h says what they hold."""

import ctypes
import os
import weakref
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from xfertrace import native
from xfertrace.errors import XfertraceError
from xfertrace.native import ColumnType


@dataclass(frozen=True)
class Condition:
    """What the file's header and framing say, as far as it has been read."""

    exit_time: int | None
    lost_calls: int
    damaged_parts: int
    is_cut: bool


def _buffer(address: int | None, size: int) -> pa.Buffer:
    return pa.py_buffer(ctypes.string_at(address, size) if address else b"")


def _integers(values: pa.Buffer) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), values.size // 8, [None, values])


def _column(view: native.ColumnView) -> pa.Array:
    values = _buffer(view.values, view.value_bytes)
    if view.type in (ColumnType.INTEGER, ColumnType.BOOLEAN):
        return _integers(values)
    buffers = [None, _buffer(view.offsets, 8 * (view.rows + 1))]
    if view.type == ColumnType.INTEGERS:
        kind = pa.large_list(pa.int64())
        return pa.Array.from_buffers(kind, view.rows, buffers, children=[_integers(values)])
    kind = pa.large_string() if view.type == ColumnType.TEXT else pa.large_binary()
    return pa.Array.from_buffers(kind, view.rows, [*buffers, values])


def _tables(batch: native.Batch) -> dict[str, pa.Table]:
    columns: dict[str, dict[str, pa.Array]] = defaultdict(dict)
    for view in batch.columns[: batch.column_count]:
        column = _column(view)
        if view.type == ColumnType.BOOLEAN:
            column = column.cast(pa.bool_())
        columns[view.table.decode()][view.name.decode()] = column
    return {name: pa.table(table) for name, table in columns.items()}


def decode(path: Path) -> Generator[tuple[dict[str, pa.Table], Condition], None, None]:
    """Yield at least one batch, each with every table."""
    library = native.library()
    reader = library.xft_trace_open(os.fsencode(path))
    batch = native.Batch()
    try:
        while not batch.is_last:
            library.xft_trace_read(reader, batch)
            if batch.error:
                raise XfertraceError(f"{path}: {batch.error.decode()}")
            condition = Condition(
                batch.exit_time or None, batch.lost_calls, batch.damaged_parts, batch.is_cut
            )
            yield _tables(batch), condition
    finally:
        library.xft_trace_close(reader)


class RecordDecoder:
    """For records that come without a file around them."""

    def __init__(self) -> None:
        self._library = native.library()
        self._reader = self._library.xft_trace_open(b"")
        weakref.finalize(self, self._library.xft_trace_close, self._reader)

    def decode(self, records: bytes, first_call: int) -> dict[str, pa.Table]:
        batch = native.Batch()
        self._library.xft_trace_decode(self._reader, first_call, records, len(records), batch)
        if batch.error:
            raise XfertraceError(batch.error.decode())
        return _tables(batch)
