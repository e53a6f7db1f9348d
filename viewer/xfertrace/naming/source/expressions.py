"""Reduces an argument such as `(char*)&grid.rho[i] + n` to the variable that it points into."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from xfertrace.naming.source.tokens import Token, closing_bracket, split, template_end

# These return a pointer to the same memory as their first argument.
_SAME_POINTER = {
    *("static_cast", "reinterpret_cast", "const_cast", "bit_cast", "raw_pointer_cast"),
    *("addressof", "data", "begin", "move", "forward", "c_loc", "loc", "c_devloc"),
}
_ACCESSORS = {"data", "get", "begin", "cbegin", "c_str", "front", "back", "data_ptr"}
_NOT_VARIABLES = {"NULL", "nullptr", "new", "sizeof", "c_null_ptr"}
# The limit is in tokens. It bounds the recursion, which can go three calls deeper for each token.
_LONGEST_ARGUMENT = 200

# Whether a variable is a number; None if it is not known.
IsNumber = Callable[[str], bool | None]


@dataclass(frozen=True)
class AccessPath:
    """A variable and a chain of its members: `grid.rho` has the root "grid" and the members ".rho".
    `is_address` is true if the expression takes its address with `&`."""

    root: str
    members: str = ""
    is_address: bool = False
    # True if it was subscripted or dereferenced, so that its type is no longer that of `root`.
    is_element: bool = False

    def __str__(self) -> str:
        return self.root + self.members

    def then(self, members: str) -> "AccessPath":
        """Appends `members`. If this path is `&grid`, appending "->rho" gives `grid.rho`."""
        if self.is_address and members.startswith("->"):
            members = "." + members[2:]
        return replace(
            self, members=self.members + members, is_address=self.is_address and not members
        )


def _is_accessor(method: str, rest: list[Token]) -> bool:
    """Whether a call gives its object's own memory, and does not choose among several arrays."""
    end = closing_bracket(rest, 0)
    if method in ("at", "ptr"):
        return not any(token.text.startswith('"') for token in rest[:end])
    is_last = end == len(rest) - 1
    return method in _ACCESSORS and end == 1 and (is_last or method not in ("front", "back"))


def _postfix(path: AccessPath, tokens: list[Token], fortran: bool) -> AccessPath | None:
    index = 0
    while index < len(tokens):
        text = tokens[index].text
        after = tokens[index + 1] if index + 1 < len(tokens) else None
        # opencl.hpp's objects give their handle through an empty call.
        if text == "[" or (text == "(" and (fortran or (after and after.text == ")"))):
            index, path = closing_bracket(tokens, index) + 1, replace(path, is_element=True)
        elif text in (".", "->", "%") and after and after.is_name:
            index = template_end(tokens, index + 2) or index + 2
            is_called = not fortran and index < len(tokens) and tokens[index].text == "("
            if is_called:
                if not _is_accessor(after.text, tokens[index:]):
                    return None
                index, path = closing_bracket(tokens, index) + 1, replace(path, is_element=True)
            else:
                path = path.then(text + after.text)
        else:
            return None
    return path


def _is_cast(tokens: list[Token], end: int) -> bool:
    after = tokens[end + 1] if end + 1 < len(tokens) else None
    return bool(after and (after.is_name or after.text in ("(", "&", "*", "::")))


def _named(tokens: list[Token], is_number: IsNumber, fortran: bool) -> AccessPath | None:
    end = 1
    while end + 1 < len(tokens) and tokens[end].text == "::":
        end += 2
    name = tokens[end - 1].text
    opening = template_end(tokens, end) or end
    is_called = opening < len(tokens) and tokens[opening].text == "("
    if is_called and name in _SAME_POINTER and is_number(name) is None:
        close = closing_bracket(tokens, opening)
        inner = variable_in(split(tokens[opening + 1 : close], (",",))[0], is_number, fortran)
        return inner and _postfix(inner, tokens[close + 1 :], fortran)
    if name in _NOT_VARIABLES or (is_called and is_number(name) is None):
        return None
    return _postfix(
        AccessPath("".join(token.text for token in tokens[:end])), tokens[end:], fortran
    )


def _term(tokens: list[Token], is_number: IsNumber, fortran: bool) -> AccessPath | None:
    if not tokens:
        return None
    first = tokens[0]
    if first.text in ("&", "*", "::"):
        inner = _term(tokens[1:], is_number, fortran)
        is_address, is_element = first.text == "&", first.text == "*"
        return inner and replace(inner, is_address=is_address, is_element=is_element)
    if first.text == "(":
        end = closing_bracket(tokens, 0)
        if _is_cast(tokens, end) and not fortran:
            is_product = tokens[end + 1].text == "*" and tokens[end - 1].text != "*"
            return None if is_product else _term(tokens[end + 1 :], is_number, fortran)
        inner = variable_in(tokens[1:end], is_number, fortran)
        return inner and _postfix(inner, tokens[end + 1 :], fortran)
    return _named(tokens, is_number, fortran) if first.is_name else None


def variable_in(
    tokens: list[Token], is_number: IsNumber, fortran: bool = False
) -> AccessPath | None:
    """Returns the variable in an expression, without casts, offsets and subscripts. Returns None
    unless exactly one variable can be meant."""
    if len(tokens) > _LONGEST_ARGUMENT:
        return None
    first, *rest = (_term(term, is_number, fortran) for term in split(tokens, ("+", "-")))
    # In Fortran, a sum of arrays is a temporary array and not an offset into one. A sum is an
    # offset only if it starts with an integer, which then holds an address.
    if fortran and rest:
        return first if first and is_number(first.root) else None
    # By custom the pointer comes first in a sum. A CUdeviceptr is an integer, so its position is
    # the only way to recognise it. A later term is chosen only if it is surely a pointer, and the
    # type of a member or an element is not known here.
    later = [path for path in rest if path and is_number(path.root) is False]
    sure = [path for path in later if not path.members and not path.is_element]
    if sure:
        is_first_too = first and is_number(first.root) is False and not first.members
        return None if is_first_too or sure[1:] else sure[0]
    return None if first and later and is_number(first.root) is not False else first
