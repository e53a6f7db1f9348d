"""Finds the main loop, as the call or the NVTX range that begins each of its turns.

Call sites that are called equally often, over the same time, are one loop. Of the loops that follow
each other, the one that ran longest is chosen. Of the loops within that, the step is a turn of the
innermost one that still does a whole piece of work: a batch and not an epoch, a token and not a
layer.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Process, Row

LEAST_STEPS = 3
# A loop that takes less of the time around it is incidental to that time.
_LEAST_SHARE = 0.4
# The same, for the main loop and all that follows its start, which may include an evaluation.
_LEAST_SHARE_OF_REST = 0.1
# Fewer turns than this are more likely the parts of a step, such as its micro-batches, than steps.
_SEVERAL = 8
# Models have no more layers than this.
_MOST_LAYERS = 128
# A turn this short has time for a few calls, and for no work of note.
_SLIGHT_NS = 100_000
_STEP_NAME = re.compile(rb"(?i)step|iter|batch|frame|token")

# Between its samples, sampling records only the first of consecutive launches, and untimed.
# So a launch's count says something only if it is such a first one, after a copy or a wait.
_SITES = f"""
    SELECT *, kind IN ('KERNEL', 'FILL') AND process IN (FROM sampled_processes) AS is_sampled
    FROM call_sites
    WHERE calls >= {LEAST_STEPS} AND (NOT is_sampled OR (timed_calls < 0.9 * calls
        AND 2 * greatest(uploading_turns, downloading_turns, waiting_turns) >= calls - 1))
    QUALIFY row_number() OVER (PARTITION BY process ORDER BY looping_ns DESC, first) <= 2000
    ORDER BY first, stack, kernel
"""
_RANGES = f"""
    SELECT process, family, any_value(text) AS name, count(*) AS calls, min(start) AS first,
        max(start) AS last, sum(duration) AS time
    FROM outer_ranges GROUP BY process, family HAVING calls >= {LEAST_STEPS}
    QUALIFY row_number() OVER (PARTITION BY process ORDER BY time DESC, family) <= 100
    ORDER BY first, family
"""
_WORK = "SELECT process, work_start, work_finish FROM process_stats"


@dataclass(frozen=True)
class Marker:
    """What begins each step: the calls of a site, or else the ranges of a family."""

    # The starts of the first and of the last.
    first: int
    last: int
    # As in `call_sites`.
    stack: int = 0
    kind: str = ""
    kernel: int = 0
    downloads: bool = False
    # As in `outer_ranges`.
    family: int = 0
    # The host runs ahead, so a step is timed from when the device begins the call's work.
    is_on_device: bool = False
    # Nothing holds the host to the device's pace, and the device's own is unknown.
    is_unpaced: bool = False
    # Several threads run the loop side by side.
    is_concurrent: bool = False


class _Loop:
    """The sites of one loop's body, in the order of their first calls."""

    def __init__(self, sites: Sequence[Row]) -> None:
        self.sites = sites
        self.launch_sites = [site for site in sites if site["kind"] in ("KERNEL", "GRAPH")]
        counted = [site for site in sites if not site["is_sampled"]] or sites
        counts = Counter(site["calls"] for site in counted)
        self.turns: int = max(counts, key=lambda calls: (counts[calls], calls))
        own = [site for site in counted if site["calls"] == self.turns]
        # A wait has no time on the device.
        self.lead = next((site for site in own if site["kind"] != "WAIT"), own[0])
        self.time: int = max(site["looping_ns"] for site in sites)
        self.first: int = self.lead["first"]
        self.last: int = self.lead["last"]

    def usually(self, column: str) -> bool:
        return bool(2 * self.lead[column] >= self.turns - 1)

    def shared_time(self, other: "_Loop") -> int:
        return min(self.last, other.last) - max(self.first, other.first)

    def contains(self, other: "_Loop") -> bool:
        return 2 * self.shared_time(other) >= min(self.last - self.first, other.last - other.first)

    @property
    def is_loading(self) -> bool:
        """Each turn fills new memory on the device, and reads nothing back."""
        return self.usually("loading_turns") and not self.usually("downloading_turns")

    @property
    def reads_elements(self) -> bool:
        """Each turn does little but read a value back, as in iterating over a tensor."""
        is_slight = len(self.launch_sites) <= 1 and self.time < self.turns * _SLIGHT_NS
        return (
            is_slight and self.usually("downloading_turns") and not self.usually("uploading_turns")
        )

    @property
    def is_a_log(self) -> bool:
        """Each turn reads something back, with at most a reduction before that."""
        copies = {site["downloads"] for site in self.sites if site["kind"] == "COPY"}
        return copies == {True} and len(self.launch_sites) <= 2

    @property
    def has_input_and_output(self) -> bool:
        copies = {site["downloads"] for site in self.sites if site["kind"] == "COPY"}
        return len(copies) == 2


def _are_of_one_loop(site: Row, other: Row) -> bool:
    """A turn or two may skip a call, as the first does that has nothing to finish yet."""
    most = max(site["calls"], other["calls"])
    overlap = min(site["last"], other["last"]) - max(site["first"], other["first"])
    longest = max(own["last"] - own["first"] for own in (site, other))
    return bool(abs(site["calls"] - other["calls"]) <= max(1, most / 50) and overlap >= longest / 4)


