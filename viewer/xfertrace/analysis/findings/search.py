"""Runs each kind of finding over one process."""

import dataclasses
import functools
import importlib
import itertools
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from types import ModuleType
from typing import Any

from xfertrace import progress
from xfertrace.analysis import findings
from xfertrace.analysis.findings.choice import Priced, choose, second_best
from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Scenario
from xfertrace.analysis.rows import sites_of
from xfertrace.model.findings import Finding, Note, rank_of
from xfertrace.trace.database import Database

# The time spent on copies, on waiting, and on managing memory.
_AT_STAKE = """
    SELECT process, copying_ns + coalesce(sum(time_ns) FILTER (
        kind IN ('PIN', 'UNPIN', 'ALLOCATE', 'FREE', 'WAIT')), 0) AS time
    FROM process_stats LEFT JOIN call_totals USING (process) GROUP BY process, copying_ns
"""
# A fix can also save the host's own work around the copies, but hardly this many times their time.
_MOST_SAVED = 10
# A fix is left out if less than this share of its saving remains once the larger ones are made.
_LEAST_REMAINING = 0.25


@dataclass(frozen=True)
class Diagnosis:
    # The one to act on comes first.
    findings: list[Finding[Any]]
    notes: list[Note[Any]]
    # Of all the findings whose savings are estimates, together.
    combined_saving_ns: int


@functools.cache
def _kinds() -> list[ModuleType]:
    found = pkgutil.iter_modules(findings.__path__, f"{findings.__name__}.")
    modules = (importlib.import_module(module.name) for module in found)
    return [module for module in modules if hasattr(module, "find")]


def add_transfers(database: Database) -> None:
    """Defines the tables that findings query. Call it once, before `find_all` for any process."""
    for script in ("transfers.sql", "contents.sql"):
        database.define(resources.files(__package__).joinpath(script).read_text())


def _is_bound(own: Priced) -> bool:
    return own.proposal.is_upper_bound or own.outcome.is_paced


def _at_best(own: Priced) -> Scenario:
    """A bound must hold however well the fix is made, so its copies are taken out altogether. To
    be freed from other work is no change to the copies themselves."""
    actions = Action.DROP_CALL | Action.UNSTAGE
    return tuple(
        edit
        if edit.actions is Action.DETACH
        else dataclasses.replace(edit, actions=actions, scale=0)
        for edit in own.proposal.scenario
    )


def _finding(run: Run, own: Priced, saving_ns: int) -> Finding[Any]:
    proposal, ids = own.proposal, own.proposal.array_ids
    if proposal.places:
        sites = [frame for row in proposal.rows for frame in proposal.places(row)]
    else:
        firsts = {row["array_id"]: row for row in reversed(proposal.rows)}
        sites = [site for array_id in ids if (site := run.site(firsts[array_id]))]
    return Finding(
        figures=proposal.figures(proposal.rows),
        fix=proposal.fix,
        dialect=proposal.dialect or run.dialect_of_copies(ids[0]),
        is_download=bool(ids) and run.arrays[ids[0]].direction == "DtoH",
        library=run.arrays[ids[0]].library if ids and proposal.changes_copies else None,
        arrays=run.names(proposal.rows),
        # A summary numbers its own arrays from 1, whichever files it was read with.
        array_ids=[array_id - next(iter(run.arrays)) + 1 for array_id in ids],
        sites=sites_of(list(dict.fromkeys(sites))),
        saving_ns=saving_ns,
        is_upper_bound=_is_bound(own),
        is_rough=saving_ns > 0 and (own.outcome.is_rough or not run.activity.has_kernel_times),
        is_paced=own.outcome.is_paced,
        edits=_at_best(own) if _is_bound(own) else proposal.scenario,
        cost_ns=0 if _is_bound(own) else own.cost_ns,
    )


def _combined_savings(run: Run, fixes: Sequence[Priced]) -> list[int]:
    """Of the first fix, of the first two together, and so on."""
    scenarios = itertools.accumulate(own.proposal.scenario for own in fixes)
    costs = itertools.accumulate(own.cost_ns for own in fixes)
    outcomes = run.replay.outcomes(list(scenarios))
    return [outcome.saving_ns - cost for outcome, cost in zip(outcomes, costs, strict=True)]


def _still_needed(run: Run, fixes: Sequence[Priced]) -> list[Priced]:
    """Leaves out each fix that would save next to nothing once the larger ones are made."""
    fixes = sorted(fixes, key=lambda own: -own.saving_ns)
    steps = itertools.pairwise([0, *_combined_savings(run, fixes)])
    return [
        own
        for own, (before, after) in zip(fixes, steps, strict=True)
        if after - before >= _LEAST_REMAINING * own.saving_ns or own.proposal.least_share is None
    ]


def _diagnosis(
    run: Run, proposals: Sequence[Proposal[Any]], notes: Sequence[Note[Any]]
) -> Diagnosis:
    def finding_of(own: Priced, saving_ns: int) -> Finding[Any]:
        other = second_best(run, own, proposals) if own.proposal.may_be_refused else None
        alternative = (
            _finding(run, other, other.saving_ns) if other and not _is_bound(own) else None
        )
        return dataclasses.replace(_finding(run, own, saving_ns), alternative=alternative)

    chosen = choose(run, proposals)
    estimates = _still_needed(run, [own for own in chosen if not _is_bound(own)])
    bounds = [own for own in chosen if _is_bound(own)]
    limits = run.replay.outcomes([_at_best(own) for own in bounds])
    savings = {own: own.saving_ns for own in estimates}
    savings |= {own: max(o.saving_ns, own.saving_ns) for own, o in zip(bounds, limits, strict=True)}
    found = sorted(itertools.starmap(finding_of, savings.items()), key=rank_of)
    advised = {name for finding in found if finding.saving_ns for name in finding.arrays.names}
    return Diagnosis(
        found,
        [note for note in notes if not advised.intersection(note.arrays.names)],
        max([0, *_combined_savings(run, estimates)]),
    )


def find_all(run: Run) -> Diagnosis:
    # The end of a stall can gain as much as the kernels take.
    at_stake = _MOST_SAVED * run.process.row(_AT_STAKE)["time"] + run.activity.likely_busy_ns
    if not run.matters(at_stake):
        return Diagnosis([], [], 0)
    results = []
    with progress.step("Looking for savings", len(_kinds()) + 1) as step:
        for kind in _kinds():
            step.advance()
            results += kind.find(run)
        proposals = [own for own in results if isinstance(own, Proposal)]
        return _diagnosis(run, proposals, [own for own in results if isinstance(own, Note)])
