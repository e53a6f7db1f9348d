"""Prices a run's proposals by replay, and chooses one fix for each array."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Outcome
from xfertrace.model.findings import total

# A saving must be this share of the active time, or the second share of a loop of so many calls.
_MUCH_OF_RUN, _MUCH_OF_LOOP, _LOOP = 0.01, 0.2, 4


@dataclass(frozen=True, eq=False)
class Priced:
    proposal: Proposal[Any]
    outcome: Outcome

    @property
    def cost_ns(self) -> int:
        return round(sum(row.get("cost") or 0 for row in self.proposal.rows))

    @property
    def saving_ns(self) -> int:
        return max(self.outcome.saving_ns - self.cost_ns, 0)


def priced(run: Run, proposals: Sequence[Proposal[Any]]) -> list[Priced]:
    outcomes = run.replay.outcomes([proposal.scenario for proposal in proposals])
    return [Priced(*pair) for pair in zip(proposals, outcomes, strict=True)]


def _is_worth_giving(run: Run, own: Priced) -> bool:
    if (share := own.proposal.least_share) is None:
        return True
    saving, outcome = own.saving_ns, own.outcome
    is_much_of_loop = outcome.edited_calls >= _LOOP and saving >= _MUCH_OF_LOOP * outcome.stretch_ns
    is_much = run.matters(saving) if is_much_of_loop else run.matters(saving, _MUCH_OF_RUN)
    return is_much and saving >= share * outcome.stretch_ns


def _values(own: Priced) -> Counter[int]:
    """What the fix is worth for each of its arrays, which share its saving by their stakes. A bound
    counts a quarter, as the true saving is lower by an unknown amount."""
    proposal = own.proposal
    worth = own.saving_ns * proposal.preference / (4 if proposal.is_upper_bound else 1)
    values: Counter[int] = Counter()
    stakes = total(proposal.rows, "stake") or 1
    for row in proposal.rows if proposal.changes_copies else ():
        if row["array_id"]:
            values[row["array_id"]] += worth * row["stake"] / stakes
    return values


def _shared_out(candidates: Sequence[Priced]) -> list[Proposal[Any]]:
    """Each proposal, with only the rows whose arrays no other is worth more for."""
    best: dict[int, tuple[float, Priced]] = {}
    for own in candidates:
        for array_id, value in _values(own).items():
            if array_id not in best or value > best[array_id][0]:
                best[array_id] = value, own
    return [
        dataclasses.replace(
            own.proposal,
            rows=[
                row
                for row in own.proposal.rows
                if not (own.proposal.changes_copies and row["array_id"])
                or best[row["array_id"]][1] is own
            ],
        )
        for own in candidates
    ]


def second_best(run: Run, chosen: Priced, proposals: Sequence[Proposal[Any]]) -> Priced | None:
    """The fix for the same arrays that would be given if this one were refused, provided that it is
    an estimate of much of the same saving."""
    ids = set(chosen.proposal.array_ids)
    others = (own for own in proposals if own.changes_copies and not own.may_be_refused)
    narrowed = (
        dataclasses.replace(own, rows=[row for row in own.rows if row["array_id"] in ids])
        for own in others
        if not own.is_upper_bound
    )
    found = priced(run, [own for own in narrowed if own.rows])
    found = [own for own in found if 2 * own.saving_ns >= chosen.saving_ns]
    return max(found, key=lambda own: own.saving_ns * own.proposal.preference, default=None)


def choose(run: Run, proposals: Sequence[Proposal[Any]]) -> list[Priced]:
    candidates = [own for own in priced(run, proposals) if _is_worth_giving(run, own)]
    while True:
        shares = priced(run, _shared_out(candidates))
        # A fix that is left with too little gives its arrays back to the others, one at a time.
        failed = [
            whole
            for whole, share in zip(candidates, shares, strict=True)
            if share.proposal.rows and not _is_worth_giving(run, share)
        ]
        if not failed:
            return [share for share in shares if share.proposal.rows]
        candidates.remove(min(failed, key=lambda own: own.saving_ns))
