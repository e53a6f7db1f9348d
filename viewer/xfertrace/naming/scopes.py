"""Combines the source text and the DWARF of one frame's function."""

import functools
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from xfertrace.naming.alternatives import Alternatives
from xfertrace.naming.binary import Binaries
from xfertrace.naming.declarations import Declaration, Declarations
from xfertrace.naming.frame import Frame
from xfertrace.naming.insides import Insides
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import AccessPath, variable_in
from xfertrace.naming.source.tokens import Token, is_fortran
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.types import Type
from xfertrace.native import Declared, TypeKind
from xfertrace.text import printable

# As in interpose/origin/pointer_search.cpp.
_MOST_SEARCHED_FRAMES = 32


class _VisibleVariables(Mapping[str, Declaration]):
    """The variable that each identifier means at a frame's line."""

    def __init__(self, frame: Frame, declared: Declarations) -> None:
        self._frame, self._declared = frame, declared
        self._found: dict[str, Declaration | None] = {}

    def __getitem__(self, name: str) -> Declaration:
        if name not in self._found:
            self._found[name] = self._find(name)
        if found := self._found[name]:
            return found
        raise KeyError(name)

    def _find(self, name: str) -> Declaration | None:
        file, line = self._frame.file, self._frame.line or 0
        found = list(self._declared.variables_named(name))
        # Several Fortran modules can have a variable of one name, and any of them may be in use.
        if len({d.file for d in found if d.kind is Declared.GLOBAL}) > 1 and is_fortran(file or ""):
            found = [d for d in found if d.kind is not Declared.GLOBAL or d.file == file]
        for d in found:
            # After optimisation, a block's address range can cover code that comes before the
            # block. So a local counts only if it is declared by the frame's line.
            if d.kind is not Declared.LOCAL or d.file != file or d.line <= line:
                return d
        return None

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, dict.fromkeys(d.name for d in self._declared))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Scope:
    """One frame's function: its text, and what its identifiers mean."""

    def __init__(
        self,
        frame: Frame,
        source: Source,
        declared: Declarations,
        insides: Insides,
        doubt: str | None,
    ) -> None:
        """`doubt` says why the text may not be what was compiled, if it may not."""
        self.frame = frame
        self.source = source
        self.insides = insides
        self.doubt = doubt
        self.declarations = declared
        self.declared = _VisibleVariables(frame, declared)
        self.parameters = declared.parameters
        self.directive = source.directive_at(frame.line or 0)
        self.statements = source.statements_at(frame.line or 0)
        if self.directive:
            is_compute = self.directive.construct == "COMPUTE"
            self.statements = source.region_of(self.directive) if is_compute else range(0)
        function = declared.function
        self.body = self.statements
        if function and function.file == frame.file:
            self.body = source.function_from(function.line)

    @property
    def whole_call(self) -> Call:
        """Marks the frame's statements, where no one call in them is meant."""
        return Call("", [], [], self.statements.start, self.statements.stop - 1)

    @functools.cached_property
    def _used(self) -> set[str]:
        return {self.source.tokens[index].text for index in self.statements}

    @functools.cached_property
    def _listed(self) -> set[str]:
        listed = self.directive.variables if self.directive else []
        return {token.text for entry in listed for token in entry.tokens[:1]}

    def mentions(self, variable: str) -> bool:
        return variable in self._used or variable in self._listed

    def surely_uses(self, variable: str) -> bool:
        """Returns whether the frame's statements use the variable. It is false if they contain an
        `#if`, because the compiler may not have seen the use."""
        return variable in self._used and not self.source.has_conditional(
            self.frame.line or 0, self.source.tokens[self.statements[-1]].line
        )

    def is_number(self, variable: str) -> bool | None:
        """None if it is no variable, as an enumerator or a constant is not."""
        found = self.declared.get(variable)
        return found.is_number if found and not (found.is_constant and found.is_number) else None

    def is_static(self, variable: str) -> bool:
        return variable in self.declared and self.declared[variable].is_static

    def type_of(self, variable: str) -> Type | None:
        return self.declared[variable].type if variable in self.declared else None

    def typed_variable_in(
        self, tokens: list[Token], is_array: bool = False
    ) -> tuple[AccessPath, Type | None] | None:
        """The variable in an expression, without a wrapper's insides, and the type that it has with
        them."""

        def is_number(name: str) -> bool | None:
            known = self.is_number(name)
            return False if known is None and is_array else known

        is_called = [token.text for token in tokens[1:3]] == ["(", ")"]
        if is_called and self.declarations.own_class and tokens[0].text not in self.declared:
            tokens = [Token("this", 0), Token("->", 0), *tokens]
        if not (path := variable_in(tokens, is_number, self.source.fortran)):
            return None
        if self.kind_of(path) is Declared.MEMBER:
            path = replace(path, root="this", members=f"->{path.root}{path.members}")
        # A cast can give a variable members that its type does not have.
        found = self._typed(path) or (path, None)
        return None if "()" in found[0].members else found

    def variable_in(self, tokens: list[Token], is_array: bool = False) -> AccessPath | None:
        found = self.typed_variable_in(tokens, is_array)
        return found and found[0]

    def joined(self, outer: AccessPath, inner: AccessPath) -> AccessPath | None:
        """The path that a callee's `inner` is here, where its root is `outer`. None if the types
        rule that out."""
        if not inner.members:
            return outer.continued_by(inner)
        # The callee goes on from all that was passed.
        outer = replace(outer, members=outer.members + outer.insides, insides="")
        kind = (self._typed(outer) or (outer, None))[1]
        if kind and kind.size and not self.source.fortran:
            is_pointer = kind.referred.kind is TypeKind.POINTER or kind.referred.is_smart_pointer
            members = re.sub(r"^(\.|->)", "->" if is_pointer else ".", inner.members)
            outer, inner = replace(outer, is_address=False), replace(inner, members=members)
        path = outer.continued_by(inner)
        # A class may cast `this` to a derived one.
        return (self._typed(path) or (path if str(outer) == "this" else None,))[0]

    def _typed(self, path: AccessPath) -> tuple[AccessPath, Type | None] | None:
        kind = self.type_of(path.root)
        return self.insides.follow(kind, path) if kind else (path, None)

    def kind_of(self, path: AccessPath) -> Declared | None:
        return self.declared[path.root].kind if path.root in self.declared else None

    def is_own_object(self, path: AccessPath) -> bool:
        return path.root == "this" and not self.source.fortran

    def is_passed_in(self, path: AccessPath, call: Call) -> bool:
        if self.is_own_object(path):
            return True
        if self.kind_of(path) is not Declared.PARAMETER:
            return False
        if self.declared[path.root].type.kind is TypeKind.REFERENCE:
            return True
        return not self.source.is_assigned(path.root, self.source.before(call, self.body))

    def name(self, path: AccessPath) -> Name:
        function, file, line = self.frame.function or "", self.frame.file or "", 0
        if self.kind_of(path) is Declared.GLOBAL:
            function, file = "", self.declared[path.root].file
        elif self.kind_of(path) is Declared.LOCAL:
            line = self.declared[path.root].line
        return name_of(path, Name("", "source", function, printable(file), line))


