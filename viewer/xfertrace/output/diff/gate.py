"""`--fail-over`: whether anything grew by more than a limit."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from xfertrace.errors import XfertraceError
from xfertrace.output.diff.model import Amount, ArrayChange, Change, Excess, Gate, Measure, Per

_Choice = TypeVar("_Choice", Measure, Per)
# Time is not checked by default, because it varies from run to run.
_DEFAULT_MEASURES = "bytes,copies"


@dataclass(frozen=True)
class Limit:
    percent: float
    measures: Sequence[Measure]
    per: Per
    allows_incomplete: bool

    def is_exceeded_by(self, amount: Amount) -> bool:
        # Fractions avoid rounding, so that a growth of exactly the limit passes.
        return 100 * amount.change > Fraction(str(self.percent)) * amount.before


def _choice(kind: type[_Choice], word: str) -> _Choice:
    try:
        return kind(word.strip())
    except ValueError:
        known = ", ".join(member.value for member in kind)
        raise XfertraceError(f"'{word}' is none of {known}") from None


def limit_from(
    percent: float | None,
    measures: str | Iterable[str] | None,
    per: str | None,
    allows_incomplete: bool,
) -> Limit | None:
    if percent is None:
        if measures is not None or per is not None or allows_incomplete:
            raise XfertraceError("--fail-on, --per and --allow-incomplete need --fail-over")
        return None
    if not 0 <= percent < math.inf:
        raise XfertraceError(f"--fail-over takes 0 percent or more, not {percent:g}")
    words = _DEFAULT_MEASURES if measures is None else measures
    words = words.split(",") if isinstance(words, str) else words
    if not (chosen := list(dict.fromkeys(_choice(Measure, word) for word in words))):
        raise XfertraceError("--fail-on needs a measure: bytes, copies or time")
    return Limit(percent, chosen, _choice(Per, per or Per.DIRECTION), allows_incomplete)


def _subjects(
    per: Per, total: Change, totals: Mapping[str, Change], arrays: Sequence[ArrayChange]
) -> Iterator[tuple[str, Change]]:
    if per is Per.TOTAL:
        yield "total", total
    elif per is Per.DIRECTION:
        yield from totals.items()
    else:
        yield from ((f"{array.direction} {array.name}", array) for array in arrays)


def evaluate_gate(
    limit: Limit,
    total: Change,
    totals: Mapping[str, Change],
    arrays: Sequence[ArrayChange],
    known_obstacles: Iterable[str],
) -> Gate:
    """Any growth over the limit fails the gate. Otherwise an obstacle, such as an incomplete trace,
    leaves it undecided."""
    excesses = []
    obstacles = list(known_obstacles)
    for subject, change in _subjects(limit.per, total, totals, arrays):
        for measure in limit.measures:
            amount = measure.of(change)
            if measure is Measure.TIME and not change.time_ns.comparable:
                obstacles.append(f"The times of {subject} were not taken in the same way.")
            elif limit.is_exceeded_by(amount):
                figures = (amount.before, amount.after, amount.change, amount.percent)
                excesses.append(Excess(*figures, subject, measure.value))
    return Gate(
        result="failed" if excesses else "undecided" if obstacles else "passed",
        percent=limit.percent,
        measures=[measure.value for measure in limit.measures],
        per=limit.per.value,
        excesses=excesses,
        obstacles=obstacles,
    )
