"""Names a buffer by the variables that held its pointer."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from xfertrace.naming.frame import Frame
from xfertrace.naming.holders import Evidence, Holder
from xfertrace.naming.local_variables import Local, is_freed, is_member_of_loops
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.scopes import Scope, Scopes, as_stand_in, name_of
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.text import printable

# A holder, with the frame that declares it; None for a static variable.
Held = tuple[Frame | None, Holder]


def parts_of(expression: str) -> list[str]:
    """The identifiers of an expression such as `grid[0]->rho`."""
    plain = re.sub(r"\[[^]]*\]|\(\d+\)", "", expression.removeprefix("this->"))
    return [part.rpartition("::")[2] for part in re.split(r"\.|->|%", plain)]


def _is_alive(holder: Holder, frame: Frame) -> bool:
    """Returns whether the holder had been declared when the call was made. A local's stack slot
    exists before its declaration is reached, and may still hold a pointer from earlier code. An
    object can be copied by its own constructor, on the line that declares it."""
    if holder.is_parameter or holder.file != frame.file or not frame.line:
        return True
    is_object = bool(holder.path.members or holder.path.insides) and not holder.is_pointer
    return holder.line < frame.line + is_object


def held_in_users_code(frames: Sequence[Frame], evidence: Evidence) -> list[Held]:
    if not evidence.holders:
        return []
    by_place = {(frame.index, frame.level): frame for frame in frames if is_users(frame)}
    held: list[Held] = []
    for index, holder in evidence.holders:
        if index is None:
            held.append((None, holder))
        elif (frame := by_place.get((index, holder.level))) and _is_alive(holder, frame):
            held.append((frame, holder))
    return held


def is_parameter(holder: Holder) -> bool:
    return holder.is_parameter or holder.path.root == "this"


def _is_plain(holder: Holder) -> bool:
    """Whether it is a bare pointer, which unlike a container's may be a leftover or a second
    one."""
    return not holder.is_owned and not holder.path.insides


def by_value(held: Held) -> Name:
    """Returns the name of a holder, for use where the source text gives none."""
    frame, holder = held
    function = (frame.function or "") if frame else holder.function
    line = holder.line if function and not holder.is_parameter else 0
    file = printable(holder.file or (frame and frame.file) or "")
    return name_of(holder.path, Name("", "value", function, file, line))


class Values:
    """Judges the holders of one pointer."""

    def __init__(self, frames: Sequence[Frame], held: Sequence[Held], scopes: Scopes) -> None:
        self._frames, self._scopes = frames, scopes
        self.held = [entry for entry in held if not self._may_be_left_over(entry)]

    def _scope_of(self, frame: Frame) -> Scope | None:
        with contextlib.suppress(StaleSourceError):
            return self._scopes.of(frame)
        return None

    def _scopes_that_see(self, held: Held) -> Iterable[Scope]:
        frames = [held[0]] if held[0] else filter(is_users, self._frames)
        return filter(None, map(self._scope_of, frames))

    def _may_be_left_over(self, held: Held) -> bool:
        """A vector keeps the pointers that were popped from it, as a pool's free list shows."""
        is_entry = held[1].path.members.endswith("]") and not held[1].path.insides
        return (is_entry and not self.is_mentioned(held)) or self._is_freed(held)

    def _is_freed(self, held: Held) -> bool:
        if held[1].is_owned:
            return False
        scopes = list(self._scopes_that_see(held))
        spans = [(scope, range(scope.body.start, scope.statements.start)) for scope in scopes]
        # Any function may have freed a global, which matters unless a statement here uses it.
        if scopes and not held[0] and not held[1].path.members and not self.is_mentioned(held):
            last = scopes[-1]
            spans += [
                (last, range(last.body.start)),
                (last, range(last.body.stop, len(last.source.tokens))),
            ]
        return any(is_freed(scope, held[1].path, span) for scope, span in spans)

    def is_mentioned(self, held: Held) -> bool:
        return any(scope.mentions(held[1].path.root) for scope in self._scopes_that_see(held))

    def _depth(self, held: Held) -> int:
        return self._frames.index(held[0]) if held[0] else len(self._frames)

    def is_alias(self, frame: Frame | None, root: str) -> bool:
        """Whether a local is a loop's variable, or has borrowed what a caller's variable holds."""
        owners = (entry for entry in self.held if not is_parameter(entry[1]))
        others = [entry for entry in owners if (entry[0], entry[1].path.root) != (frame, root)]
        scope = self._scope_of(frame) if frame and others else None
        if not frame or not scope or not (local := Local.named(scope, root)):
            return False
        is_outlived = any(self._depth(entry) > self._frames.index(frame) for entry in others)
        return local.is_borrowed and (local.is_in_loop or is_outlived)

    def name_of(self, held: Held) -> Name:
        name, path = by_value(held), held[1].path
        scope = held[0] and self._scope_of(held[0])
        is_loops = bool(scope and is_member_of_loops(scope, path))
        # A table of plain pointers that far away is a registry of arrays, and not their owner.
        is_listed = path.is_any_element and held[1].hops > 2 and _is_plain(held[1])
        name = as_stand_in(name, path, is_parameter(held[1]), is_loops)
        is_aside = is_listed or self.is_alias(held[0], path.root)
        return replace(name, is_partial=True) if is_aside else name

    def best(self, among: Iterable[Held] | None = None) -> Held | None:
        """A freed pointer can still hold the address of a later array, so if two plain pointers are
        as good as each other, there is no telling which is right."""
        scores: dict[tuple[int, ...], dict[Name, Held]] = {}
        for entry in self.held if among is None else among:
            holder, name = entry[1], self.name_of(entry)
            is_plain = _is_plain(holder)
            # Among parameters, the outermost is closest to the array's owner.
            outward = -self._depth(entry)
            is_passed = name.is_last_resort or is_parameter(holder)
            first = (1, outward) if is_passed else (0, is_plain and not self.is_mentioned(entry))
            length = holder.hops, len(holder.path.names)
            score = (name.rank, *first, is_plain, *length, 0 if is_plain else outward)
            scores.setdefault(score, {})[name] = entry
        found = scores[min(scores)] if scores else {}
        return found.popitem()[1] if len(found) == 1 else None
