"""A job's records as DuckDB tables.

viewer/native/tables/rows.h and total_rows.h describe those that are worked out. The schema `raw`
has the other records of proto/trace.proto, as viewer/native/decode/decoder.h says.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

import duckdb

from xfertrace import scratch
from xfertrace.cache import Entry
from xfertrace.errors import NO_MEMORY, ResourceError, XfertraceError
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.tabulation import no_room, size_of, tabulated

if TYPE_CHECKING:
    # It takes longer to import than a small trace takes to read.
    import pyarrow as pa

_BATCH_ROWS = 65536
# Below about this, DuckDB has no room to sort or join.
_BYTES_PER_THREAD = 192 << 20
# Tables in a file are compressed, which pays once they would spill.
_LONG_TRACE_BYTES = 64 << 20
# Below this, more threads only cost time.
_SHORT_TRACE_BYTES = 2 << 20
_UNITS = {"MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
# The records that a time window narrows, with their first and last moments.
_SPANS = {"raw.stalls": ("time", "time"), "raw.ranges": ("start", "start + duration")}

# Brief tables have only the notable rows, under these names.
_VIEWS_OF_ALL_ROWS = """
    CREATE VIEW calls AS FROM all_calls WHERE is_kept;
    CREATE VIEW notable_calls AS FROM all_calls WHERE is_notable;
    CREATE VIEW notable_copies AS FROM copies WHERE is_notable
"""

Row = dict[str, Any]


@dataclass(frozen=True)
class Process:
    """`number` is the value of every table's `process` column."""

    number: int
    file: TraceFile
    condition: Condition


def _condition(tally: Row) -> Condition:
    exit_time, lost_calls = (tally[key] % 2**64 for key in ("exit_time", "lost_calls"))
    return Condition(exit_time or None, lost_calls, tally["damaged_parts"], tally["is_cut"])


class Database:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, files: Sequence[TraceFile], directory: str
    ) -> None:
        self._connection = connection
        self._files = files
        self._directory = directory
        # Each gets its view when a query first names it, as most are never needed.
        names = os.listdir(directory)  # noqa: PTH208
        self._unopened = {n.removesuffix(".parquet") for n in names if n.endswith(".parquet")}
        connection.execute("CREATE SCHEMA raw")
        self.limit_memory()
        if "copies" in self._unopened:
            self.rows(_VIEWS_OF_ALL_ROWS)
        self.rows(resources.files(__package__).joinpath("tables.sql").read_text())
        self.processes = [
            Process(tally["process"], files[tally["process"]], _condition(tally))
            for tally in self.rows("FROM tallies")
        ]

    def rows(self, query: str, **parameters: object) -> list[Row]:
        """Of the last statement, which alone can have parameters, as `$name`."""
        self._open_tables(query)
        *earlier, last = self._connection.extract_statements(query)
        for statement in earlier:
            self._run(statement.query, None)
        result = self._run(last.query, parameters or None)
        names = [column[0] for column in result.description or ()]
        return [dict(zip(names, values, strict=True)) for values in result.fetchall()]

    def row(self, query: str, **parameters: object) -> Row:
        return self.rows(query, **parameters)[0]

    def has(self, rows: str) -> bool:
        """Whether that FROM clause gives any."""
        return bool(self.rows(f"SELECT 1 {rows} LIMIT 1"))

    def table(self, query: str, **parameters: object) -> pa.Table:
        return self.batches(query, **parameters).read_all()

    def batches(self, query: str, **parameters: object) -> pa.RecordBatchReader:
        """For a result too large to hold. Any other query ends it."""
        self._open_tables(query)
        result = self._connection.sql(query, params=parameters or None)
        # Older releases of DuckDB have only the second name.
        read = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        return read(_BATCH_ROWS)

    def add_rows(self, name: str, table: pa.Table) -> None:
        self._connection.register("incoming", table)
        self._connection.execute(f"CREATE TABLE {name} AS FROM incoming")
        self._connection.unregister("incoming")

    def lift_memory_limit(self) -> None:
        """Back to DuckDB's own, for queries that were not written to spill."""
        self._connection.execute("RESET memory_limit")

    def limit_memory(self) -> None:
        """What does not fit goes to disk."""
        settings = "SELECT current_setting('threads') AS threads, current_setting('memory_limit') m"
        threads, usual = self.row(settings).values()
        # DuckDB's own limit knows the machine's memory and the control group's, but not ulimit's.
        number, unit = usual.split()
        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
        limit = min([threads * _BYTES_PER_THREAD, *(cap // 3 for cap in caps if cap > 0)])
        if limit < float(number) * _UNITS.get(unit, 0):
            self._connection.execute(f"SET memory_limit = '{limit}B'")

    def _open_tables(self, query: str) -> None:
        for name in self._unopened.intersection(re.findall(r"(?:raw\.)?\w+", query)):
            self._unopened.remove(name)
            self._connection.execute(
                f"CREATE VIEW {name} AS FROM '{self._directory}/{name}.parquet'"
                f" {self._in_windows(*_SPANS[name]) if name in _SPANS else ''}"
            )

    def _in_windows(self, first: str, last: str) -> str:
        if not any(file.narrowing for file in self._files):
            return ""
        starts, ends = zip(*(file.narrowing.window for file in self._files), strict=True)
        return f"WHERE {last} >= {[*starts]}[process + 1] AND {first} < {[*ends]}[process + 1]"

    def _run(
        self, statement: str, parameters: dict[str, object] | None
    ) -> duckdb.DuckDBPyConnection:
        try:
            return self._connection.execute(statement, parameters)
        except duckdb.OutOfMemoryException:
            # A report that takes more memory is better than none.
            self.lift_memory_limit()
            return self._connection.execute(statement, parameters)


@contextlib.contextmanager
def connect(
    on_disk: bool = False, threads: int | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """An empty database, which spills to disk and downloads nothing."""
    with scratch.directory() as directory:
        spill = str(directory)
        settings: dict[str, Any] = {"temp_directory": spill, "autoinstall_known_extensions": False}
        settings |= {"threads": threads} if threads else {}
        path = f"{spill}/tables.duckdb" if on_disk else ":memory:"
        with contextlib.closing(duckdb.connect(path, config=settings)) as connection:
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
            connection.execute("SET enable_progress_bar = false")
            yield connection


@contextlib.contextmanager
def open_database(
    files: Sequence[TraceFile],
    threads: int | None = None,
    beside: Entry | None = None,
    is_brief: bool = False,
) -> Iterator[Database]:
    size = size_of(files)
    threads = 1 if size < _SHORT_TRACE_BYTES else threads
    with contextlib.ExitStack() as held:
        directory = held.enter_context(tabulated(files, threads != 1, beside, is_brief))
        # DuckDB would take a path's brackets for a pattern, and refuse one that is not UTF-8.
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        held.callback(os.close, descriptor)
        try:
            connection = held.enter_context(connect(size >= _LONG_TRACE_BYTES, threads))
        except (OSError, duckdb.IOException) as error:
            raise no_room(str(error).splitlines()[0]) from None
        # The kernel has the files' pages already.
        connection.execute(
            "SET enable_external_file_cache = false; SET parquet_metadata_cache = true"
        )
        try:
            yield Database(connection, files, f"/proc/self/fd/{descriptor}")
        except duckdb.DataError as error:
            reason = str(error).splitlines()[0]
            raise XfertraceError(f"{files[0].path}: impossible values ({reason})") from None
        except duckdb.OutOfMemoryException:
            raise ResourceError(NO_MEMORY) from None
        except duckdb.IOException as error:
            raise no_room(str(error).splitlines()[0]) from None
