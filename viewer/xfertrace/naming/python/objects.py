"""Names from the live objects that held a copy's memory.

The source text names what the user's line spells, and that name stays unless the objects show that
it is only a loop's variable, or only the collection that the array is in. The objects also name
what no line spells, as when a library's loop makes the copy, or the code has no file.
"""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import installed_module_of, is_users
from xfertrace.naming.python.paths import Form, Path, paths_in
from xfertrace.naming.python.script import is_variable_text
from xfertrace.naming.python.transfers import ARRAY_LIBRARIES
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable

# Variables that no one wrote: those of comprehensions, and of the code that torch.compile makes.
_MADE_UP = re.compile(r"\.\d+|___stack\d+|(graph_out|tmp)_\d+")
# What a library calls any array at all.
_GENERAL = re.compile(r"[a-z]s?|self|(arg|array|data|obj|tensor|val|value)s?")
_ASSIGNED = re.compile(r"^[\w\s,]+=(?!=)")


@dataclass(frozen=True)
class LiveName:
    name: Name
    part: str | None = None
    # Of the array, unless the copy was of a part.
    form: Form | None = None
    # Equal for all copies of the array, whichever lines make them. It is None if no path had the
    # name.
    identity: Hashable = None
    # The frame of the library whose variable it is, if no variable of the user's led to the array.
    library: Frame | None = None
    # The name is a model's class, for want of a variable.
    is_class: bool = False


def _text(path: Path, length: int) -> str:
    """A model that is known only as `self` is called by its class."""
    text = path.text(length)
    return (text == "self" and path.steps and path.steps[0].holder_class) or text


@dataclass(frozen=True)
class _Candidate:
    path: Path
    frame: Frame

    @property
    def variable(self) -> Hashable:
        """The same for one variable at one instruction, in all inspections."""
        return self.frame.file, self.frame.function, self.frame.address, self.path.variable

    def named(self, length: int) -> LiveName:
        path, frame = self.path, self.frame
        function = "<module>" if path.is_global else frame.function or ""
        name = Name(_text(path, length), "python", function, printable(frame.file or ""))
        part = path.part_after(length)
        library = None if is_users(frame) else frame
        identity = name, None if path.is_global else frame.first_line
        is_class = name.text != path.text(length)
        return LiveName(name, part, None if part else path.form, identity, library, is_class)


def _reads(frame: Frame, candidate: _Candidate) -> bool:
    """Whether the frame's line reads the variable. If the program had gone on when it was
    inspected, a new array may have taken the address of a temporary, but not under such a name.
    Nor would an unrelated array that has the same numbers have one."""
    return candidate.path.variable in re.findall(r"\w+", _ASSIGNED.sub("", frame.text or ""))


def _is_telling(path: Path, frame: Frame) -> bool:
    """Whether a library's variable would mean anything to the user. The function that copies an
    array knows it only as `t` or `value`, while its callers know what it is for."""
    package = (installed_module_of(frame) or "").partition(".")[0]
    if package in ARRAY_LIBRARIES and not path.steps:
        return False
    is_general = _GENERAL.fullmatch(_text(path, path.array_length))
    return not is_general and bool(path.depth or path.steps)


