"""The view `steps`, which steps.sql defines."""

import dataclasses
from collections.abc import Mapping, Sequence
from importlib import resources

from xfertrace.analysis.steps.markers import Marker
from xfertrace.trace.database import Database

_TYPES = {"int": "BIGINT", "bool": "BOOLEAN", "str": "VARCHAR"}


def add_step_views(database: Database) -> None:
    database.define(resources.files(__package__).joinpath("steps.sql").read_text())


def set_table(
    database: Database, name: str, types: Mapping[str, type], rows: Sequence[Sequence[object]]
) -> None:
    """The values must be numbers, flags or plain words."""
    columns = (
        f"unnest($${[row[index] for row in rows]}$$::{_TYPES[kind.__name__]}[]) AS {column}"
        for index, (column, kind) in enumerate(types.items())
    )
    database.rows(f"CREATE OR REPLACE TABLE {name} AS SELECT {', '.join(columns)}")


def set_markers(database: Database, markers: Mapping[int, Marker]) -> None:
    """`markers` has the marker of each process that has a loop, by its number."""
    rows = [(number, *dataclasses.astuple(marker)) for number, marker in markers.items()]
    set_table(database, "step_markers", {"process": int} | Marker.__annotations__, rows)
