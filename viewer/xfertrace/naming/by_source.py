"""Finds candidate names in the text of a call, and follows them outward through helper functions.

If `upload(float* p)` copies `p`, and the next frame calls `upload(grid.rho)`, the candidate is
`grid.rho`. It also follows a loop's variable to its collection, and a function's result or a
constructor's object to the variable that takes it. The walk ends where none of these leads further.
"""

import enum
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xfertrace.naming.alternatives import Alternative, Alternatives, Lines
from xfertrace.naming.arguments import Argument, PassedTo, SideOfCopy
from xfertrace.naming.frame import Frame
from xfertrace.naming.local_variables import (
    Local,
    associated_with,
    filled_through,
    is_member_of_loops,
)
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.results import RESULT, assignment_in, constructor_arguments, receiver_of
from xfertrace.naming.scopes import Scope, Scopes, as_stand_in
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import ANY_ELEMENT, AccessPath
from xfertrace.naming.source.tokens import Token

_Spellings = tuple[tuple[Frame, str], ...]
# Two variables that hide each other could otherwise be followed without end.
_LONGEST_WALK = 200
# A recursive function with two calls on one line can double the paths at each frame.
_MOST_STEPS = 2000


class Purpose(enum.Enum):
    """What the pointer is that is being followed."""

    # The host's side of a copy, which a helper may have filled from its parameter.
    UPLOAD = enum.auto()
    DOWNLOAD = enum.auto()
    # New memory, which a function may store after it has made it.
    ALLOCATION = enum.auto()
    OTHER = enum.auto()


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
    # As the last of those frames has it.
    path: AccessPath = field(default=AccessPath(""), compare=False)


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
    # True if a call has more or fewer arguments than its function has parameters. That may be due
    # to default values, or to a macro that we did not see, in which case the positions are
    # unreliable.
    may_be_shifted: bool = False
    # There were too many ways to follow, so the right one may be missing.
    is_unfinished: bool = False
    # The buffer that a helper filled from the array, or emptied into it.
    buffer: str | None = None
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
        purpose: Purpose = Purpose.OTHER,
    ) -> None:
        """`held_names` are the identifiers in the expressions that held the pointer."""
        self._frames = frames
        self._scopes = scopes
        self._lines_run = lines_run
        self._held_names = held_names
        self._purpose = purpose
        self._visited: set[object] = set()
        self.found = Candidates()

    def read(
        self, depth: int, argument: Argument, spelled: _Spellings, is_alternative: bool
    ) -> bool:
        """Collects candidates from the frame at `depth`. Returns whether it has a readable call."""
        if not (scope := self._scope_at(depth)):
            return False
        source, line = scope.source, scope.frame.line or 0
        near = [
            c
            for c in argument.calls_in(source, scope.statements)
            if argument.tokens_in(source, c) is not None
        ]
        on_line = [call for call in near if source.covers(call, line)] or near
        calls = source.at_column(on_line, line, scope.frame.column)
        calls = [call for call in calls if argument.is_called_by(scope, call)]
        # If one of several calls cannot be read, the copy may be that one's.
        paths = [argument(scope, call) for call in calls]
        if not paths or not all(paths):
            return False
        for call, path in zip(calls, filter(None, paths), strict=True):
            callee = self._scopes.of(self._frames[depth - 1]) if spelled else None
            self.found.may_be_shifted |= bool(
                callee and len(call.arguments) != len(callee.parameters)
            )
            self.follow(depth, scope, call, path, spelled, is_alternative)
        if is_alternative:
            return True
        # A call on the same line counts as run, so the index of alternatives does not have it.
        for call in on_line:
            is_merged = call not in calls and source.are_alternatives(call, calls[0])
            if is_merged and (other := argument(scope, call)):
                self.follow(depth, scope, call, other, spelled, True)
        self._read_alternatives(depth, scope, argument, calls, spelled)
        return True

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
    ) -> bool:
        """Follows `path` to the variable that it stands for, and adds that as a candidate. Returns
        False if it is a function's result that no variable is seen to take."""
        step = _Step(
            depth, scope, call, path, (*spelled, (self._frames[depth], str(path))), is_alternative
        )
        if path.root == RESULT:
            return self._to_receiver(step._replace(spelled=spelled), False)
        # From here on the walk would only repeat itself.
        visit = (depth, path, path.has_offset, is_alternative)
        if visit in self._visited and len(spelled) > 1:
            return True
        self._visited.add(visit)
        if len(spelled) > _LONGEST_WALK or len(self._visited) > _MOST_STEPS:
            self.found.is_unfinished = True
            return True
        if path.root in scope.parameters and scope.source.is_moved(path.root, scope.body):
            step = step._replace(path=replace(path, has_offset=True))
        if other := self._other_name(scope, call, path):
            return self.follow(*step._replace(path=other))
        local = Local.of(scope, path)
        if local and local.is_returned and self._to_receiver(step, False):
            return True
        is_passed_in = scope.is_passed_in(path, call) or (
            self._purpose is Purpose.ALLOCATION
            and scope.source.fortran
            and path.root in scope.parameters
        )
        if is_passed_in and self._to_caller(step):
            return True
        if is_users(scope.frame):
            name = as_stand_in(
                scope.name(path), path, is_passed_in, is_member_of_loops(scope, path)
            )
            candidates = self.found.alternatives if is_alternative else self.found.written
            is_undeclared = scope.kind_of(path) is None
            candidates.append(Candidate(name, step.spelled, is_passed_in, is_undeclared, path))
        return True

    def _other_name(self, scope: Scope, call: Call, path: AccessPath) -> AccessPath | None:
        """A variable of the same function that is closer to the array's owner."""
        if self._purpose in (Purpose.UPLOAD, Purpose.DOWNLOAD) and is_users(scope.frame):
            is_whole_parameter = path.root in scope.parameters and not path.members
            is_upload = self._purpose is Purpose.UPLOAD
            array = None if is_whole_parameter else filled_through(scope, path, call, is_upload)
            if array:
                self.found.buffer = scope.name(path).text
                return replace(array, has_offset=True)
        if scope.source.fortran:
            target = associated_with(scope, path, call)
            return target and scope.joined(target, path)
        if not (local := Local.of(scope, path)):
            return None
        other = local.origin(call)
        if not other and self._purpose is Purpose.ALLOCATION and not local.is_returned:
            other = local.store()
        return other and scope.joined(other, path)

    def _scope_at(self, depth: int) -> Scope | None:
        self.found.frames_read = max(self.found.frames_read, depth + 1)
        return self._scopes.of(self._frames[depth]) if depth < len(self._frames) else None

    def _go_on(self, step: "_Step", depth: int, scope: Scope, outer: AccessPath | None) -> bool:
        """Follows the caller's variable `outer`, which the root of the step's path stands for."""
        if not (path := outer and scope.joined(outer, step.path)):
            return False
        return self.follow(depth, scope, scope.whole_call, path, step.spelled, step.is_alternative)

    def _to_receiver(self, step: "_Step", is_constructed: bool) -> bool:
        depth = step.depth + 1
        # `make_shared` and a container's methods construct for their caller.
        while is_constructed and depth < len(self._frames) and not is_users(self._frames[depth]):
            depth += 1
        if not (scope := self._scope_at(depth)):
            return False
        entered = self._frames[depth - 1]
        declared = self._scopes.declarations_of(entered)
        is_constructor = bool(declared and declared.is_constructor)
        outer = receiver_of(scope, entered, is_constructor)
        own_class = declared.own_class if declared and is_constructor else None
        if outer and depth > step.depth + 1 and own_class and own_class.is_container:
            outer = outer.then(ANY_ELEMENT)
        # The variable does not have the pointer yet, so its value says nothing.
        unset = step._replace(path=replace(step.path, has_offset=True))
        return self._go_on(unset, depth, scope, outer)

    def _to_caller(self, step: "_Step") -> bool:
        callee, path, depth = step.scope, step.path, step.depth + 1
        is_own, is_constructor = callee.is_own_object(path), callee.declarations.is_constructor
        if is_own and is_constructor:
            return self._to_receiver(step, True)
        if self.read(depth, PassedTo(callee, path), step.spelled, step.is_alternative):
            return True
        if not (scope := self._scope_at(depth)):
            return False
        tokens: list[Token] = []
        if callee.frame.own_name == "operator=" and (assignment := assignment_in(scope)):
            tokens = scope.source.tokens_of(assignment.target if is_own else assignment.value)
        elif is_constructor:
            arguments = constructor_arguments(scope, callee.frame.own_name)
            tokens = next(iter(arguments[callee.parameters.index(path.root) :]), [])
        return self._go_on(step, depth, scope, scope.variable_in(tokens))


class _Step(NamedTuple):
    """The arguments of `Reader.follow`. `spelled` includes the spelling of `path`."""

    depth: int
    scope: Scope
    call: Call
    path: AccessPath
    spelled: _Spellings
    is_alternative: bool


def purpose_of(side: str, direction: str) -> Purpose:
    host_sides = {("SOURCE", "HtoD"): Purpose.UPLOAD, ("TARGET", "DtoH"): Purpose.DOWNLOAD}
    return host_sides.get((side, direction), Purpose.OTHER)


def read_stack(
    frames: Sequence[Frame],
    side: str,
    direction: str,
    scopes: Scopes,
    lines_run: Lines,
    held_names: Collection[str] = (),
) -> Candidates:
    """`lines_run` has each file and line that a recorded stack passes through."""
    reader = Reader(frames, scopes, lines_run, held_names, purpose_of(side, direction))
    argument = SideOfCopy(side, direction)
    for depth, frame in enumerate(frames):
        # Do not look beyond the user's innermost frame: a copy call further out is not the one that
        # made this copy.
        if reader.read(depth, argument, (), False) or is_users(frame):
            break
    return reader.found
