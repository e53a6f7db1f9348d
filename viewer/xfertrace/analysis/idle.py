"""Where each device idles, and what for. idle.sql has the rules."""

from collections.abc import Mapping
from importlib import resources

from xfertrace.trace.database import Database

# Explaining the gaps takes several sorts, so a long run has it done for only so many calls and
# kernels. A copy counts five times, as it cuts a gap into that many more pieces.
MOST_CALLS = 400_000

_SCOPE = """
    CREATE TABLE idle_scope AS
    WITH centres AS (
        SELECT process, coalesce(centre, work_start // 2 + work_finish // 2) AS centre
        FROM process_stats
        LEFT JOIN (
            SELECT unnest($processes::BIGINT[]) AS process, unnest($centres::BIGINT[]) AS centre
        ) USING (process)
        SEMI JOIN kernel_spans USING (process) WHERE work_start IS NOT NULL
    ),
    -- A histogram of the calls' distances from the centres, whose bins grow by 2%.
    bins AS (
        SELECT floor(ln(distance + 1e0) / 0.02) AS bin, min(distance) AS nearest,
            sum(weight) AS calls
        FROM (
            SELECT abs(start - centre) AS distance, weight FROM centres JOIN (
                SELECT process, start, 1 AS weight FROM calls WHERE kind <> 'KERNEL'
                UNION ALL SELECT process, start, 1 FROM kernel_spans
                UNION ALL SELECT process, start, 4 FROM copies
            ) USING (process)
        ) GROUP BY ALL
    ),
    reach AS (
        SELECT min(nearest) FROM (FROM bins QUALIFY sum(calls) OVER (ORDER BY bin) > {most})
    )
    SELECT process, coalesce(centre - (FROM reach), 0) AS start,
        coalesce(centre + (FROM reach), 9223372036854775807) AS finish
    FROM centres
"""


def add_idle(database: Database, centres: Mapping[int, int], most: int = MOST_CALLS) -> None:
    """Defines the view `idle_spans`. In a long run it covers the calls that are nearest to each
    process's time in `centres`, or else to the middle of its work."""
    database.rows(_SCOPE.format(most=most), processes=[*centres], centres=[*centres.values()])
    database.define(resources.files(__package__).joinpath("idle.sql").read_text())
