"""The calls that failed."""

from collections import Counter

from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Stacks
from xfertrace.report.model import Failure, Site
from xfertrace.report.rows import sites_of
from xfertrace.text import printable
from xfertrace.trace.database import Database

# Programs probe for devices and symbols as a matter of course, and release things after the driver
# has shut down. That gives CUDA_ERROR_DEINITIALIZED, which is 4: by then it names no errors.
_FAILED = """
    SELECT c.process, c.stack, c.result, name.text AS call, error.text AS error, count(*) AS count
    FROM calls c
    LEFT JOIN raw.strings name ON name.process = c.process AND name.id = c.function
    LEFT JOIN raw.strings error ON error.process = c.process AND error.id = c.error
    WHERE c.result NOT IN (0, 4)
        AND name.text NOT IN ('clGetDeviceIDs', 'cuModuleGetGlobal', 'cuLibraryGetGlobal')
    GROUP BY ALL
    ORDER BY min(c.start)
"""


def find_failures(database: Database, stacks: Stacks) -> list[Failure]:
    """In the order in which they first happened."""
    counts: Counter[tuple[str, str, str, tuple[Site, ...]]] = Counter()
    for row in database.rows(_FAILED):
        path = user_path(stacks.frames((row["process"], row["stack"])))
        error = printable(row["error"] or f"error {row['result']}")
        where = f" in {path[0]}" if path else ""
        counts[printable(row["call"]), error, where, tuple(sites_of(path[:1]))] += row["count"]
    failures = []
    for (call, error, where, sites), count in counts.items():
        times = f", {count:,} times" if count > 1 else ""
        message = f"{call} failed with {error}{where}{times}."
        failures.append(Failure(call, error, count, list(sites), message))
    return failures
