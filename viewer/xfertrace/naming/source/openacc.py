"""OpenACC directives in source text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.naming.source.tokens import Token, closing_bracket, split, tokenize

# As in `Directive.item_traits` of trace.proto.
UPLOADS, DOWNLOADS, IS_SCALAR = 1, 2, 4

_MOTIONS = {
    **dict.fromkeys(("copyin", "device"), UPLOADS),
    **dict.fromkeys(("copyout", "self", "host"), DOWNLOADS),
    "copy": UPLOADS | DOWNLOADS,
    **dict.fromkeys(("create", "present", "delete", "no_create", "deviceptr"), 0),
    **dict.fromkeys(("attach", "detach", "use_device", "device_resident", "link"), 0),
}
# Maps a directive's first word to its `Directive.Construct` in trace.proto.
_CONSTRUCTS = {
    **dict.fromkeys(("enter", "exit", "declare"), "ENTER_OR_EXIT"),
    **dict.fromkeys(("data", "host_data"), "DATA"),
    **dict.fromkeys(("parallel", "kernels", "serial"), "COMPUTE"),
    "update": "UPDATE",
}
_C_START = re.compile(r"\s*#\s*pragma\s+acc\b(.*)")
_FORTRAN_START = re.compile(r"(?:\s*!|[c*])\$acc(\S?)([^!]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Variable:
    tokens: list[Token]
    motion: int


@dataclass(frozen=True)
class Directive:
    words: list[str]
    variables: list[Variable]
    first_line: int
    last_line: int

    @property
    def construct(self) -> str | None:
        return _CONSTRUCTS.get(self.words[0])


def _c_directives(lines: list[str]) -> Iterator[tuple[str, int, int]]:
    for first, line in enumerate(lines, 1):
        if match := _C_START.match(line):
            text, last = match[1], first
            while text.rstrip().endswith("\\") and last < len(lines):
                text, last = f"{text.rstrip()[:-1]} {lines[last]}", last + 1
            yield text, first, last


def _fortran_directives(lines: list[str]) -> list[tuple[str, int, int]]:
    found: list[tuple[str, int, int]] = []
    for number, line in enumerate(lines, 1):
        if not (match := _FORTRAN_START.match(line)):
            continue
        # In fixed form, a mark right after the sentinel continues the line before.
        if found and (match[1] not in ("", "0") or found[-1][0].rstrip().endswith("&")):
            text, first, _ = found.pop()
            found.append((text.rstrip().removesuffix("&") + " " + match[2], first, number))
        else:
            found.append((match[2], number, number))
    return [(text.replace("&", " "), first, last) for text, first, last in found]


def _parse(tokens: list[Token], first: int, last: int) -> Directive:
    words, variables, index = [], [], 0
    while index < len(tokens):
        word, index = tokens[index].text, index + 1
        words.append(word)
        if index < len(tokens) and tokens[index].text == "(":
            end = closing_bracket(tokens, index)
            motion = _MOTIONS.get(re.sub("^(present_or_|p(?=c))", "", word))
            listed = split(tokens[index + 1 : end], (":",))[-1]
            if motion is not None:
                variables += [Variable(part, motion) for part in split(listed, (",",))]
            index = end + 1
    return Directive(words, variables, first, last)


def directives_in(lines: list[str], fortran: bool) -> list[Directive]:
    found = _fortran_directives(lines) if fortran else _c_directives(lines)
    return [
        _parse(tokens, first, last)
        for text, first, last in found
        if (tokens := tokenize(text, fortran))
    ]
