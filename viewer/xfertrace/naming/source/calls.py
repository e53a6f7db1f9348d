"""Finds the calls in a source file, and the statements, functions and branches around them."""

import bisect
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.naming.source.bindings import Binding, Bindings
from xfertrace.naming.source.branches import next_arms
from xfertrace.naming.source.directives import Directive, directives_in
from xfertrace.naming.source.expansion import Expander, Macro
from xfertrace.naming.source.fixed_form import as_free_form
from xfertrace.naming.source.tokens import (
    CLOSING,
    OPENING,
    Token,
    closing_bracket,
    conditional_lines,
    decoded,
    is_fortran,
    renumbers_lines,
    split,
    template_end,
    tokenize,
)

_NOT_CALLS = {"if", "for", "while", "switch", "return", "sizeof", "catch", "elseif"}
_OTHER_VENDORS = re.compile(r"\b(hip|musa)[A-Z]")
NULLS = ("0", "NULL", "nullptr")
_STATEMENT_ENDS = {";", "{", "}"}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[list[Token]]
    # What a method is called on, with its "." or "->".
    receiver: list[Token]
    # Indices of its name and of its closing bracket.
    start: int
    end: int


def _has_any(numbers: Sequence[int], span: range) -> bool:
    """`numbers` are sorted."""
    first = bisect.bisect_left(numbers, span.start)
    return first < len(numbers) and numbers[first] < span.stop