class ObjectNames:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._candidates = functools.cache(self._find_candidates)

    def _find_candidates(self, inspection: int) -> list[_Candidate]:
        if not (found := self._stacks.definitions.inspections.get(inspection)):
            return []
        frames = self._stacks.python_frames(found.stack)
        candidates = [
            _Candidate(path, frame)
            for path in paths_in(found.arrays, found.references)
            if 0 <= path.depth < len(frames) and (frame := frames[path.depth])
            if not _MADE_UP.fullmatch(path.variable) and not path.is_roundabout
        ]
        return [
            c for c in candidates if not (found.is_late or c.path.is_uniform) or _reads(c.frame, c)
        ]

    @functools.cached_property
    def _sightings(self) -> dict[Hashable, list[Path]]:
        by_variable = defaultdict(list)
        for inspection in self._stacks.definitions.inspections:
            for candidate in self._candidates(inspection):
                by_variable[candidate.variable].append(candidate.path)
        return by_variable

    @functools.cached_property
    def _loop_variables(self) -> set[Hashable]:
        """Those that stood for one member of a collection after another, as `v` does in a loop over
        `batch.items()`. A list that grows is a log of the variable's values, and no such
        collection."""
        found = set()
        for variable, paths in self._sightings.items():
            ways = [path.also_reached_by for path in paths]
            lists = Counter(s.holder_length for own in ways for s in own if s.kind == "INDEX")
            is_log = len(lists) > 2 and max(lists.values()) == 1
            # Once an instance's `__dict__` has been made, its attributes are seen as keys.
            members = [{(step.name, step.number) for step in own} for own in ways]
            if all(members) and not set.intersection(*members) and not is_log:
                found.add(variable)
        return found

    def _is_loop_variable(self, candidate: _Candidate) -> bool:
        """`batch['image']` says more than `batches`, so a loop's variable is set aside only if it
        would be the whole name, or if it goes through a table that is keyed by objects, as an
        optimizer's state is."""
        path = candidate.path
        is_by_object = any(step.kind == "ENTRY" for step in path.also_reached_by)
        is_needless = path.array_length == 0 or is_by_object
        return is_needless and candidate.variable in self._loop_variables

    def leads_to_array(self, inspection: int, name: Name) -> bool:
        return any(c.path.length_of(name.text) is not None for c in self._candidates(inspection))

    def _rank(self, candidate: _Candidate) -> tuple[object, ...]:
        """The lowest is the path that the user would most likely write."""
        path = candidate.path
        is_library = not is_users(candidate.frame)
        is_model = is_library and path.array_length == 0 and path.is_into_module
        is_vague = (
            path.variable == "self" and (is_library or not path.array_length) and not is_model
        )
        return (
            is_library,
            path.is_on_device,
            path.is_converted,
            is_vague,
            path.variable.startswith("_"),
            # A library's outer frames are nearest to the user's own words.
            -path.depth if is_library else 0,
            not path.is_whole,
            path.array_length < len(path.steps),
            not path.is_into_module,
            path.array_length,
            # In a library, the longer path starts at the whole model, and not at one of its layers.
            -len(path.steps) if is_library and path.is_into_module else len(path.steps),
            # An alias that only some copies have would split the array's row.
            -len(self._sightings[candidate.variable]),
            -path.depth,
        )

    def _confirmed(self, written: Name, ranked: Sequence[_Candidate]) -> LiveName | None:
        """From a path of the user's that begins with the written name."""
        for candidate in ranked:
            length = candidate.path.length_of(written.text)
            if length is not None and is_users(candidate.frame):
                found = candidate.named(max(length, candidate.path.array_length))
                is_same = found.name.text == written.text
                return replace(found, name=written) if is_same else found
        return None

    def is_on_device(self, inspection: int) -> bool:
        """Whether the array that `name` would name is the copy's side on the device."""
        best = min(self._candidates(inspection), key=self._rank, default=None)
        return bool(best and best.path.is_on_device)

    def receiver(
        self, inspection: int, written: Name | None, is_for_all: bool = False
    ) -> LiveName | None:
        """Names the array that received an upload. With `is_for_all`, the name has nothing that
        could differ for the next upload from the same stack."""
        whole = (c for c in self._candidates(inspection) if c.path.is_whole)
        for candidate in sorted(
            (c for c in whole if not self._is_loop_variable(c)), key=self._rank
        ):
            path = candidate.path
            least = path.length_of(written.text) if written and is_users(candidate.frame) else 0
            # A library's variable is of use only for a model that it has not returned yet.
            if least is None or not (is_users(candidate.frame) or path.is_into_module):
                continue
            found = candidate.named(max(least, 0 if is_for_all else path.array_length))
            if found.name.text == "self":
                continue
            if written and (found.library or found.name.text == written.text):
                found = replace(found, name=written, library=None, identity=None)
            return replace(found, part=None, form=None) if is_for_all else found
        return None

    def name(self, inspection: int, written: Name | None, earlier: Frame | None) -> LiveName | None:
        """`written` is the name that the source text gave. Returns None if nothing is added to it.

        `earlier` is the line that put the array into a pinned buffer, if that was not the copy's
        own.
        """
        side = self.is_on_device(inspection)
        candidates = [
            candidate
            for candidate in self._candidates(inspection)
            if candidate.path.is_on_device == side and (not earlier or _reads(earlier, candidate))
        ]
        ranked = sorted((c for c in candidates if not self._is_loop_variable(c)), key=self._rank)
        if not ranked:
            return None
        best = ranked[0]
        if not written or not is_variable_text(written.text):
            if is_users(best.frame) or (not written and _is_telling(best.path, best.frame)):
                return best.named(best.path.array_length)
        elif confirmed := self._confirmed(written, ranked):
            return confirmed
        elif is_users(best.frame) and any(
            self._is_loop_variable(c) and c.path.variable == written.text for c in candidates
        ):
            return best.named(best.path.array_length)
        # The variable that receives a model does not hold it yet, but the library's do.
        inside = (c.path for c in ranked if not is_users(c.frame) and c.path.is_of_weight)
        path = max(inside, key=lambda path: (path.depth, len(path.steps)), default=None)
        if not written or not path:
            return None
        return LiveName(written, path.part_after(min(path.array_length, len(path.steps) - 1)))
