"""Finds candidate names in the text of a call, and follows them outward through helper functions.

If `upload(float* p)` copies `p`, and the next frame calls `upload(grid.rho)`, the candidate is
`grid.rho`. The walk ends at the first variable that was not passed in.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.alternatives import Alternative, Alternatives, Lines
from xfertrace.naming.arguments import Argument, PassedTo, SideOfCopy
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import AccessPath

_Spellings = tuple[tuple[Frame, str], ...]


@dataclass(frozen=True)
class Candidate:
    """A name that the source text suggests. `expressions` lists how each frame spells the pointer,
    innermost first."""

    name: Name
    expressions: _Spellings
    # True if the walk stopped at a parameter, because the caller's argument could not be read.
    is_partial: bool
    # True if the DWARF does not list the variable as visible from its function. That can happen to
    # a variable of a Fortran module.
    is_undeclared: bool = False


@dataclass
class Candidates:
    """The candidates for one stack.

    `written` come from the calls on the lines that the stack shows. `alternatives` come from calls
    that the compiler may have merged with those, as alternatives.py explains. Not all of them are
    listed: only those that a holder could confirm, and enough others to show whether the candidates
    disagree.
    """

    written: list[Candidate] = field(default_factory=list)
    alternatives: list[Candidate] = field(default_factory=list)
    # True if a call has fewer arguments than its function has parameters. That may be due to
    # default values, or to a macro that we did not see, in which case the positions are unreliable.
    may_be_shifted: bool = False
    # How many frames were read, counted from the innermost, so that a cache knows which stacks
    # share this result. Reaching the end of the stack counts as one more.
    frames_read: int = 0


def disagree(candidates: Sequence[Candidate], spelled: _Spellings = ()) -> bool:
    """Returns whether the candidates have several names, and share no spelling other than
    `spelled`. Once that is so, only a holder can decide among them, and further alternatives that
    no holder confirms need not be read."""
    if len({candidate.name for candidate in candidates}) < 2:
        return False
    return set.intersection(*(set(each.expressions) for each in candidates)) <= set(spelled)


def confirmable_names(scope: Scope, held_names: Collection[str]) -> set[str]:
    """Returns the identifiers in which a variable must end for a holder to be able to confirm it.
    These are the holders' own identifiers, and the parameters and `this`, which a caller may know
    by other names."""
    return {*held_names, *scope.parameters, "this"}


class Reader:
    def __init__(
        self,
        frames: Sequence[Frame],
        scopes: Scopes,
        lines_run: Lines,
        held_names: Collection[str] = (),
    ) -> None:
        """`held_names` are the identifiers in the expressions that held the pointer."""
        self._frames = frames
        self._scopes = scopes
        self._lines_run = lines_run
        self._held_names = held_names
        self.found = Candidates()

    def read(
        self, depth: int, argument: Argument, spelled: _Spellings, is_alternative: bool
    ) -> bool:
        """Collects candidates from the frame at `depth`. Returns whether it has a readable call."""
        self.found.frames_read = max(self.found.frames_read, depth + 1)
        scope = self._scopes.of(self._frames[depth]) if depth < len(self._frames) else None
        if not scope:
            return False
        source, line = scope.source, scope.frame.line or 0
        near = [
            (c, path) for c in source.calls_in(scope.statements) if (path := argument(scope, c))
        ]
        written = [(call, path) for call, path in near if source.covers(call, line)] or near
        for call, path in written:
            callee = self._scopes.of(self._frames[depth - 1]) if spelled else None
            self.found.may_be_shifted |= bool(
                callee and len(call.arguments) < len(callee.parameters)
            )
            self.follow(depth, scope, call, path, spelled, is_alternative)
        if written and not is_alternative:
            self._read_alternatives(depth, scope, argument, [call for call, _ in written], spelled)
        return bool(written)

    def _read_alternatives(
        self, depth: int, scope: Scope, argument: Argument, written: list[Call], spelled: _Spellings
    ) -> None:
        first = len(self.found.alternatives)
        for call in self._alternatives_in(scope, argument).of(
            written,
            confirmable_names(scope, self._held_names),
            lambda: disagree(self.found.alternatives[first:], spelled),
        ):
            if path := argument(scope, call):
                self.follow(depth, scope, call, path, spelled, True)

    def _alternatives_in(self, scope: Scope, argument: Argument) -> Alternatives[Call]:
        source, body, file = scope.source, scope.body, scope.frame.file
        key = (file, body, argument.key)
        if key not in self._scopes.alternatives:
            others = (
                Alternative(
                    call,
                    call,
                    range(source.tokens[call.start].line, source.tokens[call.end].line + 1),
                    [tokens],
                    (call.name, source.type_before(call), len(call.arguments), not call.receiver),
                )
                for call in argument.calls_in(source, body)
                if (tokens := argument.tokens_in(source, call)) is not None
            )
            self._scopes.alternatives[key] = Alternatives(
                others, source, body, file, self._lines_run
            )
        return self._scopes.alternatives[key]

    def follow(
        self,
        depth: int,
        scope: Scope,
        call: Call,
        path: AccessPath,
        spelled: _Spellings,
        is_alternative: bool,
    ) -> None:
        """Follows `path` into the caller if it was passed in, and otherwise adds it as
        a candidate."""
        spelled = (*spelled, (scope.frame, str(path)))
        is_passed_in = scope.is_passed_in(path, call)
        if is_passed_in and self.read(depth + 1, PassedTo(scope, path), spelled, is_alternative):
            return
        if is_users(scope.frame):
            candidates = self.found.alternatives if is_alternative else self.found.written
            is_undeclared = scope.kind_of(path) is None
            candidates.append(Candidate(scope.name(path), spelled, is_passed_in, is_undeclared))


def read_stack(
    frames: Sequence[Frame],
    side: str,
    scopes: Scopes,
    lines_run: Lines,
    held_names: Collection[str] = (),
) -> Candidates:
    """`lines_run` has each file and line that a recorded stack passes through."""
    reader = Reader(frames, scopes, lines_run, held_names)
    argument = SideOfCopy(side)
    for depth, frame in enumerate(frames):
        # Do not look beyond the user's innermost frame: a copy call further out is not the one that
        # made this copy.
        if reader.read(depth, argument, (), False) or is_users(frame):
            break
    return reader.found
