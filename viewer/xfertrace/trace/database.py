"""A job's records as DuckDB tables. The scripts in sql/ describe the derived ones."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import duckdb
import pyarrow as pa

from xfertrace.errors import XfertraceError
from xfertrace.trace.decoding import Condition, decode
from xfertrace.trace.jobs import TraceFile

_SCRIPTS = ("calls", "requests", "device_times", "waits", "copies")
_BATCH_ROWS = 65536

Row = dict[str, Any]


@dataclass(frozen=True)
class Process:
    """`number` is the value of every table's `process` column."""

    number: int
    file: TraceFile
    condition: Condition


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, files: Sequence[TraceFile]) -> None:
        self._connection = connection
        self._tables: set[str] = set()
        connection.execute("CREATE SCHEMA raw")
        self.processes = [self._load(number, file) for number, file in enumerate(files)]
        for script in _SCRIPTS:
            connection.execute(
                resources.files(__package__).joinpath(f"sql/{script}.sql").read_text()
            )

    def rows(self, query: str, **parameters: object) -> list[Row]:
        """Of the last statement, which alone can have parameters, as `$name`."""
        result = self._connection.execute(query, parameters or None)
        names = [column[0] for column in result.description or ()]
        return [dict(zip(names, values, strict=True)) for values in result.fetchall()]

    def row(self, query: str, **parameters: object) -> Row:
        return self.rows(query, **parameters)[0]

    def table(self, query: str, **parameters: object) -> pa.Table:
        return self.batches(query, **parameters).read_all()

    def batches(self, query: str, **parameters: object) -> pa.RecordBatchReader:
        """For a result too large to hold. Any other query ends it."""
        result = self._connection.sql(query, params=parameters or None)
        # Older releases of DuckDB have only the second name.
        read = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        return read(_BATCH_ROWS)

    def add_rows(self, name: str, table: pa.Table, columns: str = "*") -> None:
        """Append to a table, making it if it is new."""
        if name in self._tables and table.num_rows == 0:
            return
        verb = f"INSERT INTO {name}" if name in self._tables else f"CREATE TABLE {name} AS"
        self._connection.register("incoming", table)
        self._connection.execute(f"{verb} SELECT {columns} FROM incoming")
        self._connection.unregister("incoming")
        self._tables.add(name)

    def _load(self, number: int, file: TraceFile) -> Process:
        for tables, condition in decode(file.path):
            process = Process(number, file, condition)
            for name, table in tables.items():
                self.add_rows(f"raw.{name}", table, f"{number}::INTEGER AS process, *")
        return process


@contextlib.contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """An empty database, which spills to disk and downloads nothing."""
    with tempfile.TemporaryDirectory(prefix="xfertrace-") as spill:
        settings: dict[str, Any] = {"temp_directory": spill, "autoinstall_known_extensions": False}
        with contextlib.closing(duckdb.connect(config=settings)) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection


@contextlib.contextmanager
def open_database(files: Sequence[TraceFile]) -> Iterator[Database]:
    with connect() as connection:
        try:
            yield Database(connection, files)
        except duckdb.DataError as error:
            reason = str(error).splitlines()[0]
            raise XfertraceError(f"{files[0].path}: impossible values ({reason})") from None
