"""Runs a process's calls again with fixes applied, through viewer/native/replay."""

import ctypes
import dataclasses
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace import native
from xfertrace.analysis.samples import edges_of_samples, extrapolated_saving
from xfertrace.model.edits import Action, Edit, Scenario, Trait
from xfertrace.trace.database import Process
from xfertrace.trace.tabulation import no_room

__all__ = ["Action", "Edit", "Outcome", "Replay", "Scenario", "Trait"]

_STEPS = "SELECT process, steps_from, steps_until, slots, engines, pacing_thread FROM process_stats"
_COUNTED = "SELECT process, start, finish, before FROM counted_spans ORDER BY start"
_WORK_ENDS = """
    SELECT process, finish FROM windows
    UNION SELECT process, work_finish FROM process_stats WHERE work_finish IS NOT NULL
    ORDER BY finish
"""
# The bits of a group that number it within its process. A cached finding may have been made while
# the process had another number.
_OWN_GROUP = 2**32 - 1
_GROUPS = f"""
    SELECT process, map(list(merged_group & {_OWN_GROUP}), list(own)) AS members FROM (
        SELECT "group" >> 32 AS process, merged_group, list("group" & {_OWN_GROUP}) AS own
        FROM group_merges GROUP BY ALL
    ) GROUP BY ALL
"""
# Replay is trusted where it gives back the traced run's time within this share.
_MOST_DRIFT = 0.1
# A thread that sleeps for more than this share of a loop is paced by something else.
_MOST_SLEEP = 0.2


@dataclass(frozen=True)
class Outcome:
    saving_ns: int
    # The time of the loop that the edited calls are in, before the edits. It is without its
    # warm-up, and without time that does not count.
    stretch_ns: int
    edited_calls: int
    # Replay does not give back the traced run's time for that stretch.
    is_rough: bool
    # The thread that paces the run slept for much of it, so saved time may only be slept instead.
    is_paced: bool


def _check(error: int) -> None:
    if error:
        raise no_room(os.strerror(error))


class Replay:
    """Each scenario's saving is the difference from a replay with no edits. Neither has the
    tracer's own time."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._outcomes: dict[Scenario, Outcome] = {}
        self._tracer_ns: int | None = None

    @functools.cached_property
    def _counted(self) -> "ctypes.Array[native.ReplaySpan]":
        spans = [native.ReplaySpan(**row) for row in self._process.rows(_COUNTED)]
        return (native.ReplaySpan * len(spans))(*spans)

    @property
    def tracer_ns(self) -> int:
        """How much longer the tracer made the run."""
        if self._tracer_ns is None:
            self._run([])
        return self._tracer_ns or 0

    def outcomes(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        """It reads the run once, however many scenarios are new."""
        if new := [own for own in dict.fromkeys(scenarios) if own not in self._outcomes]:
            self._run(new)
            self._extrapolate(new)
        return [self._outcomes[scenario] for scenario in scenarios]

    def parts(
        self, scenarios: Sequence[Scenario], cuts: Sequence[int]
    ) -> list[list[native.ReplayPart]]:
        """What each scenario does before the first of these times of the traced run, between each
        two, and after the last."""
        each = len(cuts) + 1
        parts = (native.ReplayPart * (each * (1 + len(scenarios))))()
        request = self._request([native.ReplayScenario()], scenarios)
        times = (ctypes.c_int64 * len(cuts))(*cuts)
        _check(native.library().xft_replay_parts(request, times, len(cuts), parts))
        return [parts[first : first + each] for first in range(each, len(parts), each)]

    def excerpts(
        self, spans: Sequence[tuple[Scenario, int, int]], most: int
    ) -> list[tuple[list[native.ReplayCall], bool]]:
        """For each scenario, the first `most` calls that began from one time of the traced run
        until another, and whether those are all."""
        wanted = [
            native.ReplayExcerpt(start, finish, (native.ReplayCall * most)(), most)
            for _, start, finish in spans
        ]
        excerpts = (native.ReplayExcerpt * (1 + len(wanted)))(native.ReplayExcerpt(), *wanted)
        request = self._request([native.ReplayScenario()], [scenario for scenario, *_ in spans])
        _check(native.library().xft_replay_excerpts(request, excerpts))
        return [
            (
                list(map(native.ReplayCall.from_buffer_copy, own.calls[: min(own.count, most)])),
                own.count <= most,
            )
            for own in excerpts[1:]
        ]

    def _extrapolate(self, scenarios: Sequence[Scenario]) -> None:
        """For a sampled run, works out again each saving that is not wholly within the samples."""
        if not (edges := edges_of_samples(self._process)):
            return
        for scenario, parts in zip(scenarios, self.parts(scenarios, edges), strict=True):
            if any(part.edited_calls for part in parts[::2]):
                saving = extrapolated_saving([(part.saving, part.edited_calls) for part in parts])
                outcome = self._outcomes[scenario]
                self._outcomes[scenario] = dataclasses.replace(
                    outcome, saving_ns=saving, is_rough=True
                )

    def _native_edit(self, number: int, edit: Edit) -> native.ReplayEdit:
        targets: Sequence[int] = edit.stacks
        if edit.groups:
            members = self._process.row(_GROUPS)["members"]
            targets = [group for merged in edit.groups for group in members[merged & _OWN_GROUP]]
        figures = {name: getattr(edit, name) for name in native.REPLAY_EDIT_FIGURES}
        addressed = (ctypes.c_int64 * len(targets))(*targets), len(targets), not edit.groups
        return native.ReplayEdit(number, *addressed, **figures)

    def _request(
        self, unedited: Sequence[native.ReplayScenario], scenarios: Sequence[Scenario]
    ) -> native.ReplayRequest:
        edits = [
            self._native_edit(number, edit)
            for number, scenario in enumerate(scenarios, len(unedited))
            for edit in scenario
        ]
        results = (native.ReplayScenario * (len(unedited) + len(scenarios)))(*unedited)
        ends = [row["finish"] for row in self._process.rows(_WORK_ENDS)]
        return native.ReplayRequest(
            os.fsencode(self._process.directory),
            *self._process.row(_STEPS).values(),
            results,
            len(results),
            (native.ReplayEdit * len(edits))(*edits),
            len(edits),
            self._counted,
            len(self._counted),
            (ctypes.c_int64 * len(ends))(*ends),
            len(ends),
        )

    def _run(self, scenarios: Sequence[Scenario]) -> None:
        # The run without the tracer, as far as replay explains it, and as it was traced.
        unedited = [
            native.ReplayScenario(),
            native.ReplayScenario(keeps_tracer=True, drops_unexplained=True),
            native.ReplayScenario(keeps_tracer=True),
        ]
        request = self._request(unedited, scenarios)
        _check(native.library().xft_replay(request))
        base, _, traced, *edited = request.scenarios[: request.scenario_count]
        self._tracer_ns = max(traced.end - base.end, 0)
        for scenario, own in zip(scenarios, edited, strict=True):
            self._outcomes[scenario] = Outcome(
                saving_ns=base.end - own.end,
                stretch_ns=own.stretch,
                edited_calls=own.edited_calls,
                is_rough=abs(own.drift) > _MOST_DRIFT * own.stretch,
                is_paced=own.asleep > _MOST_SLEEP * own.stretch,
            )
