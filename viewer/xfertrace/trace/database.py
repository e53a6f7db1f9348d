"""A job's records as DuckDB tables.

viewer/native/tables/rows.h describes the tables that are worked out from a trace, and tables.sql
adds views of them. The schema `raw` has the other records of proto/trace.proto, in the form that
viewer/native/decode/decoder.h describes.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import resource
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

import duckdb

from xfertrace import scratch
from xfertrace.errors import NO_MEMORY, ResourceError, XfertraceError
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.tabulation import Batch, batches_of, no_room, size_of, tabulated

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
# Each batch of a database keeps two file descriptors open.
_MOST_BATCHES = 64
_UNITS = {"MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
# The raw tables that keep only the rows which meet the time that counts, with the expressions for a
# row's start and end.
_SPANS = {"raw.stalls": ("r.time", "r.time"), "raw.ranges": ("r.start", "r.start + r.duration")}

Row = dict[str, Any]


@dataclass(frozen=True)
class Process:
    """One file of a database. `number` is the value of every table's `process` column."""

    database: Database
    number: int
    file: TraceFile
    condition: Condition
    # Where its tables are.
    directory: str

    @property
    def first_group(self) -> int:
        """What the column `group` counts from, as viewer/native/tables/rows.h explains."""
        return self.number << 32

    def rows(self, query: str) -> list[Row]:
        """This process's rows of a query whose result has the column `process`.

        Planning a query takes longer than running it on a small file. So it is run only once for
        all the database's processes, and must itself keep them apart in its joins and windows.
        """
        return self.database.rows_by_process(query).get(self.number, [])

    def row(self, query: str) -> Row:
        return self.rows(query)[0]

    def has(self, rows: str) -> bool:
        """Whether a query that starts with this FROM clause gives any row for this process."""
        return bool(self.rows(f"SELECT DISTINCT process {rows}"))


@dataclass(frozen=True)
class _Definition:
    """A statement that creates a table, a view or a macro."""

    name: str
    statement: str
    # Every word in the statement, among them the names of the definitions that it needs.
    words: frozenset[str]


def _words_in(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"(?:raw\.)?\w+", sql))


@functools.cache
def _definitions_in(script: str) -> list[_Definition]:
    statements = map(str.strip, re.sub(r"--.*", "", script).split(";"))
    return [_Definition(re.split(r"[\s(]+", s)[2], s, _words_in(s)) for s in statements if s]


def _condition(stats: Row) -> Condition:
    exit_time, lost_calls = (stats[key] % 2**64 for key in ("exit_time", "lost_calls"))
    others = (stats[key] for key in ("damaged_parts", "is_cut", "is_between_windows"))
    return Condition(exit_time or None, lost_calls, *others)


