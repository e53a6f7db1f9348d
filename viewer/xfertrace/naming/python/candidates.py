"""The paths that could name an inspected array, and which of them start at a loop's variable."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users
from xfertrace.naming.python.paths import Path, paths_in
from xfertrace.naming.stacks import Stacks

# Variables that no one wrote: those of comprehensions, and of the code that torch.compile makes.
_MADE_UP = re.compile(r"\.\d+|___stack\d+|(graph_out|tmp)_\d+")
_T = TypeVar("_T")
_ASSIGNED = re.compile(r"^[\w\s,]+=(?!=)")


@dataclass(frozen=True)
class Candidate:
    path: Path
    frame: Frame
    # The instructions of that frame and its callers.
    place: Hashable

    @property
    def variable(self) -> Hashable:
        """The same for one variable at one instruction, in all inspections."""
        return self.frame.file, self.frame.function, self.frame.address, self.path.variable

    @property
    def keys(self) -> tuple[Hashable, Hashable]:
        """A helper may go through a collection for one of its callers, and not for another."""
        return self.variable, (self.variable, self.place)

    @property
    def is_bound_by_its_line(self) -> bool:
        """As the variable of a comprehension is."""
        targets = re.findall(r"\bfor ([\w\s,()]+?) in\b", self.frame.text or "")
        return any(self.path.variable in re.findall(r"\w+", target) for target in targets)


def reads(frame: Frame, candidate: Candidate) -> bool:
    """Whether the frame's line reads the variable. If the program had gone on when it was
    inspected, a new array may have taken the address of a temporary, but not under such a name.
    Nor would an unrelated array that has the same numbers have one."""
    return candidate.path.variable in re.findall(r"\w+", _ASSIGNED.sub("", frame.text or ""))


def _all_differ(sets: Sequence[set[_T]]) -> bool:
    """Whether none is empty, and no member is in all of them."""
    return all(sets) and not set.intersection(*sets)


class Candidates:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self.of = functools.cache(self._find_candidates)
        self._users_paths = functools.cache(self._find_users_paths)

    def _find_candidates(self, inspection: int) -> list[Candidate]:
        if not (found := self._stacks.definitions.inspections.get(inspection)):
            return []
        frames = self._stacks.python_frames(found.stack)
        calls = tuple(f and (f.file, f.function, f.address) for f in frames)
        candidates = [
            Candidate(path, frame, hash(calls[path.depth :]))
            for path in paths_in(found.arrays, found.references)
            if 0 <= path.depth < len(frames) and (frame := frames[path.depth])
            if not _MADE_UP.fullmatch(path.variable) and not path.is_roundabout
        ]
        return [
            c for c in candidates if not (found.is_late or c.path.is_uniform) or reads(c.frame, c)
        ]

    @functools.cached_property
    def _sightings(self) -> dict[Hashable, list[tuple[Path, int]]]:
        """For each key of a variable, its path in each inspection that has one."""
        by_variable = defaultdict(list)
        for inspection in self._stacks.definitions.inspections:
            for candidate in self.of(inspection):
                for key in candidate.keys:
                    by_variable[key].append((candidate.path, inspection))
        return by_variable

    @functools.cached_property
    def _loop_variables(self) -> set[Hashable]:
        """Those that stood for one member of a collection after another, as `v` does in a loop over
        `batch.items()`. A list that grows is a log of the variable's values, and no such
        collection."""
        found = set()
        for variable, sightings in self._sightings.items():
            ways = [path.also_reached_by for path, _ in sightings]
            lists = Counter(s.holder_length for own in ways for s in own if s.kind == "INDEX")
            is_log = len(lists) > 2 and max(lists.values()) == 1
            # Once an instance's `__dict__` has been made, its attributes are seen as keys.
            members = [{(step.name, step.number) for step in own} for own in ways]
            # The last steps can be the same, as each layer's is `weight`.
            is_bare = all(members) and not any(path.steps for path, _ in sightings)
            wholes = (self._users_paths(inspection) for _, inspection in sightings)
            if not is_log and (_all_differ(members) or (is_bare and _all_differ(list(wholes)))):
                found.add(variable)
        return found

    def _find_users_paths(self, inspection: int) -> set[str]:
        own = (c.path for c in self.of(inspection) if is_users(c.frame))
        return {path.text(len(path.steps)) for path in own if path.steps}

    def is_loop_variable(self, candidate: Candidate) -> bool:
        """`batch['image']` says more than `batches`, so a loop's variable is set aside only if it
        would be the whole name, or if it goes through a table that is keyed by objects, as an
        optimizer's state is."""
        path = candidate.path
        is_by_object = any(step.kind == "ENTRY" for step in path.also_reached_by)
        is_needless = path.array_length == 0 or is_by_object
        is_looping = not self._loop_variables.isdisjoint(candidate.keys)
        return is_needless and (is_looping or candidate.is_bound_by_its_line)

    def times_seen(self, candidate: Candidate) -> int:
        return len(self._sightings[candidate.variable])
