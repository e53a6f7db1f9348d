"""Combines the source text and the DWARF of one frame's function."""

import functools
from collections.abc import Hashable, Iterator, Mapping

from xfertrace.naming.alternatives import Alternatives
from xfertrace.naming.binary import Binaries
from xfertrace.naming.declarations import Declaration, Declarations
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import AccessPath, variable_in
from xfertrace.naming.source.tokens import Token
from xfertrace.naming.source_files import SourceFiles
from xfertrace.native import Declared
from xfertrace.text import printable


class _VisibleVariables(Mapping[str, Declaration]):
    """The variable that each identifier means at a frame's line."""

    def __init__(self, frame: Frame, declared: Declarations) -> None:
        self._frame, self._declared = frame, declared

    def __getitem__(self, name: str) -> Declaration:
        file, line = self._frame.file, self._frame.line or 0
        for d in self._declared.variables_named(name):
            # After optimisation, a block's address range can cover code that comes before the
            # block. So a local counts only if it is declared by the frame's line.
            if d.kind is not Declared.LOCAL or d.file != file or d.line <= line:
                return d
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, dict.fromkeys(d.name for d in self._declared))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Scope:
    """One frame's function: its text, and what its identifiers mean."""

    def __init__(self, frame: Frame, source: Source, declared: Declarations) -> None:
        self.frame = frame
        self.source = source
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
        return self.declared[variable].is_number if variable in self.declared else None

    def variable_in(self, tokens: list[Token], is_array: bool = False) -> AccessPath | None:
        def is_number(name: str) -> bool | None:
            known = self.is_number(name)
            return False if known is None and is_array else known

        path = variable_in(tokens, is_number, self.source.fortran)
        if path and self.kind_of(path) is Declared.MEMBER:
            return AccessPath("this", f"->{path}", path.is_address)
        return path

    def kind_of(self, path: AccessPath) -> Declared | None:
        return self.declared[path.root].kind if path.root in self.declared else None

    def is_own_object(self, path: AccessPath) -> bool:
        return path.root == "this" and not self.source.fortran

    def is_passed_in(self, path: AccessPath, call: Call) -> bool:
        if self.is_own_object(path):
            return True
        before = self.source.before(call, self.body)
        is_parameter = self.kind_of(path) is Declared.PARAMETER
        return is_parameter and not self.source.is_assigned(path.root, before)

    def name(self, path: AccessPath) -> Name:
        text = printable(str(path).removeprefix("this->"))
        if self.kind_of(path) is Declared.GLOBAL:
            return Name(text, "source", "", printable(self.declared[path.root].file))
        line = self.declared[path.root].line if self.kind_of(path) is Declared.LOCAL else 0
        return Name(
            text, "source", self.frame.function or "", printable(self.frame.file or ""), line
        )


class Scopes:
    def __init__(self, binaries: Binaries, files: SourceFiles) -> None:
        self._binaries = binaries
        self._files = files
        self._scopes: dict[object, Scope] = {}
        # A cache for by_source.py, kept here so that all frames of one function share its index.
        self.alternatives: dict[Hashable, Alternatives[Call]] = {}

    def of(self, frame: Frame) -> Scope | None:
        """Returns the frame's scope, or None if its source or its DWARF is missing. Raises
        StaleSourceError if the source has changed since the build."""
        if not (frame.module and frame.file and frame.line):
            return None
        key = (frame.module, frame.address, frame.level)
        if key not in self._scopes:
            binary = self._binaries.get(frame.module)
            if not binary or not self._files.read(frame, self._binaries):
                return None
            declared = binary.declarations(frame.address - 1, frame.level)
            self._scopes[key] = Scope(frame, self._files.source(frame.file), declared)
        return self._scopes[key]
