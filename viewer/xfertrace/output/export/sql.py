"""The user's SQL, in a database that holds the documented tables and nothing else."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from xfertrace.errors import XfertraceError
from xfertrace.output.export.tables import ReportTables, Table
from xfertrace.trace.database import connect

_FETCHED_ROWS = 2048


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: Iterator[tuple[object, ...]]


def _load(connection: duckdb.DuckDBPyConnection, table: Table, rows: pa.RecordBatchReader) -> None:
    connection.from_arrow(rows.schema.empty_table()).create(table.value)
    # With a commit for each batch, this takes three times as long.
    connection.begin()
    for batch in rows:
        connection.from_arrow(pa.Table.from_batches([batch])).insert_into(table.value)
    connection.commit()


def named_in(sql: str) -> list[Table]:
    """The tables to load: those that the query names, as a long one is slow to load. A query that
    names none gets them all, as it may be asking which there are."""
    named = [table for table in Table if re.search(rf"\b{table.value}\b", sql, re.IGNORECASE)]
    return named or list(Table)


def _explain(error: duckdb.Error) -> str:
    # After the first blank line, DuckDB repeats the query with a caret under it.
    message = " ".join(str(error).partition("\n\n")[0].split())
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        # Its own suggestion is often one of its system tables.
        names = ", ".join(table.value for table in Table)
        return f"{message.partition(' Did you mean')[0]} The tables are {names}."
    return message


@contextlib.contextmanager
def answer(tables: ReportTables, sql: str) -> Iterator[Result]:
    """The result of the last statement."""
    # Python keeps an argument's undecodable bytes as surrogates, which DuckDB does not take.
    if any("\ud800" <= character <= "\udfff" for character in sql):
        raise XfertraceError("the query is not UTF-8")
    with connect() as connection:
        # DuckDB would otherwise take an unknown table's name for a Python variable's.
        connection.execute("SET python_enable_replacements = false")
        for table in named_in(sql):
            _load(connection, table, tables.read(table))
        try:
            if not connection.extract_statements(sql):
                raise XfertraceError("the query is empty")
            columns = [column[0] for column in connection.execute(sql).description or ()]
            # Most errors show by the first rows, and so before anything is printed.
            first = connection.fetchmany(_FETCHED_ROWS)
            rest = iter(lambda: connection.fetchmany(_FETCHED_ROWS), [])
            yield Result(columns, itertools.chain(first, itertools.chain.from_iterable(rest)))
        except duckdb.Error as error:
            raise XfertraceError(f"SQL: {_explain(error)}") from None
