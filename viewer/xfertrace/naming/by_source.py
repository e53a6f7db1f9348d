"""Names from the text of a call, followed outward through the parameters of helpers."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from xfertrace.naming.binary import Binaries, Declaration
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import Path, variable_in
from xfertrace.naming.source.signatures import position_of
from xfertrace.naming.source.tokens import Token
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.stacks import Frame
from xfertrace.native import Declared
from xfertrace.text import printable


class Scope:
    """One frame's function: its text, and what its identifiers mean."""

    def __init__(self, frame: Frame, source: Source, declared: Sequence[Declaration]) -> None:
        self.frame = frame
        self.source = source
        self.declared = {declaration.name: declaration for declaration in reversed(declared[1:])}
        self.parameters = [d.name for d in declared if d.kind is Declared.PARAMETER]
        self.statements = source.statements_at(frame.line or 0)
        is_here = declared and declared[0].file == frame.file
        self.body = source.function_from(declared[0].line) if is_here else self.statements

    def mentions(self, variable: str) -> bool:
        return any(self.source.tokens[index].text == variable for index in self.statements)

    def variable_in(self, tokens: list[Token]) -> Path | None:
        def is_number(name: str) -> bool | None:
            return self.declared[name].is_number if name in self.declared else None

        path = variable_in(tokens, is_number, self.source.fortran)
        if path and self.kind_of(path) is Declared.MEMBER:
            return Path("this", f"->{path}", path.is_address)
        return path

    def kind_of(self, path: Path) -> Declared | None:
        return self.declared[path.root].kind if path.root in self.declared else None

    def is_passed_in(self, path: Path, call: Call) -> bool:
        if path.root == "this":
            return True
        before = self.source.before(call, self.body)
        is_parameter = self.kind_of(path) is Declared.PARAMETER
        return is_parameter and not self.source.is_assigned(path.root, before)

    def name(self, path: Path) -> Name:
        text = printable(str(path).removeprefix("this->"))
        if self.kind_of(path) is Declared.GLOBAL:
            return Name(text, "source", "", printable(self.declared[path.root].file))
        return Name(text, "source", self.frame.function or "", printable(self.frame.file or ""))


class Scopes:
    def __init__(self, binaries: Binaries, files: SourceFiles) -> None:
        self._binaries = binaries
        self._files = files
        self._sources: dict[str, Source] = {}
        self._scopes: dict[object, Scope] = {}

    def of(self, frame: Frame) -> Scope | None:
        """None without its source or its DWARF. Raises StaleSourceError."""
        if not (frame.module and frame.file and frame.line):
            return None
        key = (frame.module, frame.address, frame.level)
        if key not in self._scopes:
            binary = self._binaries.get(frame.module)
            content = binary and self._files.read(frame.file, frame.module.modified)
            if not binary or not content:
                return None
            if frame.file not in self._sources:
                self._sources[frame.file] = Source(frame.file, content)
            declared = binary.declarations(frame.address - 1, frame.level)
            self._scopes[key] = Scope(frame, self._sources[frame.file], declared)
        return self._scopes[key]


@dataclass(frozen=True)
class Reading:
    """One way to read the stack. `expressions` has the pointer as each frame spells it."""

    name: Name
    expressions: tuple[str, ...]
    # It ends at a parameter whose argument could not be read.
    is_partial: bool


@dataclass
class Readings:
    """`written` come from the calls on the stack's own lines. `rivals` come from calls on other
    arms of a branch, which the compiler may have merged with those."""

    written: list[Reading] = field(default_factory=list)
    rivals: list[Reading] = field(default_factory=list)


_Lines = Container[tuple[str | None, int | None]]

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
        if path.root != "this":
            # A Fortran procedure that is bound to a type gets its object first.
            shift = bool(scope.source.fortran and call.receiver)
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


class _Reader:
    def __init__(self, frames: Sequence[Frame], scopes: Scopes, lines_run: _Lines) -> None:
        self._frames = frames
        self._scopes = scopes
        self._lines_run = lines_run
        self.found = Readings()

    def read(
        self, depth: int, argument: _Argument, spelled: tuple[str, ...], is_rival: bool
    ) -> bool:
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
            self._follow(depth, scope, call, path, spelled, is_rival)
        for call in source.calls_in(scope.body) if written and not is_rival else ():
            if any(call == own for own, _ in written) or not (rival := argument(scope, call)):
                continue
            lines = range(source.tokens[call.start].line, source.tokens[call.end].line + 1)
            if source.are_alternatives(call, written[0][0]) and not any(
                (scope.frame.file, number) in self._lines_run for number in lines
            ):
                self._follow(depth, scope, call, rival, spelled, True)
        return bool(written)

    def _follow(
        self,
        depth: int,
        scope: Scope,
        call: Call,
        path: Path,
        spelled: tuple[str, ...],
        is_rival: bool,
    ) -> None:
        spelled = (*spelled, str(path))
        is_passed_in = scope.is_passed_in(path, call)
        if is_passed_in and self.read(depth + 1, _passed_to(scope, path), spelled, is_rival):
            return
        if is_users(scope.frame):
            readings = self.found.rivals if is_rival else self.found.written
            readings.append(Reading(scope.name(path), spelled, is_passed_in))


def read_stack(frames: Sequence[Frame], side: str, scopes: Scopes, lines_run: _Lines) -> Readings:
    """`lines_run` has each file and line that a recorded stack passes through."""

    def argument(scope: Scope, call: Call) -> Path | None:
        return _argument_at(scope, call, position_of(call.name, side))

    reader = _Reader(frames, scopes, lines_run)
    for depth, frame in enumerate(frames):
        # The user's frame is the last chance: beyond it, a copy call is some other one.
        if reader.read(depth, argument, (), False) or is_users(frame):
            break
    return reader.found
