"""Names from the text of a call, followed outward through the parameters of helpers."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import Path
from xfertrace.naming.source.signatures import position_of

_Spelled = tuple[tuple[Frame, str], ...]


@dataclass(frozen=True)
class Reading:
    """One way to read the stack. `expressions` has the pointer as each frame spells it, innermost
    first."""

    name: Name
    expressions: _Spelled
    # It ends at a parameter whose argument could not be read.
    is_partial: bool
    # Its variable is not in the DWARF of its function, as one from a Fortran module may not be.
    is_undeclared: bool = False


@dataclass
class Readings:
    """`written` come from the calls on the stack's own lines. `rivals` come from calls on other
    arms of a branch, which the compiler may have merged with those."""

    written: list[Reading] = field(default_factory=list)
    rivals: list[Reading] = field(default_factory=list)
    # A helper was given fewer arguments than it takes: by defaults, or through an unseen macro.
    may_be_shifted: bool = False


Lines = Container[tuple[str | None, int | None]]

# The argument of a call that holds the pointer, if the call is to the right function.
_Argument = Callable[[Scope, Call], Path | None]


def _argument_at(scope: Scope, call: Call, position: int | None, keyword: str = "") -> Path | None:
    by_keyword = [a for a in call.arguments if scope.source.fortran and a[1:] and a[1].text == "="]
    for argument in by_keyword:
        if argument[0].text == keyword:
            return scope.variable_in(argument[2:])
    if position is None or position >= len(call.arguments) - len(by_keyword):
        return None
    return scope.variable_in(call.arguments[position])


def _passed_to(callee: Scope, path: Path) -> _Argument:
    function = (callee.frame.function or "").rpartition("::")[2]

    def argument(scope: Scope, call: Call) -> Path | None:
        is_lambda = function == "operator()" and call.name in scope.declared
        # `Buffer name(arguments)` calls a constructor.
        is_constructed = call.start > 0 and scope.source.tokens[call.start - 1].text == function
        if call.name != function and not is_lambda and not is_constructed:
            return None
        if not callee.is_own_object(path):
            # A Fortran procedure that is bound to a type gets its object first, unless `nopass`.
            is_bound = bool(scope.source.fortran and call.receiver)
            shift = is_bound and len(call.arguments) < len(callee.parameters)
            position = callee.parameters.index(path.root) - shift
            if position >= 0:
                outer = _argument_at(scope, call, position, path.root)
                return outer and outer.then(path.members)
        if is_constructed:
            return Path(call.name, is_address=True).then(path.members)
        if not call.receiver:
            return None if is_lambda else path
        outer = scope.variable_in(call.receiver[:-1])
        members = path.members.removeprefix("->").removeprefix("%")
        return outer and outer.then(call.receiver[-1].text + members if members else "")

    return argument


class Reader:
    def __init__(self, frames: Sequence[Frame], scopes: Scopes, lines_run: Lines) -> None:
        self._frames = frames
        self._scopes = scopes
        self._lines_run = lines_run
        self.found = Readings()

    def read(self, depth: int, argument: _Argument, spelled: _Spelled, is_rival: bool) -> bool:
        """Returns whether the frame at `depth` has a call that could be read."""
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
            self.follow(depth, scope, call, path, spelled, is_rival)
        for call in source.calls_in(scope.body) if written and not is_rival else ():
            if any(call == own for own, _ in written) or not (rival := argument(scope, call)):
                continue
            lines = range(source.tokens[call.start].line, source.tokens[call.end].line + 1)
            if source.are_alternatives(call, written[0][0]) and not any(
                (scope.frame.file, number) in self._lines_run for number in lines
            ):
                self.follow(depth, scope, call, rival, spelled, True)
        return bool(written)

    def follow(
        self,
        depth: int,
        scope: Scope,
        call: Call,
        path: Path,
        spelled: _Spelled,
        is_rival: bool,
    ) -> None:
        spelled = (*spelled, (scope.frame, str(path)))
        is_passed_in = scope.is_passed_in(path, call)
        if is_passed_in and self.read(depth + 1, _passed_to(scope, path), spelled, is_rival):
            return
        if is_users(scope.frame):
            readings = self.found.rivals if is_rival else self.found.written
            is_undeclared = scope.kind_of(path) is None
            readings.append(Reading(scope.name(path), spelled, is_passed_in, is_undeclared))


def read_stack(frames: Sequence[Frame], side: str, scopes: Scopes, lines_run: Lines) -> Readings:
    """`lines_run` has each file and line that a recorded stack passes through."""

    def argument(scope: Scope, call: Call) -> Path | None:
        return _argument_at(scope, call, position_of(call.name, side))

    reader = Reader(frames, scopes, lines_run)
    for depth, frame in enumerate(frames):
        # The user's frame is the last chance: beyond it, a copy call is some other one.
        if reader.read(depth, argument, (), False) or is_users(frame):
            break
    return reader.found
