"""Which row of the report each copy belongs to."""

from collections.abc import Iterable

from xfertrace.trace.database import Database, Row

_ORIGIN = (
    *("direction", "stack", "allocation_stack", "searched_call", "searched_item", "source_label"),
    *("target_label", "directive", "role", "items", "mapped_file", "device_global"),
)

_GROUP_ARRAYS = """
    CREATE TABLE group_arrays AS
    SELECT "group", array_id FROM group_merges JOIN (
        SELECT unnest('{groups}'::BIGINT[]) AS merged_group,
            unnest('{numbers}'::BIGINT[]) AS array_id
    ) USING (merged_group)
"""


def origin_of(group: Row) -> str:
    """What decides a group's array. Unlike its id, it is the same whichever files are open."""
    return repr([group[column] for column in _ORIGIN])


def number_groups(database: Database, ids: Iterable[tuple[Row, int]]) -> None:
    """Makes the table `group_arrays`, with the `array_id` given for each merged group, for all
    the groups that went into it."""
    pairs = [(group["group"], number) for group, number in ids]
    groups, numbers = ([pair[i] for pair in pairs] for i in (0, 1))
    database.rows(_GROUP_ARRAYS.format(groups=groups, numbers=numbers))
