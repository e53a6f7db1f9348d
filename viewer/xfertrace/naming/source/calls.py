"""The calls in a source file, and how they stand to each other."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.naming.source.tokens import (
    CLOSING,
    OPENING,
    Token,
    closer,
    directives,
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
    def __init__(self, file: str, content: bytes) -> None:
        self.fortran = is_fortran(file)
        self.tokens = tokenize(content, self.fortran)
        self._conditionals, self._macros = directives(content)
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

    def calls_in(self, span: range) -> Iterator[Call]:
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
                if any(token.line < n < self.tokens[end].line for n in self._conditionals):
                    continue
                arguments = split(self.tokens[opening + 1 : end], (",",))
                yield Call(token.text, arguments, self._receiver(index), index, end)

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
