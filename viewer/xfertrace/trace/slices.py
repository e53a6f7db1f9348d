"""Making a long table a slice at a time, so that its joins stay in memory.

A statement asks for this with a comment such as `-- In slices of raw.calls.id`, and narrows each
long input with `in_slice(key)`. Records lie nearly in the order of their keys, so DuckDB skips
most of a table for each slice.
"""

import itertools
import re
from collections.abc import Iterator

import duckdb

_REQUEST = re.compile(r"-- In slices of ([\w.]+)\.(\w+)")
_SLICE_ROWS = 1 << 19
_SAMPLES_PER_SLICE = 64
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


def in_slices(connection: duckdb.DuckDBPyConnection, statement: str) -> Iterator[str]:
    """The statements that together do what this one says."""
    if not (request := _REQUEST.search(statement)):
        yield statement
        return
    table, key = request.groups()
    samples = connection.execute(
        f"SELECT {key} FROM {table}"
        f" WHERE hash(process, {key}) % {_SLICE_ROWS // _SAMPLES_PER_SLICE} = 0 ORDER BY ALL"
    ).fetchall()
    cuts = {row[0] for row in samples[_SAMPLES_PER_SLICE::_SAMPLES_PER_SLICE]}
    for low, end in itertools.pairwise(sorted({_LOWEST, *cuts, _HIGHEST + 1})):
        yield re.sub(r"in_slice\(([\w.]+)\)", rf"(\1 BETWEEN {low} AND {end - 1})", statement)
        statement = re.sub(r"CREATE TABLE (\w+) AS", r"INSERT INTO \1", statement)
