"""OpenACC's directives and OpenMP's `target` directives in source text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from xfertrace.naming.source.tokens import Token, closing_bracket, split, tokenize

# As in `Directive.item_traits` of trace.proto.
UPLOADS, DOWNLOADS, IS_SCALAR, IS_IMPLICIT = 1, 2, 4, 8
BOTH_WAYS = UPLOADS | DOWNLOADS

_OPENACC_MOTIONS = {
    **dict.fromkeys(("copyin", "device"), UPLOADS),
    **dict.fromkeys(("copyout", "self", "host"), DOWNLOADS),
    "copy": BOTH_WAYS,
    **dict.fromkeys(("create", "present", "delete", "no_create", "deviceptr"), 0),
    **dict.fromkeys(("attach", "detach", "use_device", "device_resident", "link"), 0),
}
_MAP_TYPES = {
    "to": UPLOADS,
    "from": DOWNLOADS,
    "tofrom": BOTH_WAYS,
    **dict.fromkeys(("alloc", "storage", "release", "delete"), 0),
}
# What a `map` clause without a type does, by the word after `target`.
_DEFAULT_MOTIONS = {"enter": UPLOADS, "exit": DOWNLOADS}
# These map a word of a directive's name to its `Directive.Construct` in trace.proto. For OpenMP it
# is the word after `target`, and any other makes a compute construct.
_OPENMP_CONSTRUCTS = {
    **dict.fromkeys(("enter", "exit"), "ENTER_OR_EXIT"),
    "data": "DATA",
    "update": "UPDATE",
}
_OPENACC_CONSTRUCTS = {
    **_OPENMP_CONSTRUCTS,
    "declare": "ENTER_OR_EXIT",
    "host_data": "DATA",
    **dict.fromkeys(("parallel", "kernels", "serial"), "COMPUTE"),
}
_LOOPS = ("loop", "distribute", "do", "for", "simd")
_NESTED = (*_LOOPS, "teams", "parallel")

_C_START = re.compile(r"\s*#\s*pragma\s+(?P<sentinel>acc|omp)\b(?P<text>.*)")
_FORTRAN_START = re.compile(r"(?:\s*!|[c*])\$(?P<sentinel>acc|omp)(?P<mark>\S?)(?P<text>[^!]*)")
# In fixed form, columns 73 to 80 may number the line.
_SEQUENCE_NUMBER = re.compile(r"(?<=^.{72})[\w ]{7}\d\s*$")
# Fortran may leave out the blank after each of these words, which need no brackets.
_BARE_WORDS = (
    *(*_OPENACC_CONSTRUCTS, *_NESTED, "end", "target", "nowait", "gang", "worker", "vector"),
    *("seq", "independent", "auto", "async", "wait", "finalize", "if_present"),
)
_FORTRAN_WORD = re.compile("|".join((*_BARE_WORDS, ".+")))


@dataclass(frozen=True)
class Variable:
    tokens: list[Token]
    motion: int
    # OpenMP maps the variables of a reduction too, unless a `map` clause does.
    is_reduced: bool = False


@dataclass(frozen=True)
class Directive:
    # Those of its name, and then the names of its clauses.
    words: list[str]
    variables: list[Variable]
    first_line: int
    last_line: int

    @property
    def is_openmp(self) -> bool:
        return "target" in self.words[:2]

    @property
    def construct(self) -> str | None:
        first, second = (*self.words, "", "")[:2]
        if first == "target":
            return _OPENMP_CONSTRUCTS.get(second, "COMPUTE")
        return _OPENACC_CONSTRUCTS.get(first)

    @property
    def is_on_loop(self) -> bool:
        return any(word in _LOOPS for word in self.words)

    @property
    def is_combined(self) -> bool:
        """Whether it stands for several nested constructs, as `parallel loop` does."""
        return any(word in _NESTED for word in self.words[1:2])


@dataclass(frozen=True)
class _Text:
    sentinel: str
    text: str
    first_line: int
    last_line: int


def _c_directives(lines: list[str]) -> Iterator[_Text]:
    for first, line in enumerate(lines, 1):
        if match := _C_START.match(line):
            text, last = match["text"], first
            while text.rstrip().endswith("\\") and last < len(lines):
                text, last = f"{text.rstrip()[:-1]} {lines[last]}", last + 1
            yield _Text(match["sentinel"], text, first, last)


def _continued(before: str, mark: str, text: str) -> str | None:
    """Returns a directive's text with its next line, or None if that line does not continue it.
    `mark` is the character after the sentinel, which in fixed form is in column 6."""
    before = before.rstrip()
    if before.endswith("&"):
        # In free form, only a second ampersand lets a word go on from one line to the next.
        rest = (mark + text).lstrip()
        return before[:-1] + (rest[1:] if rest.startswith("&") else f" {rest}")
    return before + text.lstrip() if mark not in ("", "0") else None


def _fortran_directives(lines: list[str]) -> list[_Text]:
    found: list[_Text] = []
    for number, line in enumerate(lines, 1):
        if "$" not in line or not (
            match := _FORTRAN_START.match(_SEQUENCE_NUMBER.sub("", line.lower()))
        ):
            continue
        last = found[-1] if found and found[-1].sentinel == match["sentinel"] else None
        if last and (text := _continued(last.text, match["mark"], match["text"])) is not None:
            found[-1] = replace(last, text=text, last_line=number)
        else:
            found.append(_Text(match["sentinel"], match["text"], number, number))
    return found


def _without_blanks(tokens: list[Token]) -> list[Token]:
    """Joins the pieces of a name, as blanks mean nothing in Fortran's fixed form."""
    joined: list[Token] = []
    for token in tokens:
        if joined and joined[-1].is_name and (token.is_name or token.text[0].isdigit()):
            joined[-1] = joined[-1]._replace(text=joined[-1].text + token.text)
        else:
            joined.append(token)
    return joined