class Source:
    """One tokenized source file.

    It is queried for every call site, and a function can have thousands. Whatever takes a pass over
    a function is therefore cached, or the total cost would be quadratic.
    """

    def __init__(self, file: str, content: bytes, macros: Mapping[str, list[Macro]]) -> None:
        """A call of one of `macros` that cannot be expanded is not read, as the macro may move its
        arguments."""
        self.fortran = is_fortran(file)
        text = decoded(content)
        self.renumbers_lines = renumbers_lines(text)
        lines = text.split("\n")
        self.directives = directives_in(lines, self.fortran)
        self._conditionals, self._macros = conditional_lines(lines), macros
        expander = Expander(file, self._macro, lambda *span: not self.has_conditional(*span))
        self.tokens = tokenize(as_free_form(file, text), self.fortran)
        self.tokens = self.tokens if self.fortran else expander.expand(self.tokens)
        self.macro_files, self._first_lines = expander.files, expander.first_lines
        self._expanded = expander.names
        self._calls: dict[range, list[Call]] = {}
        self._calls_by_callee: dict[range, dict[str, list[Call]]] = {}
        self._functions: dict[int, range] = {}
        self._assignments: dict[str, list[int]] = {}
        self._lines = [token.line for token in self.tokens]
        self._directive_ends = [directive.last_line for directive in self.directives]

    def _macro(self, name: str) -> Macro | None:
        found = self._macros[name] if name in self._macros else []  # noqa: SIM401
        # A portable program defines its macros once for each vendor.
        found = [macro for macro in found if not _OTHER_VENDORS.search(macro.body)]
        return found[0] if len({macro[:2] for macro in found}) == 1 else None

    def _is_unread_macro(self, name: str) -> bool:
        if name not in self._macros or name in self._expanded:
            return False
        return any(macro.parameters is not None for macro in self._macros[name])

    @functools.cached_property
    def _bindings(self) -> Bindings:
        return Bindings(self.tokens)

    def bindings_in(self, span: range) -> list[Binding]:
        return [] if self.fortran else self._bindings.touching(span)

    def tokens_of(self, span: range) -> list[Token]:
        return self.tokens[span.start : span.stop]

    def places_of(self, text: str, span: range) -> list[int]:
        """The indices of the tokens in `span` that have this text."""
        indices = self._indices.get(text, [])
        return indices[
            bisect.bisect_left(indices, span.start) : bisect.bisect_left(indices, span.stop)
        ]

    def has_name(self, name: str, line: int) -> bool:
        """Whether the statements on a line have the name, or a macro that could have made it."""
        span = self.statements_at(line)
        if self.places_of(name, span):
            return True
        # Fortran's variables need no declaration, and then have the line of their procedure.
        if self.fortran:
            return bool(self.places_of(name, self.function_from(line)))
        return any(call.name.isupper() for call in self.calls_in(span)) or any(
            token.text in self._macros for token in self.tokens_of(span)
        )

    def at_column(self, calls: Sequence[Call], line: int, column: int) -> Sequence[Call]:
        """Narrows down the calls of a statement by the DWARF's column. None is left if that is the
        column of a macro that stands beside them."""
        if own := [c for c in calls if self.has_column(range(c.start, c.end + 1), line, column)]:
            return own
        first, end = bisect.bisect_left(self._lines, line), bisect.bisect_right(self._lines, line)
        for index in range(first, end):
            if self.tokens[index].column == column and self._text(index + 1) == "(":
                inside = range(index, closing_bracket(self.tokens, index + 1))
                is_macro = self.tokens[index].text.isupper() or self._text(index) in self._macros
                return [call for call in calls if not is_macro or call.start in inside]
        return calls

    def has_column(self, span: range, line: int, column: int) -> bool:
        first, last = self.tokens[span.start], self.tokens[span.stop - 1]
        return (first.line, first.column) <= (line, column) <= (last.line, last.column)

    @functools.cached_property
    def _indices(self) -> dict[str, list[int]]:
        """Where each token's text occurs."""
        indices: dict[str, list[int]] = {}
        for index, token in enumerate(self.tokens):
            indices.setdefault(token.text, []).append(index)
        return indices

    @functools.cached_property
    def _next_arms(self) -> list[int]:
        return next_arms([token.text for token in self.tokens], self.fortran)

    def _text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ";"

    def statements_at(self, line: int) -> range:
        """The tokens of the statements that touch a line."""
        start = bisect.bisect_left(self._lines, line)
        end = bisect.bisect_right(self._lines, line)
        if line in self._first_lines:
            start = bisect.bisect_left(self._lines, self._first_lines[line])
        if start == end:
            return range(0)
        while self._text(start - 1) not in _STATEMENT_ENDS:
            start -= 1
        while self._text(end - 1) not in _STATEMENT_ENDS:
            end += 1
        return range(start, min(end, len(self.tokens)))

    def directive_at(self, line: int) -> Directive | None:
        directive = next(self._directives_from(line), None)
        return directive if directive and directive.first_line <= line else None

    def _directives_from(self, line: int) -> Iterator[Directive]:
        """Yields the directives that end on `line` or later."""
        first = bisect.bisect_left(self._directive_ends, line)
        return (self.directives[index] for index in range(first, len(self.directives)))

    def directives_in(self, span: range) -> list[Directive]:
        """Returns the directives that come just before one of the tokens in `span`."""
        first, end = (
            bisect.bisect_left(self.directives, index, key=lambda d: self.as_call(d).start)
            for index in (span.start, span.stop)
        )
        return self.directives[first:end]

    def as_call(self, directive: Directive) -> Call:
        """Returns an empty call that marks where a directive stands among the tokens. The tokenizer
        skips directives, so they have no tokens of their own."""
        start = bisect.bisect_right(self._lines, directive.last_line)
        return Call("", [], [], start, start - 1)

    def region_of(self, directive: Directive) -> range:
        """The tokens of the code that a compute construct covers."""
        start = self.as_call(directive).start
        if self.fortran and not directive.is_on_loop:
            later = self._directives_from(directive.last_line + 1)
            end = next((d for d in later if d.words[:2] == ["end", directive.words[0]]), directive)
            return range(start, self.as_call(end).start)
        depth = 0
        for index in range(start, len(self.tokens)):
            text, before = self._text(index), self._text(index - 1)
            if self.fortran:
                closes = text == "enddo" or (before, text) == ("end", "do")
                depth += (text == "do" and not closes) - closes
            else:
                closes = text in ("}", ";")
                depth += (text in OPENING) - (text in CLOSING)
            if closes and depth <= 0:
                return range(start, index)
        return range(0)

    def function_from(self, line: int) -> range:
        """The tokens of the function that is declared on a line."""
        if line not in self._functions:
            self._functions[line] = self._find_function(line)
        return self._functions[line]

    def _find_function(self, line: int) -> range:
        start = bisect.bisect_left(self._lines, line)
        for index in range(start, len(self.tokens)):
            text, after = self._text(index), self._text(index + 1)
            if (
                self.fortran
                and text == "end"
                and after in ("subroutine", "function", "program", ";")
            ):
                return range(start, index)
            if not self.fortran and text == "{":
                end = closing_bracket(self.tokens, index)
                # Skip the braces of a constructor's member initialisers, as in `: size{n} {`.
                if self._text(end + 1) not in (",", "{"):
                    return range(start, end)
        return range(start, len(self.tokens))

    def calls_in(self, span: range) -> list[Call]:
        if span not in self._calls:
            self._calls[span] = list(self._find_calls(span))
        return self._calls[span]

    def calls_to(self, function: str, span: range) -> list[Call]:
        """Returns the calls of `function` in `span`, including its use as a constructor."""
        if span not in self._calls_by_callee:
            by_callee = self._calls_by_callee[span] = {}
            for call in self.calls_in(span):
                for callee in {call.name, self.type_before(call)}:
                    by_callee.setdefault(callee, []).append(call)
        return self._calls_by_callee[span].get(function, [])

    def type_before(self, call: Call) -> str:
        """Returns the token before a call's name. In a declaration such as `Buffer
        name(arguments)`, that is the class whose constructor is called."""
        return self._text(call.start - 1)

    def is_definition(self, call: Call) -> bool:
        """Whether it is really the head of a function, which the function's body follows."""
        return self._text(call.end + 1) in ("{", "const", "noexcept", "override")

    def _find_calls(self, span: range) -> Iterator[Call]:
        for index in span:
            token = self.tokens[index]
            if not token.is_name or token.text in _NOT_CALLS:
                continue
            opening = index + 1
            if self._text(opening) == "<":
                opening = template_end(self.tokens, opening) or opening
            # The name may be in brackets, as in LOOK_UP(cuMemcpy)(...) and (*pointer)(...).
            opening += self._text(opening) == ")"
            if self._text(opening) == "(":
                end = closing_bracket(self.tokens, opening)
                # With an `#if` among the arguments, we cannot know which the compiler saw.
                if self.has_conditional(token.line, self.tokens[end].line):
                    continue
                if self._is_unread_macro(token.text):
                    continue
                arguments = split(self.tokens[opening + 1 : end], (",",))
                yield Call(token.text, arguments, self._receiver(index), index, end)

    def has_conditional(self, after_line: int, before_line: int) -> bool:
        return _has_any(self._conditionals, range(after_line + 1, before_line))

    def covers(self, call: Call, line: int) -> bool:
        return self.tokens[call.start].line <= line <= self.tokens[call.end].line

    def _receiver(self, name: int) -> list[Token]:
        start = name
        while self._text(start - 1) in (".", "->", "%"):
            start -= 2
            while self._text(start) in CLOSING and start > 0:
                depth = 1
                while depth and start > 0:
                    start -= 1
                    depth += (self._text(start) in CLOSING) - (self._text(start) in OPENING)
                # A bracket that follows no name only groups, as in `(*field).upload()`.
                before = self.tokens[start - 1] if start > 0 else Token(";", 0)
                is_named = before.is_name and before.text not in ("return", "else", "do")
                if not is_named and before.text != "]":
                    break
                start -= 1
        return self.tokens[max(start, 0) : name]

    def is_assigned(self, variable: str, span: range) -> bool:
        """Returns whether `variable` may be pointed at another array within `span`. Adding an
        offset, as in `p = p + n`, does not count."""
        return self.count_assignments(variable, span) > 0

    def count_assignments(self, variable: str, span: range) -> int:
        if variable not in self._assignments:
            uses = self._indices.get(variable, [])
            self._assignments[variable] = [index for index in uses if self._assigns(index)]
        found = self._assignments[variable]
        return bisect.bisect_left(found, span.stop) - bisect.bisect_left(found, span.start)

    def is_rebound(self, variable: str, span: range) -> bool:
        """Returns whether a variable or member is swapped anywhere, or given another variable's
        value within `span`."""
        for index in self.places_of("swap", range(len(self.tokens))):
            if self.places_of(variable, range(index, closing_bracket(self.tokens, index + 1))):
                return True
        values = (at + 2 for at in self.places_of(variable, span) if self._text(at + 1) == "=")
        return any(self._text(at + 1) == ";" and self._text(at) not in NULLS for at in values)

    def is_moved(self, variable: str, span: range) -> bool:
        """Returns whether an offset may be added to `variable` within `span`."""
        return any(
            self._text(index + 1) in ("+=", "-=", "++", "--")
            or self._text(index - 1) in ("++", "--")
            or (self._text(index + 1), self._text(index + 2)) == ("=", variable)
            for index in self.places_of(variable, span)
        )

    def _assigns(self, index: int) -> bool:
        before, variable, after = (self._text(index + step) for step in (-1, 0, 1))
        # The last is how a parameter that refers to an array is declared, as in `float (&a)[n]`.
        if before in (".", "->", "%", "*") or (before, after, self._text(index + 2)) == (
            "&",
            ")",
            "[",
        ):
            return False
        # What is written through a cast, as in `*(cl_mem*)out = made`, is not the variable.
        if (self._text(index - 2), before) == ("*", ")"):
            return False
        is_moved = self._text(index + 2) == variable and self._text(index + 3) in ("+", "-")
        is_lent = before == "&" and self._text(index - 2) in ("(", ",") and after in (")", ",")
        is_swapped = "swap" in (self._text(index - 2), self._text(index - 4))
        return (after in ("=", "=>") and not is_moved) or is_lent or is_swapped

    def before(self, call: Call, function: range) -> range:
        """Returns the tokens that may run before `call`. If a loop starts before it, later tokens
        may too, so the result is the whole function."""
        ahead = range(function.start, call.start)
        loops = (self._indices.get(word, []) for word in ("for", "while", "do"))
        return function if any(_has_any(starts, ahead) for starts in loops) else ahead

    def next_arm(self, call: Call) -> int:
        """The index of the token beyond which a later call may be on another arm of a branch."""
        return self._next_arms[call.end + 1]

    def are_alternatives(self, one: Call, other: Call) -> bool:
        """Returns whether two calls may be on different arms of a branch, which is what allows a
        compiler to merge them."""
        return self.next_arm(one) < other.start or self.next_arm(other) < one.start
