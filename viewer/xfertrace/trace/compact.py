"""A table that stores no column with one value throughout, as most of a trace's have."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc


def _only_value(column: pa.ChunkedArray) -> str | None:
    """In SQL. None if there are several, or if the value is a list or bytes that are not empty."""
    if pa.types.is_large_list(column.type):
        return None if len(pc.list_flatten(column)) else "[]::BIGINT[]"
    if pa.types.is_large_binary(column.type) or not pc.all(pc.equal(column, column[0])).as_py():
        return None
    kind = {pa.int64(): "BIGINT", pa.bool_(): "BOOLEAN"}.get(column.type, "VARCHAR")
    # The only text is the names of the schema's enum values.
    return f"'{column[0].as_py()}'::{kind}"


class CompactTable:
    """`finish` makes the view `raw.NAME`, with every column."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._columns: list[str] = []
        self._constants: dict[str, str] = {}

    def append(self, process: int, rows: pa.Table) -> None:
        """There must be at least one row."""
        stored = f"stored.{self._name}"
        is_new = not self._columns
        if is_new:
            self._columns = rows.column_names
            self._constants = {c: value for c in self._columns if (value := _only_value(rows[c]))}
        for column, value in list(self._constants.items()):
            if _only_value(rows[column]) != value:
                kind = value.rpartition("::")[2]
                self._connection.execute(
                    f'ALTER TABLE {stored} ADD COLUMN "{column}" {kind} DEFAULT {value}'
                )
                del self._constants[column]
        varying = [column for column in self._columns if column not in self._constants]
        verb = f"CREATE TABLE {stored} AS" if is_new else f"INSERT INTO {stored} BY NAME"
        columns = ", ".join([f"{process}::INTEGER AS process", *(f'"{c}"' for c in varying)])
        self._connection.register("incoming", rows)
        self._connection.execute(f"{verb} SELECT {columns} FROM incoming")
        self._connection.unregister("incoming")

    def finish(self) -> None:
        columns = ", ".join(
            f'{self._constants[c]} AS "{c}"' if c in self._constants else f'"{c}"'
            for c in self._columns
        )
        self._connection.execute(
            f"DROP TABLE raw.{self._name};"
            f"CREATE VIEW raw.{self._name} AS SELECT process, {columns} FROM stored.{self._name}"
        )
