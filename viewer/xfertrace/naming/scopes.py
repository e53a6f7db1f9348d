"""What the source and the DWARF say of one frame."""

import itertools
import os
from collections.abc import Sequence
from pathlib import PurePosixPath

from xfertrace.naming.binary import Binaries, Declaration
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import Path, variable_in
from xfertrace.naming.source.tokens import Token, decoded, includes_in, macros_in
from xfertrace.naming.source_files import SourceFiles
from xfertrace.native import Declared
from xfertrace.text import printable

_HEADER_PLACES = (".", "include", "..", "../include")
_MOST_HEADERS = 500


class Scope:
    """One frame's function: its text, and what its identifiers mean."""

    def __init__(self, frame: Frame, source: Source, declared: Sequence[Declaration]) -> None:
        self.frame = frame
        self.source = source
        # The range of an optimised block can cover code that comes before it.
        seen = [
            d
            for d in declared[1:]
            if d.kind is not Declared.LOCAL or d.file != frame.file or d.line <= (frame.line or 0)
        ]
        self.declared = {declaration.name: declaration for declaration in reversed(seen)}
        self.parameters = [d.name for d in declared if d.kind is Declared.PARAMETER]
        self.directive = source.directive_at(frame.line or 0)
        self.statements = source.statements_at(frame.line or 0)
        if self.directive:
            is_compute = self.directive.construct == "COMPUTE"
            self.statements = source.region_of(self.directive) if is_compute else range(0)
        is_here = declared and declared[0].file == frame.file
        self.body = source.function_from(declared[0].line) if is_here else self.statements

    def mentions(self, variable: str) -> bool:
        listed = self.directive.variables if self.directive else []
        tokens = [self.source.tokens[index] for index in self.statements]
        tokens += [token for entry in listed for token in entry.tokens[:1]]
        return any(token.text == variable for token in tokens)

    def surely_uses(self, variable: str) -> bool:
        """In its statements, with no arm of the preprocessor's among them."""
        tokens = self.source.tokens[self.statements.start : self.statements.stop]
        is_used = any(token.text == variable for token in tokens)
        return is_used and not self.source.has_conditional(self.frame.line or 0, tokens[-1].line)

    def is_number(self, variable: str) -> bool | None:
        return self.declared[variable].is_number if variable in self.declared else None

    def variable_in(self, tokens: list[Token], is_array: bool = False) -> Path | None:
        def is_number(name: str) -> bool | None:
            known = self.is_number(name)
            return False if known is None and is_array else known

        path = variable_in(tokens, is_number, self.source.fortran)
        if path and self.kind_of(path) is Declared.MEMBER:
            return Path("this", f"->{path}", path.is_address)
        return path

    def kind_of(self, path: Path) -> Declared | None:
        return self.declared[path.root].kind if path.root in self.declared else None

    def is_own_object(self, path: Path) -> bool:
        return path.root == "this" and not self.source.fortran

    def is_passed_in(self, path: Path, call: Call) -> bool:
        if self.is_own_object(path):
            return True
        before = self.source.before(call, self.body)
        is_parameter = self.kind_of(path) is Declared.PARAMETER
        return is_parameter and not self.source.is_assigned(path.root, before)

    def name(self, path: Path) -> Name:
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
        self._sources: dict[str, Source] = {}
        self._scopes: dict[object, Scope] = {}

    def of(self, frame: Frame) -> Scope | None:
        """None without its source or its DWARF. Raises StaleSourceError."""
        if not (frame.module and frame.file and frame.line):
            return None
        key = (frame.module, frame.address, frame.level)
        if key not in self._scopes:
            binary = self._binaries.get(frame.module)
            content = binary and self._files.read(frame)
            if not binary or not content:
                return None
            if frame.file not in self._sources:
                self._sources[frame.file] = Source(frame.file, content, self._macros_of(frame.file))
            declared = binary.declarations(frame.address - 1, frame.level)
            self._scopes[key] = Scope(frame, self._sources[frame.file], declared)
        return self._scopes[key]

    def _macros_of(self, source: str) -> set[str]:
        """With those of the headers that can be found without the compiler's search path."""
        macros: set[str] = set()
        files = [source]
        for file in files:
            text = decoded(self._files.read_as_it_is(file) or b"")
            macros |= macros_in(text)
            for header, place in itertools.product(includes_in(text), _HEADER_PLACES):
                path = os.path.normpath(PurePosixPath(file).parent / place / header)
                if (
                    path not in files
                    and len(files) < _MOST_HEADERS
                    and self._files.read_as_it_is(path)
                ):
                    files.append(path)
        return macros
