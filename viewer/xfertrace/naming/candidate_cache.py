"""A cache for `read_stack`. Its result usually depends on only the innermost few frames, so all
stacks that begin with those frames can share it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.by_source import Candidates, read_stack
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users
from xfertrace.naming.scopes import Scopes


@dataclass
class _Node:
    """A node of a trie of stacks, innermost frame first."""

    candidates: Candidates | None = None
    callers: dict[Frame, "_Node"] = field(default_factory=dict)


class CandidateCache:
    """The results are shared between callers, which must not change them."""

    def __init__(self, scopes: Scopes, lines_run: set[tuple[str | None, int | None]]) -> None:
        self._scopes, self._lines_run = scopes, lines_run
        self._roots: dict[Hashable, _Node] = {}
        self._line_count = len(lines_run)

    def of(
        self, frames: Sequence[Frame], side: str, direction: str, held_names: frozenset[str]
    ) -> Candidates:
        # In a running program, more lines are seen to run over time. Calls on those lines are no
        # longer alternatives, so earlier results are out of date.
        if self._line_count != len(self._lines_run):
            self._roots, self._line_count = {}, len(self._lines_run)
        node = root = self._roots.setdefault((side, direction, held_names), _Node())
        for frame in frames:
            if not (caller := node.callers.get(frame)):
                break
            if caller.candidates:
                return caller.candidates
            node = caller
        candidates = read_stack(frames, side, direction, self._scopes, self._lines_run, held_names)
        # A result that reached the end of its stack is not cached, because a longer stack with the
        # same beginning would give another.
        if candidates.frames_read <= len(frames) and any(map(is_users, frames)):
            node = root
            for frame in frames[: candidates.frames_read]:
                node = node.callers.setdefault(frame, _Node())
            node.candidates = candidates
        return candidates
