"""Completes a database with what naming has found, and with the rules of rules.sql."""

from collections.abc import Mapping
from importlib import resources

from xfertrace import native
from xfertrace.trace.database import Database

_GROUP_ARRAYS = """
    CREATE TABLE group_arrays AS
    SELECT "group", array_id FROM group_merges JOIN (
        SELECT unnest('{groups}'::BIGINT[]) AS merged_group,
            unnest('{numbers}'::BIGINT[]) AS array_id
    ) USING (merged_group)
"""


def add_arrays(database: Database, array_ids: Mapping[int, int]) -> None:
    """Makes the table `group_arrays`, which has the `array_id` of each group of copies.
    `array_ids` has it for each merged group."""
    database.rows(_GROUP_ARRAYS.format(groups=[*array_ids], numbers=[*array_ids.values()]))
    database.define(f"CREATE MACRO least_excess() AS {native.library().xft_least_excess_ns()}")
    database.define(resources.files(__package__).joinpath("rules.sql").read_text())
