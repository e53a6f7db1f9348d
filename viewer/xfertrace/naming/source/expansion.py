"""Expands macros, so that the calls in them can be read.

This is not a preprocessor. The build's flags are unknown, so only a macro with one definition is
expanded. Constants are left as they are, since `field[DENSITY]` says more than `field[0]`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xfertrace.naming.source.tokens import CLOSING, OPENING, Token, closing_bracket, tokenize

_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)]*)\))?((?:\\\n|.)*)", re.M)
_DEEPEST_NESTING = 16
# A few lines of macros can expand to billions of tokens.
_MOST_TOKENS = 5000


class Macro(NamedTuple):
    # None for another name of a function, as in `#define gpuMemcpy cudaMemcpy`.
    parameters: tuple[str, ...] | None
    body: str
    file: str
    line: int


def definitions_in(file: str, text: str) -> Iterator[tuple[str, Macro]]:
    line, counted = 1, 0
    for found in _DEFINITION.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        name, listed, body = found.groups()
        if listed is not None:
            yield name, Macro(tuple(re.findall(r"\w*\.\.\.|\w+", listed)), body, file, line)
        elif body.strip().isidentifier():
            yield name, Macro(None, body, file, line)


class _TooLongError(Exception):
    pass


def _arguments(texts: Sequence[str]) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for text in texts:
        depth += (text in OPENING) - (text in CLOSING)
        if text == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(text)
    return arguments


def _substituted(macro: Macro, inside: Sequence[str]) -> list[str] | None:
    """The macro's body with its arguments, or None if they do not fit."""
    # The body must not start a line, where a `#` would be taken for a directive.
    body = [token.text for token in tokenize("; " + macro.body, False)[1:]]
    if macro.parameters is None:
        return [*body, "(", *inside, ")"]
    names, given = list(macro.parameters), _arguments(inside) if inside else []
    if names and names[-1].endswith("..."):
        names[-1] = names[-1][:-3] or "__VA_ARGS__"
        rest = [text for argument in given[len(names) - 1 :] for text in (",", *argument)]
        given = [*given[: len(names) - 1], rest[1:]]
    if len(given) != len(names):
        return None
    values = dict(zip(names, given, strict=True))
    texts: list[str] = []
    for index, text in enumerate(body):
        if text == "#":
            continue
        own, marks = values.get(text, [text]), body[max(index - 2, 0) : index]
        if marks == ["#", "#"] and texts[-1:] == [","]:
            texts[-1:] = [",", *own] if own else []
        elif marks == ["#", "#"] and texts and own:
            texts[-1:] = [texts[-1] + own[0], *own[1:]]
        elif marks[-1:] == ["#"] and own:
            texts.append('"' + "".join(own).replace('"', "'") + '"')
        else:
            texts += own
    return texts


class Expander:
    def __init__(
        self, file: str, find: Callable[[str], Macro | None], is_plain: Callable[[int, int], bool]
    ) -> None:
        """`is_plain` tells whether there is no `#if` between two lines."""
        self._file, self._find, self._is_plain = file, find, is_plain
        self._made = 0
        # The macros that were expanded, and their files.
        self.names: set[str] = set()
        self.files: set[str] = set()
        # For each later line of a macro's use, the first one, where compilers place all of its
        # code.
        self.first_lines: dict[int, int] = {}

    def expand(self, tokens: list[Token], hidden: tuple[str, ...] = ()) -> list[Token]:
        expanded: list[Token] = []
        done = 0
        for index in [at for at, token in enumerate(tokens[1:]) if token.text == "("]:
            name = tokens[index]
            if index < done or name.text in hidden or not (macro := self._find(name.text)):
                continue
            end = closing_bracket(tokens, index + 1)
            if (own := self._use(macro, tokens[index : end + 1], hidden)) is not None:
                expanded += tokens[done:index] + own
                done = end + 1
        return expanded + tokens[done:]

    def _use(self, macro: Macro, used: list[Token], hidden: tuple[str, ...]) -> list[Token] | None:
        name, last = used[0], used[-1]
        is_defined = macro.file != self._file or macro.line < name.line
        if (
            not is_defined
            or len(hidden) > _DEEPEST_NESTING
            or not self._is_plain(name.line, last.line)
        ):
            return None
        if (texts := _substituted(macro, [token.text for token in used[2:-1]])) is None:
            return None
        self._made = len(texts) + (self._made if hidden else 0)
        try:
            if self._made > _MOST_TOKENS:
                raise _TooLongError
            placed = [Token(text, name.line, name.column) for text in texts]
            own = self.expand(placed, (*hidden, name.text))
        except _TooLongError:
            if hidden:
                raise
            return None
        self.names.add(name.text)
        self.files.add(macro.file)
        self.first_lines |= dict.fromkeys(range(name.line + 1, last.line + 1), name.line)
        return own
