"""A fix that a kind of finding puts forward, before it is priced."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic

from xfertrace.analysis.replay import Edit, Scenario
from xfertrace.model.findings import Dialect, FiguresT
from xfertrace.naming.frame import Frame
from xfertrace.trace.database import Row

# Of several fixes for one array, the one with the largest product of saving and preference is
# given. Best is a fix that makes the copy needless, then one that removes what slows it, then one
# that would speed up any such copy, and last one that needs the program to be rearranged.
REMOVES_COPY, REMOVES_CAUSE, SPEEDS_UP, REARRANGES = 2.5, 2.0, 1.0, 0.5


@dataclass(frozen=True)
class Proposal(Generic[FiguresT]):
    """Another fix may take some of its arrays, so all that depends on its rows is a function."""

    # The row that matters most comes first. Each has an `array_id`, which may be None, and the time
    # that is at `stake`. It may have the `cost` of its fix, which is paid once.
    rows: Sequence[Row]
    # A member of the finding's own enum, or a frozen dataclass if the fix has parameters.
    fix: Hashable
    figures: Callable[[Sequence[Row]], FiguresT]
    edits: Callable[[Row], Iterable[Edit]]
    preference: float = SPEEDS_UP
    # The edits take out more than the fix could, because the trace lacks a figure.
    is_upper_bound: bool = False
    # It is given only if it saves this share of the time from its first call to its last. With
    # None it is given whatever it saves.
    least_share: float | None = 0.02
    # For a fix of other calls than the arrays' copies: their places and their API. Such a fix can
    # stand beside one for the copies, unless it `changes_copies` too.
    places: Callable[[Row], Sequence[Frame]] | None = None
    dialect: Dialect | None = None
    changes_copies: bool = True
    # The program may have a reason to refuse the fix, such as to keep the device's memory free.
    may_be_refused: bool = False

    @property
    def scenario(self) -> Scenario:
        return tuple(edit for row in self.rows for edit in self.edits(row))

    @property
    def array_ids(self) -> list[int]:
        return list(dict.fromkeys(row["array_id"] for row in self.rows if row["array_id"]))
