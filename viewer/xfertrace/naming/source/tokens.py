"""Source text as tokens."""

import io
import re
from typing import NamedTuple


class Token(NamedTuple):
    text: str
    line: int
    # From 1. All that a macro expands to has the line and the column of its name.
    column: int = 0

    @property
    def is_name(self) -> bool:
        return self.text[0].isalpha() or self.text[0] == "_"


_C = re.compile(
    r"""(?P<skip>^[ \t]*\#(?:\\\n|.)* | //(?:\\\n|.)* | /\*[\s\S]*?(?:\*/|\Z) | [ \t]+ | \\?\n)
    | R"(?P<mark>\w*)\([\s\S]*?\)(?P=mark)" | "(?:\\[\s\S]|[^"\\\n])*" | '(?:\\.|[^'\\\n])+'
    | \d[\w.']* | \w+ | -> | :: | [-+*/<>=!|&^]= | \+\+ | -- | && | \S""",
    re.VERBOSE | re.MULTILINE,
)
# A line's end is a token, as it ends a statement.
_FORTRAN = re.compile(
    r"""(?P<skip>^\#.* | &[ \t]*(?:!.*)?\n(?:[ \t]*(?:!.*)?\n)*[ \t]*&? | !.* | [ \t]+)
    | "[^"\n]*" | '[^'\n]*' | \d[\w.]* | \w+ | => | [<>=/]= | \n | \S""",
    re.VERBOSE | re.MULTILINE,
)


def is_fortran(file: str) -> bool:
    return bool(re.search(r"\.(f|for|ftn|fpp|f\d\d|cuf)$", file, re.IGNORECASE))


def decoded(content: bytes) -> str:
    """Returns the text without a byte order mark, and with each line ending made a newline.

    Compilers read UTF-8, but let other bytes pass in comments and strings. Those become surrogates,
    which are never taken for letters, and which `printable` shows as escapes.
    """
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape").read()


def conditional_lines(lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines, 1) if re.match(r"\s*#\s*(if|el)", line)]


def renumbers_lines(text: str) -> bool:
    return bool(re.search(r"^[ \t]*#[ \t]*(line\b|\d)", text, re.MULTILINE))


def includes_in(text: str) -> list[str]:
    return re.findall(r'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', text, re.MULTILINE)


def tokenize(text: str, fortran: bool) -> list[Token]:
    """Returns the tokens, without comments and preprocessor lines. Fortran is put in lower case,
    because that is how its names appear in DWARF."""
    tokens, line, line_start = [], 1, 0
    for match in (_FORTRAN if fortran else _C).finditer(text.lower() if fortran else text):
        if match["skip"] is None:
            column = match.start() - line_start + 1
            tokens.append(Token(";" if match[0] == "\n" else match[0], line, column))
        if "\n" in match[0]:
            line += match[0].count("\n")
            line_start = match.start() + match[0].rindex("\n") + 1
    return tokens


OPENING = {"(": ")", "[": "]", "{": "}"}
CLOSING = set(OPENING.values())


def closing_bracket(tokens: list[Token], opening: int) -> int:
    """The index of the bracket that closes the one at `opening`, or of the last token."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index].text in OPENING) - (tokens[index].text in CLOSING)
        if depth == 0:
            return index
    return len(tokens) - 1


def template_end(tokens: list[Token], start: int) -> int | None:
    """If template arguments begin at `start` and a call's bracket follows them, returns the index
    of that bracket. Otherwise returns None, as the `<` may be a comparison."""
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index]
        depth += (token.text == "<") - (token.text == ">")
        if depth == 0:
            is_called = index + 1 < len(tokens) and tokens[index + 1].text == "("
            return index + 1 if index > start and is_called else None
        if not (token.text[0].isalnum() or token.is_name or token.text in "<>,*&::"):
            break
    return None


def split(tokens: list[Token], separators: tuple[str, ...]) -> list[list[Token]]:
    """Splits the tokens at each separator that is outside all brackets."""
    parts: list[list[Token]] = [[]]
    index = 0
    while index < len(tokens):
        end = closing_bracket(tokens, index) + 1 if tokens[index].text in OPENING else index + 1
        if tokens[index].text == "<":
            end = template_end(tokens, index) or end
        if tokens[index].text in separators:
            parts.append([])
        else:
            parts[-1] += tokens[index:end]
        index = end
    return parts
