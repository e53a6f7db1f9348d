"""Where a program waited for the device, outside its copies."""

from collections import defaultdict
from collections.abc import Iterable

from xfertrace.analysis.rows import sites_of
from xfertrace.model.report import Wait
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Process

_WAITS = """
    SELECT process, waiting_stack, sum(calls)::BIGINT AS calls, saturated(sum(time_ns)) AS time_ns
    FROM call_totals WHERE waiting_stack IS NOT NULL GROUP BY ALL ORDER BY waiting_stack
"""


def merge_waits(waits: Iterable[Wait]) -> list[Wait]:
    """One for each site, the longest first."""
    by_site = defaultdict(list)
    for wait in waits:
        by_site[wait.site].append(wait)
    merged = (
        Wait(site, sum(wait.calls for wait in own), sum(wait.time_ns for wait in own))
        for site, own in by_site.items()
    )
    return sorted(merged, key=lambda wait: -wait.time_ns)


def waits_of(process: Process, stacks: Stacks) -> list[Wait]:
    return merge_waits(
        Wait(
            next(iter(sites_of(stacks.user_path(row["waiting_stack"])[:1])), None),
            row["calls"],
            row["time_ns"],
        )
        for row in process.rows(_WAITS)
    )
