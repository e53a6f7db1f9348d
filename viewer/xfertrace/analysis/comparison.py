"""A part of a run as it is, and as replay says that it would be with a finding's fix."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis.chosen_steps import ChosenSteps, Step
from xfertrace.analysis.replay import Replay
from xfertrace.model.findings import Finding
from xfertrace.native import ReplayCall, ReplayPart
from xfertrace.trace.database import Process

_MOST_TRIED = 100
_MOST_TOGETHER = 8
# A step stands for the others if its saving deviates from their mean by no more than this share.
_SLIGHT = 0.15
_MOST_CALLS = 20_000
# The run's parts are what precedes the loop, its warm-up, several of its other steps, and the rest.
_FIRST_STEADY = 2

# A fix can gain its time only after the last call that it changes, when the next work is queued.
_ENDS = """
    SELECT coalesce(min(start), $last) + 1 AS finish,
        (SELECT min(finish) FROM windows WHERE process = $process AND finish > $first) AS closed
    FROM calls WHERE process = $process AND start > $last AND kind IN ('KERNEL', 'GRAPH')
"""


@dataclass(frozen=True)
class Comparison:
    # The consecutive steps that the calls are of. There are none outside a loop.
    steps: Sequence[Step]
    # Steps overlap where the host runs ahead, so the calls of a step on each side come with them.
    calls: list[ReplayCall]
    own: slice
    # The fix changes more calls than these, which are too many or lie in later windows.
    is_cut: bool
    # The time before the first call is the loop's, and not that of start-up or between windows.
    follows_step: bool


@dataclass(frozen=True)
class _Span:
    """The calls that began in this span of the traced run."""

    start: int
    finish: int
    steps: Sequence[Step] = ()
    is_cut: bool = False

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "_Span":
        return cls(steps[0].called, steps[-1].next_called, steps)


def _steps_to_try(chosen: ChosenSteps) -> list[Step]:
    """The nearest to the typical step, in that order. Then others from all over the loop, as its
    pace may change."""
    typical = chosen.typical
    steady = (step for step in chosen.steps if step.called >= chosen.since)
    alike = (step for step in steady if step.has_launches == typical.has_launches)
    nearest = sorted(alike, key=lambda step: abs(step.number - typical.number))
    return nearest[:_MOST_TRIED] + nearest[_MOST_TRIED :: 1 + len(nearest) // _MOST_TRIED]


def _sequences(tried: Sequence[Step]) -> Iterator[list[Step]]:
    """Each step alone, then with the next, and so on."""
    by_number = {step.number: step for step in tried}
    for count, first in itertools.product(range(1, _MOST_TOGETHER + 1), by_number):
        if by_number.keys() >= set(numbers := range(first, first + count)):
            yield [by_number[number] for number in numbers]


def _usual_steps(
    tried: Sequence[Step], is_sampled: bool, cuts: Sequence[int], parts: Sequence[ReplayPart]
) -> _Span | None:
    """The typical step, or the nearest that saves its share of the whole. Where steps overlap, as
    on several streams, it can take a few of them. None if most of the saving is not in steps."""
    own = {step: parts[bisect.bisect(cuts, step.called)] for step in tried}
    steady = parts[_FIRST_STEADY:-1]
    if 2 * sum(part.saving for part in steady) < sum(part.saving for part in parts):
        return None
    # Between samples, replay lacks the kernels that a fix may let run sooner.
    alike = [*own.values()] if is_sampled else steady
    saving, calls = sum(p.saving for p in alike), sum(p.edited_calls for p in alike)

    def deviation(steps: Sequence[Step]) -> float:
        share = saving * sum(own[step].edited_calls for step in steps) / calls
        return float(max(abs(sum(own[step].saving for step in steps) / share - 1), _SLIGHT))

    edited = (steps for steps in _sequences(tried) if own[steps[0]].edited_calls)
    best = min(edited, key=deviation, default=None) if saving > 0 else None
    return _Span.of(best) if best else None


def _where_it_occurs(
    process: Process, chosen: ChosenSteps | None, parts: Sequence[ReplayPart]
) -> _Span | None:
    if not (edited := [part for part in parts if part.edited_calls]):
        return None
    part = max(edited, key=lambda part: part.saving)
    if chosen and (step := chosen.step_of_call(part.first_edited)):
        return _Span.of([step])
    first, last = part.first_edited, part.last_edited
    ends = process.database.row(_ENDS, process=process.number, first=first, last=last)
    finish = min(ends["finish"], ends["closed"] or ends["finish"])
    return _Span(first, finish, is_cut=finish <= last)


def _widened(span: _Span, chosen: ChosenSteps | None) -> tuple[int, int]:
    """With the step before and the step after."""
    if not (chosen and span.steps):
        return span.start, span.finish
    before, after = chosen.step_of_call(span.start - 1), chosen.step_of_call(span.finish)
    return before.called if before else span.start, after.next_called if after else span.finish


def _comparison(
    replay: Replay, finding: Finding[Any], span: _Span, calls: list[ReplayCall], is_all: bool
) -> Comparison | None:
    follows_step = bool(calls) and calls[0].traced_start < span.start
    if span.steps and not is_all:
        # The neighbouring steps must not take the room of those that are to be shown.
        [(calls, is_all)] = replay.excerpts([(finding.edits, span.start, span.finish)], _MOST_CALLS)
    first, end = (
        bisect.bisect_left(calls, time, key=lambda call: call.traced_start)
        for time in (span.start, span.finish)
    )
    is_cut = span.is_cut or not is_all
    found = Comparison(span.steps, calls, slice(first, end), is_cut, follows_step)
    return found if first < end else None


def compare(
    process: Process, chosen: ChosenSteps | None, findings: Sequence[Finding[Any]]
) -> list[Comparison | None]:
    """For each of a process's findings."""
    tried = _steps_to_try(chosen) if chosen else []
    edges = {edge for step in tried for edge in (step.called, step.next_called)}
    cuts = []
    if chosen:
        loop = min(chosen.steps[0].called, chosen.since)
        cuts = [loop, *sorted({chosen.since, *edges, chosen.until})]
    is_sampled = bool(chosen and not all(step.has_launches for step in chosen.steps))
    replay = Replay(process)
    spans = [
        _usual_steps(tried, is_sampled, cuts, parts)
        or _where_it_occurs(process, chosen, parts)
        or _Span(0, 0)
        for parts in replay.parts([finding.edits for finding in findings], cuts)
    ]
    wanted = [(f.edits, *_widened(span, chosen)) for f, span in zip(findings, spans, strict=True)]
    excerpts = replay.excerpts(wanted, _MOST_CALLS)
    return [
        _comparison(replay, finding, span, *excerpt)
        for finding, span, excerpt in zip(findings, spans, excerpts, strict=True)
    ]
