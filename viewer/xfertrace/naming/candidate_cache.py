"""Stacks that begin alike have the same readings, if those end within what they share."""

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
    """Remembers the results of `read_stack`, which are shared."""

    def __init__(self, scopes: Scopes, lines_run: set[tuple[str | None, int | None]]) -> None:
        self._scopes, self._lines_run = scopes, lines_run
        self._roots: dict[Hashable, _Node] = {}
        self._line_count = len(lines_run)

    def of(self, frames: Sequence[Frame], side: str, held_names: frozenset[str]) -> Candidates:
        # For notify lines, more lines run as the program goes on, and are then no longer rivals.
        if self._line_count != len(self._lines_run):
            self._roots, self._line_count = {}, len(self._lines_run)
        node = root = self._roots.setdefault((side, held_names), _Node())
        for frame in frames:
            if not (caller := node.callers.get(frame)):
                break
            if caller.candidates:
                return caller.candidates
            node = caller
        candidates = read_stack(frames, side, self._scopes, self._lines_run, held_names)
        # Those that ran past the end of their stack would go further on a longer one.
        if candidates.frames_read <= len(frames) and any(map(is_users, frames)):
            node = root
            for frame in frames[: candidates.frames_read]:
                node = node.callers.setdefault(frame, _Node())
            node.candidates = candidates
        return candidates
