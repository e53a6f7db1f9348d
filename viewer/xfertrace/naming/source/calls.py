"""The calls in a source file, and how they stand to each other."""

import bisect
from collections.abc import Container, Iterator
from dataclasses import dataclass

from xfertrace.naming.source.openacc import Directive, directives_in
from xfertrace.naming.source.tokens import (
    CLOSING,
    OPENING,
    Token,
    closer,
    conditional_lines,
    decoded,
    is_fortran,
    split,
    template_end,
    tokenize,
)

_NOT_CALLS = {"if", "for", "while", "switch", "return", "sizeof", "catch", "elseif"}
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


class Source:
    def __init__(self, file: str, content: bytes, macros: Container[str]) -> None:
        """A call of one of `macros` is not read, as the macro may move its arguments."""
        self.fortran = is_fortran(file)
        self.tokens = tokenize(content, self.fortran)
        lines = decoded(content).split("\n")
        self.directives = directives_in(lines, self.fortran)
        self._conditionals, self._macros = conditional_lines(lines), macros
        self._calls: dict[range, list[Call]] = {}
        self._lines = [token.line for token in self.tokens]

    def _text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ";"

    def statements_at(self, line: int) -> range:
        """The tokens of the statements that touch a line."""
        start = bisect.bisect_left(self._lines, line)
        end = bisect.bisect_right(self._lines, line)
        if start == end:
            return range(0)
        while self._text(start - 1) not in _STATEMENT_ENDS:
            start -= 1
        while self._text(end - 1) not in _STATEMENT_ENDS:
            end += 1
        return range(start, min(end, len(self.tokens)))

    def directive_at(self, line: int) -> Directive | None:
        return next((d for d in self.directives if d.first_line <= line <= d.last_line), None)

    def as_call(self, directive: Directive) -> Call:
        """A directive has no tokens. This stands just before those that follow it."""
        start = bisect.bisect_right(self._lines, directive.last_line)
        return Call("", [], [], start, start - 1)

    def region_of(self, directive: Directive) -> range:
        """The tokens of the code that a compute construct covers."""
        start = self.as_call(directive).start
        if self.fortran and "loop" not in directive.words:
            ends = (d for d in self.directives if d.words[:2] == ["end", directive.words[0]])
            end = next((d for d in ends if d.first_line > directive.last_line), directive)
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
                end = closer(self.tokens, index)
                # Braces also initialise a constructor's members.
                if self._text(end + 1) not in (",", "{"):
                    return range(start, end)
        return range(start, len(self.tokens))

    def calls_in(self, span: range) -> list[Call]:
        if span not in self._calls:
            self._calls[span] = list(self._find_calls(span))
        return self._calls[span]

    def _find_calls(self, span: range) -> Iterator[Call]:
        for index in span:
            token = self.tokens[index]
            if not token.is_name or token.text in _NOT_CALLS or token.text in self._macros:
                continue
            opening = index + 1
            if self._text(opening) == "<":
                opening = template_end(self.tokens, opening) or opening
            # As in LOOK_UP(cuMemcpy)(...) and (*pointer)(...).
            opening += self._text(opening) == ")"
            if self._text(opening) == "(":
                end = closer(self.tokens, opening)
                # Which arm the compiler saw is not known.
                if self.has_conditional(token.line, self.tokens[end].line):
                    continue
                arguments = split(self.tokens[opening + 1 : end], (",",))
                yield Call(token.text, arguments, self._receiver(index), index, end)

    def has_conditional(self, after_line: int, before_line: int) -> bool:
        return any(after_line < line < before_line for line in self._conditionals)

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
                start -= 1
        return self.tokens[max(start, 0) : name]

    def is_assigned(self, variable: str, span: range) -> bool:
        """Whether it may be given another value, and not only moved along."""
        for index in span:
            if self._text(index) != variable or self._text(index - 1) in (".", "->", "%", "*"):
                continue
            before, after = self._text(index - 1), self._text(index + 1)
            is_moved = self._text(index + 2) == variable and self._text(index + 3) in ("+", "-")
            is_lent = before == "&" and self._text(index - 2) in ("(", ",") and after in (")", ",")
            if (after in ("=", "=>") and not is_moved) or is_lent:
                return True
            if "swap" in (self._text(index - 2), self._text(index - 4)):
                return True
        return False

    def before(self, call: Call, function: range) -> range:
        """The tokens that can run before a call: with a loop ahead of it, those after it too."""
        ahead = range(function.start, call.start)
        return function if any(self._text(i) in ("for", "while", "do") for i in ahead) else ahead

    def are_alternatives(self, one: Call, other: Call) -> bool:
        """Whether they may be on two arms of a branch. Only such calls can be merged into one."""
        first, last = sorted((one, other), key=lambda call: call.start)
        depth = lowest = 0
        is_at_exit = True
        for index in range(first.end + 1, last.start):
            text = self._text(index)
            if depth == lowest:
                if text in (":", "case", "return", "break", "continue", "goto"):
                    return True
                if text in ("else", "elseif") and (is_at_exit or self.fortran):
                    return True
                is_at_exit = text in (")", "}", ";") and (is_at_exit or text == "}")
            opens, closes = self._nesting(index)
            depth += opens - closes
            lowest = min(lowest, depth)
        return False

    def _nesting(self, index: int) -> tuple[bool, bool]:
        text = self._text(index)
        if not self.fortran:
            return text in OPENING, text in CLOSING
        ends_if = text == "endif" or (text == "end" and self._text(index + 1) == "if")
        return text in OPENING or text == "then", text in CLOSING or ends_if