def as_stand_in(name: Name, path: AccessPath, is_parameter: bool, is_loops: bool) -> Name:
    """Ranks a name whose variable stands for one object after another. A parameter's member still
    says which array of that object is meant."""
    if is_loops or (is_parameter and not path.has_named_member):
        return replace(name, is_last_resort=True)
    return replace(name, is_partial=is_parameter)


def name_of(path: AccessPath, origin: Name) -> Name:
    """`origin` has all but what the path says."""
    # Where only a wrapper's own code is known, its insides are all there is to show.
    shown = replace(path, members=path.insides) if str(path) == "this" else path
    text = str(shown).removeprefix("this->")
    if is_fortran(origin.file):
        text = re.sub(r"\.|->", "%", text)
    first_inside = "".join(AccessPath("", path.insides).names[1:2])
    part = path.indices if path.is_any_element else first_inside
    return replace(
        origin, text=printable(text), is_collection=path.is_any_element, part=printable(part)
    )


class Scopes:
    def __init__(self, binaries: Binaries, files: SourceFiles, insides: Insides) -> None:
        self._binaries = binaries
        self._files = files
        self.insides = insides
        self._scopes: dict[object, Scope] = {}
        # A cache for by_source.py, kept here so that all frames of one function share its index.
        self.alternatives: dict[Hashable, Alternatives[Call]] = {}

    def declarations_of(self, frame: Frame) -> Declarations | None:
        binary = frame.module and self._binaries.get(frame.module)
        return binary.declarations(frame.address - 1, frame.level) if binary else None

    def lack_of_variables(self, frames: Sequence[Frame]) -> str | None:
        """A warning, if the user's innermost frame was built with lines alone."""
        frame = next(filter(is_users, frames), None)
        binary = frame and frame.file and frame.module and self._binaries.get(frame.module)
        if not frame or not frame.module or not binary or binary.has_types(frame.address - 1):
            return None
        return (
            f"{frame.module.name} has line numbers but no variables, so a name may be only that "
            "of a helper's parameter. Build with -g in place of -g1, and keep any .dwo files."
        )

    def is_folded(self, frame: Frame) -> bool:
        binary = frame.module and self._binaries.get(frame.module)
        return bool(binary and binary.is_folded(frame.address - 1))

    def is_in_sight(self, frame: Frame, variable: str) -> bool:
        """Whether the recorder's search covered the place where a variable was."""
        binary = frame.module and self._binaries.get(frame.module)
        if not binary or frame.index is None or frame.index >= _MOST_SEARCHED_FRAMES:
            return False
        # A struct that is passed by value lies in its caller's frame.
        declared = (scope := self.of(frame)) and scope.declared.get(variable)
        if declared and (declared.kind, declared.type.kind) == (
            Declared.PARAMETER,
            TypeKind.RECORD,
        ):
            return False
        return binary.is_in_sight(frame.address - 1, frame.level, variable)

    def of(self, frame: Frame) -> Scope | None:
        """Returns the frame's scope, or None if its source or its DWARF is missing or may be
        another function's. Raises StaleSourceError if the source has changed since the build."""
        if not (frame.module and frame.file and frame.line):
            return None
        key = (frame.module, frame.address, frame.level)
        if key not in self._scopes:
            declared = self.declarations_of(frame)
            if (
                declared is None
                or self.is_folded(frame)
                or not self._files.read(frame, self._binaries)
            ):
                return None
            source, doubt = (
                self._files.source(frame.file),
                self._files.doubt_about(frame, self._binaries),
            )
            self._scopes[key] = Scope(frame, source, declared, self.insides, doubt)
        return self._scopes[key]
