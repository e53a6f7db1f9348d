"""A call that looks like a slow copy, but was waiting for earlier work."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Blocker, Figures, Finding, total

TIE_ORDER = 1

# The saving is the host code that the thread could have run during the wait, up to its next copy.
_WAITS = """
    SELECT process, array_id, blocker_kind, blocker_kernel, blocker_array,
        sum(wait_ns) AS wait, sum(time_ns) AS time, sum(copies) AS copies, sum(usable_ns) AS saving
    FROM with_blockers('long_wait_totals') JOIN group_arrays USING ("group")
    GROUP BY ALL
"""


class Fix(enum.Enum):
    COPY_ASYNCHRONOUSLY = enum.auto()
    SPEED_UP_BLOCKERS = enum.auto()


@dataclass(frozen=True)
class Waits(Figures):
    wait_ns: int
    # The copies' own time, without the wait.
    time_ns: int
    blockers: list[Blocker]


def find(run: Run) -> Iterator[Finding[Waits]]:
    # A long wait is reported even if nothing can be saved, as it explains a call that seems slow.
    rows = run.worthwhile(run.rows(_WAITS), "wait")
    if run.matters(total(rows, "wait") / 2):
        can_save = run.matters(total(rows, "saving"))
        fix = Fix.COPY_ASYNCHRONOUSLY if can_save else Fix.SPEED_UP_BLOCKERS
        yield run.finding(
            rows, Waits.summed(rows, blockers=run.blockers(rows)), fix, is_upper_bound=True
        )
