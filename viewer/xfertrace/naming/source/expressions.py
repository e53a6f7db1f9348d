"""From an argument to the variable that it points into."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from xfertrace.naming.source.tokens import Token, closer, split, template_end

# These give their first argument, or their object's memory.
_SAME_POINTER = {
    *("static_cast", "reinterpret_cast", "const_cast", "bit_cast", "raw_pointer_cast"),
    *("addressof", "data", "begin", "move", "forward", "c_loc", "loc", "c_devloc"),
}
_ACCESSORS = {"data", "get", "begin", "cbegin", "c_str", "front", "back", "at", "ptr", "data_ptr"}
_NOT_VARIABLES = {"NULL", "nullptr", "new", "sizeof", "c_null_ptr"}

# Whether a variable is a number; None if it is not known.
IsNumber = Callable[[str], bool | None]


@dataclass(frozen=True)
class Path:
    """`root`, then members such as ".rho". `is_address` is set for `&root...`."""

    root: str
    members: str = ""
    is_address: bool = False

    def __str__(self) -> str:
        return self.root + self.members

    def then(self, members: str) -> "Path":
        """The path to members of what this one names or points to."""
        if self.is_address and members.startswith("->"):
            members = "." + members[2:]
        return replace(
            self, members=self.members + members, is_address=self.is_address and not members
        )


def _postfix(path: Path, tokens: list[Token], fortran: bool) -> Path | None:
    index = 0
    while index < len(tokens):
        text = tokens[index].text
        after = tokens[index + 1] if index + 1 < len(tokens) else None
        # opencl.hpp's objects give their handle through an empty call.
        if text == "[" or (text == "(" and (fortran or (after and after.text == ")"))):
            index = closer(tokens, index) + 1
        elif text in (".", "->", "%") and after and after.is_name:
            index = template_end(tokens, index + 2) or index + 2
            is_called = not fortran and index < len(tokens) and tokens[index].text == "("
            if is_called and after.text in _ACCESSORS:
                index = closer(tokens, index) + 1
            elif is_called:
                return None
            else:
                path = path.then(text + after.text)
        else:
            return None
    return path


def _is_cast(tokens: list[Token], end: int) -> bool:
    after = tokens[end + 1] if end + 1 < len(tokens) else None
    return bool(after and (after.is_name or after.text in ("(", "&", "*", "::")))


def _named(tokens: list[Token], is_number: IsNumber, fortran: bool) -> Path | None:
    end = 1
    while end + 1 < len(tokens) and tokens[end].text == "::":
        end += 2
    name = tokens[end - 1].text
    opening = template_end(tokens, end) or end
    is_called = opening < len(tokens) and tokens[opening].text == "("
    if is_called and name in _SAME_POINTER and is_number(name) is None:
        close = closer(tokens, opening)
        inner = variable_in(split(tokens[opening + 1 : close], (",",))[0], is_number, fortran)
        return inner and _postfix(inner, tokens[close + 1 :], fortran)
    if name in _NOT_VARIABLES or (is_called and is_number(name) is None):
        return None
    return _postfix(Path("".join(token.text for token in tokens[:end])), tokens[end:], fortran)


def _term(tokens: list[Token], is_number: IsNumber, fortran: bool) -> Path | None:
    if not tokens:
        return None
    first = tokens[0]
    if first.text in ("&", "*", "::"):
        inner = _term(tokens[1:], is_number, fortran)
        return inner and replace(inner, is_address=first.text == "&")
    if first.text == "(":
        end = closer(tokens, 0)
        if _is_cast(tokens, end) and not fortran:
            is_product = tokens[end + 1].text == "*" and tokens[end - 1].text != "*"
            return None if is_product else _term(tokens[end + 1 :], is_number, fortran)
        inner = variable_in(tokens[1:end], is_number, fortran)
        return inner and _postfix(inner, tokens[end + 1 :], fortran)
    return _named(tokens, is_number, fortran) if first.is_name else None


def variable_in(tokens: list[Token], is_number: IsNumber, fortran: bool = False) -> Path | None:
    """Without casts, offsets and subscripts. None unless one variable is certain."""
    terms = [_term(term, is_number, fortran) for term in split(tokens, ("+", "-"))]
    paths = [path for path in terms if path]
    if len(terms) == 1 or not paths:
        return terms[0]
    # In a sum, the pointer is what is not a number. A CUdeviceptr is one, but comes first.
    pointers = [path for path in paths if is_number(path.root) is False]
    plain = [path for path in pointers if not path.members]
    if len(plain) == 1 or len(pointers) == 1:
        chosen = (plain or pointers)[0]
        # A member's type is not known, so it may be the offset.
        return chosen if not chosen.members or chosen == terms[0] else None
    return terms[0] if not plain else None
