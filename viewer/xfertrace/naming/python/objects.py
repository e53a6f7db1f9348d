"""Names from the live objects that held a copy's memory.

The source text names what the user's line spells, and that name stays unless the objects show that
it is only a loop's variable, or only the collection that the array is in. The objects also name
what no line spells, as when a library's loop makes the copy, or the code has no file.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import installed_module_of, is_users, module_of_globals
from xfertrace.naming.python.candidates import Candidate, Candidates, reads
from xfertrace.naming.python.paths import Form, Path
from xfertrace.naming.python.script import is_variable_text
from xfertrace.naming.python.transfers import ARRAY_LIBRARIES
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable

# What a library calls any array at all.
_GENERAL = re.compile(r"[a-z]s?|self|(arg|array|data|obj|tensor|val|value)s?")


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
    # The array's own segments if it was converted, and otherwise 0.
    segments: int = 0


def _text(path: Path, length: int) -> str:
    """A model that is known only as `self` is called by its class."""
    text = path.text(length)
    return (text == "self" and path.steps and path.steps[0].holder_class) or text


def identity_of_global(name: Name) -> Hashable:
    """A global is one array, whichever function copies it."""
    return name, None


def _named(candidate: Candidate, length: int) -> LiveName:
    path, frame = candidate.path, candidate.frame
    function = "<module>" if path.is_global else frame.function or ""
    file = module_of_globals(frame) if path.is_global else printable(frame.file or "")
    name = Name(_text(path, length), "python", function, file)
    part = path.part_after(length)
    return LiveName(
        name,
        part,
        form=None if part else path.form,
        identity=identity_of_global(name) if path.is_global else (name, frame.first_line),
        library=None if is_users(frame) else frame,
        is_class=name.text != path.text(length),
        segments=path.segments,
    )


def _is_telling(path: Path, frame: Frame) -> bool:
    """Whether a library's variable would mean anything to the user. The function that copies an
    array knows it only as `t` or `value`, while its callers know what it is for."""
    package = (installed_module_of(frame) or "").partition(".")[0]
    if package in ARRAY_LIBRARIES and not path.is_to_named_part:
        return False
    is_general = _GENERAL.fullmatch(_text(path, path.array_length))
    return not is_general and bool(path.depth or path.steps)


class ObjectNames:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._candidates = Candidates(stacks)

    def leads_to_array(self, inspection: int, name: Name) -> bool:
        return any(c.path.length_of(name.text) is not None for c in self._candidates.of(inspection))

    def _rank(self, candidate: Candidate) -> tuple[object, ...]:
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
            -self._candidates.times_seen(candidate),
            -path.depth,
        )

    def _ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The best comes first, and loops' variables are left out."""
        kept = (c for c in candidates if not self._candidates.is_loop_variable(c))
        return sorted(kept, key=self._rank)

    def _confirmed(self, written: Name, ranked: Sequence[Candidate]) -> LiveName | None:
        """From a path of the user's that begins with the written name."""
        for candidate in ranked:
            length = candidate.path.length_of(written.text)
            if length is not None and is_users(candidate.frame):
                found = _named(candidate, max(length, candidate.path.array_length))
                is_same = found.name.text == written.text
                return replace(found, name=written) if is_same else found
        return None

    def is_on_device(self, inspection: int) -> bool:
        """Whether the array that `name` would name is the copy's side on the device."""
        best = min(self._candidates.of(inspection), key=self._rank, default=None)
        return bool(best and best.path.is_on_device)

    def is_on_host(self, inspection: int) -> bool:
        """Whether any array that was found is the copy's side on the host."""
        found = self._stacks.definitions.inspections.get(inspection)
        return bool(found and not all(array["is_on_device"] for array in found.arrays))

    def receiver(
        self, inspection: int, written: Name | None, is_for_all: bool = False
    ) -> LiveName | None:
        """Names the array that received an upload. With `is_for_all`, the name has nothing that
        could differ for the next upload from the same stack."""
        whole = (c for c in self._candidates.of(inspection) if c.path.is_whole)
        for candidate in self._ranked(whole):
            path = candidate.path
            least = path.length_of(written.text) if written and is_users(candidate.frame) else 0
            # A library's variable is of use only for a model that it has not returned yet.
            if least is None or not (is_users(candidate.frame) or path.is_into_module):
                continue
            found = _named(candidate, max(least, 0 if is_for_all else path.array_length))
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
            for candidate in self._candidates.of(inspection)
            if candidate.path.is_on_device == side and (not earlier or reads(earlier, candidate))
        ]
        if not (ranked := self._ranked(candidates)):
            return None
        best = ranked[0]
        if not written or not is_variable_text(written.text):
            if is_users(best.frame) or (not written and _is_telling(best.path, best.frame)):
                return _named(best, best.path.array_length)
        elif confirmed := self._confirmed(written, ranked):
            return confirmed
        elif is_users(best.frame) and any(
            self._candidates.is_loop_variable(c) and c.path.variable == written.text
            for c in candidates
        ):
            return _named(best, best.path.array_length)
        # The variable that receives a model does not hold it yet, but the library's do.
        inside = (c.path for c in ranked if not is_users(c.frame) and c.path.is_to_named_part)
        path = max(inside, key=lambda path: (path.depth, len(path.steps)), default=None)
        if not written or not path:
            return None
        return LiveName(written, path.part_after(min(path.array_length, len(path.steps) - 1)))
