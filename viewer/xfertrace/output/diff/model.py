"""The diff. Its fields are the keys of `diff --json`, which docs/diff.md defines."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field

from xfertrace.model.report import ArrayRow, Finding, OtherTime, ProcessRow, Steps

_BASES = ("estimated", "host_only", "measured")
# Equal means must not differ by the order in which they were added up.
_DECIMALS = 6


@dataclass(frozen=True)
class Amount:
    """The figures are whole numbers, except for a step's bytes and copies."""

    before: float
    after: float
    change: float
    # None for a growth from nothing.
    percent: float | None

    @classmethod
    def between(cls, before: float, after: float) -> "Amount":
        percent = 100 * (after - before) / before if before else None if after else 0.0
        return cls(before, after, round(after - before, _DECIMALS), percent)


@dataclass(frozen=True)
class TimeAmount(Amount):
    """A basis is None where there was no copy."""

    before_basis: str | None
    after_basis: str | None
    # Whether most bytes were timed in the same way on both sides.
    comparable: bool


def main_basis(rows: Sequence[ArrayRow]) -> str:
    """Returns the time basis that covers the most bytes. A sum's own basis would not do for
    comparing runs, as it is that of its least certain row, however small that row is."""
    return max(_BASES, key=lambda basis: sum(r.bytes + 1 for r in rows if r.time_basis == basis))


@dataclass(frozen=True)
class Change:
    time_ns: TimeAmount
    bytes: Amount
    copies: Amount

    @classmethod
    def between(
        cls, before: Sequence[ArrayRow], after: Sequence[ArrayRow], by_step: bool = False
    ) -> "Change":
        if by_step:
            before, after = ([row for row in rows if row.is_in_steps] for rows in (before, after))

        def total(rows: Sequence[ArrayRow], column: str) -> float:
            terms: list[float] = [getattr(row.per_step if by_step else row, column) for row in rows]
            return round(sum(terms), _DECIMALS)

        def amount(column: str) -> Amount:
            return Amount.between(total(before, column), total(after, column))

        def basis(rows: Sequence[ArrayRow]) -> str | None:
            return min((row.time_basis for row in rows), key=_BASES.index, default=None)

        time = TimeAmount(
            **vars(amount("time_ns")),
            before_basis=basis(before),
            after_basis=basis(after),
            comparable=not (before and after) or main_basis(before) == main_basis(after),
        )
        return cls(time, amount("bytes"), amount("copies"))


@dataclass(frozen=True)
class ArrayChange(Change):
    name: str
    direction: str
    # "matched", "together", "went" or "came".
    status: str
    # What differs between the two sides, and what the match rests on if the evidence is weak.
    notes: list[str]
    before: list[ArrayRow]
    after: list[ArrayRow]


@dataclass(frozen=True)
class FindingChange:
    kind: str
    # "went", "came" or "stayed".
    status: str
    arrays: list[str]
    # For a finding that stayed: the arrays that it no longer covers, and those that it now also
    # covers.
    left: list[str]
    joined: list[str]
    # Why the other run might not show it, even if the program had not changed.
    doubt: str | None
    before: list[Finding]
    after: list[Finding]


@dataclass(frozen=True)
class Side:
    complete: bool
    narrowed_to: str | None
    run_ns: int | None
    kernel_launches: int
    other_time: OtherTime
    processes: list[ProcessRow]
    steps: Steps | None = None


class Measure(str, enum.Enum):
    BYTES = "bytes"
    COPIES = "copies"
    TIME = "time"

    def of(self, change: Change) -> Amount:
        amount: Amount = getattr(change, "time_ns" if self is Measure.TIME else self.value)
        return amount


class Per(str, enum.Enum):
    TOTAL = "total"
    DIRECTION = "direction"
    ARRAY = "array"


@dataclass(frozen=True)
class Excess(Amount):
    subject: str
    measure: str


@dataclass(frozen=True)
class Gate:
    # "passed", "failed" or "undecided".
    result: str
    percent: float
    measures: list[str]
    per: str
    excesses: list[Excess]
    obstacles: list[str]


@dataclass(frozen=True)
class Diff:
    schema: int = field(default=1, init=False)
    complete: bool
    before: Side
    after: Side
    total: Change
    totals: dict[str, Change]
    arrays: list[ArrayChange]
    findings: list[FindingChange]
    # Why a change may not be the program's own.
    doubts: list[str]
    # The warnings of the two reports.
    warnings: list[str]
    gate: Gate | None
    # The changes are those of one step, and leave out the arrays that no step copies.
    by_step: bool = False
