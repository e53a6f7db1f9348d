"""Which row of the report each copy belongs to."""

from collections.abc import Mapping

from xfertrace.trace.database import Database

_GROUP_ARRAYS = """
    CREATE TABLE group_arrays AS
    SELECT "group", array_id FROM group_merges JOIN (
        SELECT unnest('{groups}'::BIGINT[]) AS merged_group,
            unnest('{numbers}'::BIGINT[]) AS array_id
    ) USING (merged_group)
"""


def number_groups(database: Database, array_ids: Mapping[int, int]) -> None:
    """Makes the table `group_arrays`, which has the `array_id` of each group of copies.
    `array_ids` has it for each merged group."""
    database.rows(_GROUP_ARRAYS.format(groups=[*array_ids], numbers=[*array_ids.values()]))