def _loops(sites: Sequence[Row]) -> list[_Loop]:
    bodies: list[list[Row]] = []
    for site in sites:
        if body := next((own for own in bodies if _are_of_one_loop(own[0], site)), None):
            body.append(site)
        else:
            bodies.append([site])
    return list(map(_Loop, bodies))


def _is_preparation(loop: _Loop, loops: Sequence[_Loop]) -> bool:
    """Whether it only gets data ready, however long that takes."""
    if not loop.lead["launching_turns"]:
        return loop.is_loading or any(other.usually("launching_turns") for other in loops)
    later = (other for other in loops if other.first > loop.last and not other.is_loading)
    return loop.is_loading and any(other.usually("launching_turns") for other in later)


def _is_within_a_model(loop: _Loop, stacks: Stacks) -> bool:
    """Whether PyTorch makes its calls for a module, or on its thread for the backward pass."""
    paths = [stacks.python_frames(site["stack"]) for site in loop.sites[:200]]
    are_inside = [any(f and f.function and "_call_impl" in f.function for f in p) for p in paths]
    return any(are_inside) and all(
        inside or not p for inside, p in zip(are_inside, paths, strict=True)
    )


def _has_the_steps(inner: _Loop, outer: _Loop, stacks: Stacks) -> bool:
    each = inner.turns / outer.turns
    if inner.time < _LEAST_SHARE * outer.time or not outer.contains(inner):
        return False
    # They are one loop, which skips some calls now and then, as for a request's first token.
    if each < 1.5:
        return len(inner.sites) > len(outer.sites)
    # A loop over the pieces of one upload has no launch of its own, and moves on through memory.
    launches = inner.lead["launching_turns"], outer.lead["launching_turns"]
    are_pieces = launches[0] < 1.5 * launches[1] and not inner.usually("repeating_turns")
    if are_pieces or _is_within_a_model(inner, stacks):
        return False
    is_minor = inner.reads_elements or len(outer.sites) > 4 * len(inner.sites)
    if is_minor and outer.turns >= _SEVERAL:
        return False
    if outer.is_a_log and len(inner.sites) >= 4 * len(outer.sites):
        return True
    if any(map(inner.usually, ("uploading_turns", "downloading_turns", "waiting_turns"))):
        return each >= min(_SEVERAL, outer.turns)
    # It only launches. Those are layers if the outer loop feeds them, and else the outer loop is an
    # occasional output, unless that is the longer of the two.
    return each > (_MOST_LAYERS if outer.has_input_and_output else outer.turns)


def _main_loop(process: Process, stacks: Stacks) -> _Loop | None:
    loops = _loops(process.rows(_SITES))
    work = [loop for loop in loops if not _is_preparation(loop, loops)]
    if not work:
        return None
    longest = max(work, key=lambda loop: loop.time)
    around = [
        loop for loop in work if loop.time >= _LEAST_SHARE * longest.time and loop.contains(longest)
    ]
    chosen, *inner_loops = sorted(around, key=lambda loop: (loop.turns, -loop.time))
    for inner in inner_loops:
        chosen = inner if _has_the_steps(inner, chosen, stacks) else chosen
    rest = process.row(_WORK)["work_finish"] - chosen.first
    span = max(chosen.last - chosen.first, chosen.time)
    return chosen if span >= _LEAST_SHARE_OF_REST * rest else None


def _marker_of(loop: _Loop) -> Marker:
    lead = loop.lead
    is_timed = lead["timed_calls"] == lead["calls"]
    return Marker(
        **{key: lead[key] for key in ("first", "last", "stack", "kind", "kernel", "downloads")},
        is_on_device=is_timed and 4 * lead["early_turns"] > loop.turns,
        is_unpaced=not is_timed and not loop.usually("waiting_turns"),
        # A framework's pool of threads serves one loop, which makes some of its calls itself.
        is_concurrent=all(10 * site["concurrent_turns"] > loop.turns for site in loop.sites),
    )


def _range_of_steps(process: Process, loop: _Loop | None) -> Row | None:
    """The program's own name for its steps decides between nested loops."""
    work = process.row(_WORK)
    if work["work_start"] is None:
        return None
    whole = loop.time if loop else work["work_finish"] - work["work_start"]
    ranges = [own for own in process.rows(_RANGES) if own["time"] >= _LEAST_SHARE * whole]
    if loop:
        ranges = [own for own in ranges if own["first"] < loop.last and own["last"] > loop.first]
    named = [own for own in ranges if _STEP_NAME.search(own["name"])]
    alike = [own for own in ranges if not loop or own["calls"] == loop.turns]
    if named:
        return max(named, key=lambda own: (own["calls"], own["time"]))
    return max(alike, key=lambda own: own["time"], default=None)


def find_marker(process: Process, stacks: Stacks) -> Marker | None:
    loop = _main_loop(process, stacks)
    marker = _marker_of(loop) if loop else None
    if not (ranges := _range_of_steps(process, loop)):
        return marker
    # A range has only the host's times.
    is_same_loop = loop and abs(ranges["calls"] - loop.turns) <= loop.turns / 10
    if marker and is_same_loop and (marker.is_on_device or marker.is_unpaced):
        return marker
    is_concurrent = bool(marker and marker.is_concurrent)
    return Marker(
        ranges["first"], ranges["last"], family=ranges["family"], is_concurrent=is_concurrent
    )