def _clauses(tokens: list[Token], fortran: bool) -> Iterator[tuple[str, list[Token]]]:
    """Yields each word outside brackets, with what its brackets hold."""
    index = 0
    while index < len(tokens):
        word, index, inside = tokens[index].text, index + 1, []
        if index < len(tokens) and tokens[index].text == "(":
            end = closing_bracket(tokens, index)
            inside, index = tokens[index + 1 : end], end + 1
        *before, word = _FORTRAN_WORD.findall(word) if fortran else [word]
        yield from ((each, []) for each in before)
        yield word, inside


def _openmp_motion(words: list[str], modifiers: list[Token]) -> int | None:
    clause = words[-1]
    if clause == "map":
        types = (_MAP_TYPES[token.text] for token in modifiers if token.text in _MAP_TYPES)
        return next(types, _DEFAULT_MOTIONS.get(words[1], BOTH_WAYS))
    return {"to": UPLOADS, "from": DOWNLOADS, "reduction": BOTH_WAYS}.get(clause)


def _parse(text: _Text, fortran: bool) -> Directive | None:
    is_openmp = text.sentinel == "omp"
    words: list[str] = []
    variables: list[Variable] = []
    for word, inside in _clauses(tokenize(text.text, fortran), fortran):
        words.append(word)
        if is_openmp and words[:1] != ["target"]:
            continue
        *modifiers, listed = split(inside, (":",))
        if is_openmp:
            motion = _openmp_motion(words, modifiers[0] if modifiers else [])
        else:
            motion = _OPENACC_MOTIONS.get(re.sub("^(present_or_|p(?=c))", "", word))
        if motion is not None and listed:
            parts = split(_without_blanks(listed) if fortran else listed, (",",))
            variables += [Variable(part, motion, word == "reduction") for part in parts]
    if not words or (is_openmp and words[0] != "target" and words[:2] != ["end", "target"]):
        return None
    return Directive(words, variables, text.first_line, text.last_line)


def directives_in(lines: list[str], fortran: bool) -> list[Directive]:
    found = _fortran_directives(lines) if fortran else _c_directives(lines)
    return [directive for text in found if (directive := _parse(text, fortran))]