def _view(table: str, directories: Sequence[str], is_narrowed: bool = False) -> _Definition:
    rows = f"FROM read_parquet({[f'{directory}/{table}.parquet' for directory in directories]})"
    if not is_narrowed:
        return _Definition(table, f"CREATE VIEW {table} AS {rows}", frozenset())
    first, last = _SPANS[table]
    statement = f"""
        CREATE VIEW {table} AS SELECT r.* {rows} r
        ASOF JOIN counted_spans s ON s.process = r.process AND {last} >= s.start
        WHERE {first} < s.finish
    """
    return _Definition(table, statement, frozenset(["counted_spans"]))


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, batches: Mapping[str, Batch]) -> None:
        """`batches` has the files whose tables are in each directory."""
        directories = list(batches)
        files = {number: file for batch in batches.values() for number, file in batch.items()}
        homes = {number: directory for directory, batch in batches.items() for number in batch}
        self._connection = connection
        # Not created yet, in the order in which they were defined.
        self._pending: list[_Definition] = []
        self.rows_by_process = functools.cache(self._rows_by_process)
        # DuckDB tries every pair for an ASOF join if it expects one side to have few rows. After a
        # few filters, it can expect that of a side with millions.
        connection.execute("CREATE SCHEMA raw; SET asof_loop_join_threshold = 0")
        self.limit_memory()
        for file_name in os.listdir(directories[0]):  # noqa: PTH208
            if (name := file_name.removesuffix(".parquet")) != file_name and name not in _SPANS:
                self._pending.append(_view(name, directories))
        stats = {row["process"]: row for row in self.rows("FROM process_stats")}
        is_narrowed = any(files[number].filter or stats[number]["has_windows"] for number in stats)
        self._pending += [_view(name, directories, is_narrowed) for name in _SPANS]
        for script in ("tables.sql", "counted_time.sql", "samples.sql"):
            self.define(resources.files(__package__).joinpath(script).read_text())
        self.processes = [
            Process(self, number, files[number], _condition(row), homes[number])
            for number, row in stats.items()
        ]

    def define(self, script: str) -> None:
        """Takes a script of CREATE statements, and runs each only when a query first names it.

        Planning statements is most of a small trace's time, and most are never needed. A statement
        may use those before it, and must have no `;` or `--` inside a string.
        """
        self._pending += _definitions_in(script)

    def rows(self, query: str, **parameters: object) -> list[Row]:
        """The result of the last statement, which alone can have parameters, as `$name`."""
        self._create_what_is_named(query)
        *earlier, last = self._connection.extract_statements(query)
        for statement in earlier:
            self._run(statement.query, None)
        result = self._run(last.query, parameters or None)
        names = [column[0] for column in result.description or ()]
        return [dict(zip(names, values, strict=True)) for values in result.fetchall()]

    def row(self, query: str, **parameters: object) -> Row:
        return self.rows(query, **parameters)[0]

    def table(self, query: str, **parameters: object) -> pa.Table:
        return self.batches(query, **parameters).read_all()

    def batches(self, query: str, **parameters: object) -> pa.RecordBatchReader:
        """For a result that is too large to hold. Running another query invalidates the reader."""
        self._create_what_is_named(query)
        result = self._connection.sql(query, params=parameters or None)
        # Older releases of DuckDB have only the second name.
        read = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        return read(_BATCH_ROWS)

    def add_rows(self, name: str, table: pa.Table) -> None:
        self._connection.register("incoming", table)
        self._connection.execute(f"CREATE TABLE {name} AS FROM incoming")
        self._connection.unregister("incoming")

    def lift_memory_limit(self) -> None:
        """Restores DuckDB's own limit, for queries that were not written to spill to disk."""
        self._connection.execute("RESET memory_limit")

    def limit_memory(self) -> None:
        """Lowers DuckDB's memory limit, so that large sorts and joins spill to disk."""
        settings = "SELECT current_setting('threads') AS threads, current_setting('memory_limit') m"
        threads, usual = self.row(settings).values()
        # DuckDB's own limit knows the machine's memory and the control group's, but not ulimit's.
        number, unit = usual.split()
        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
        limit = min([threads * _BYTES_PER_THREAD, *(cap // 3 for cap in caps if cap > 0)])
        if limit < float(number) * _UNITS.get(unit, 0):
            self._connection.execute(f"SET memory_limit = '{limit}B'")

    def _create_what_is_named(self, query: str) -> None:
        words = set(_words_in(query))
        needed = []
        for definition in reversed(self._pending):
            if definition.name in words:
                needed.append(definition)
                words |= definition.words
        for definition in reversed(needed):
            self._run(definition.statement, None)
            self._pending.remove(definition)

    def _rows_by_process(self, query: str) -> dict[int, list[Row]]:
        found = defaultdict(list)
        for row in self.rows(query):
            assert "process" in row, f"this query's result has no column `process`: {query}"
            found[row.pop("process")].append(row)
        return found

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


def open_database(files: Sequence[TraceFile]) -> contextlib.AbstractContextManager[Database]:
    """A whole job. It is read in the batches that its report was, whose tables may be cached."""
    batches = batches_of(files)
    return open_batches(batches if len(batches) <= _MOST_BATCHES else [dict(enumerate(files))])


@contextlib.contextmanager
def open_batches(batches: Sequence[Batch], threads: int | None = None) -> Iterator[Database]:
    files = {number: file for batch in batches for number, file in batch.items()}
    size = size_of(files.values())
    threads = 1 if size < _SHORT_TRACE_BYTES else threads
    with contextlib.ExitStack() as held:
        by_directory = {}
        for batch in batches:
            directory = held.enter_context(tabulated(batch, threads != 1))
            # DuckDB would take a path's brackets for a pattern, and refuse one that is not UTF-8.
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, descriptor)
            by_directory[f"/proc/self/fd/{descriptor}"] = batch
        try:
            connection = held.enter_context(connect(size >= _LONG_TRACE_BYTES, threads))
        except (OSError, duckdb.IOException) as error:
            raise no_room(str(error).splitlines()[0]) from None
        # The operating system caches the files already, so DuckDB need not.
        connection.execute(
            "SET enable_external_file_cache = false; SET parquet_metadata_cache = true"
        )
        try:
            database = Database(connection, by_directory)
            # A database and its processes refer to each other, so it is not freed at once.
            held.callback(database.rows_by_process.cache_clear)
            yield database
        except duckdb.DataError as error:
            reason = str(error).splitlines()[0]
            raise XfertraceError(
                f"{files[min(files)].path}: impossible values ({reason})"
            ) from None
        except duckdb.OutOfMemoryException:
            raise ResourceError(NO_MEMORY) from None
        except duckdb.IOException as error:
            raise no_room(str(error).splitlines()[0]) from None
