"""Reduces an argument such as `(char*)&grid.rho[i] + n` to the variable that it points into."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from xfertrace.naming.source.generic_names import is_generic
from xfertrace.naming.source.tokens import OPENING, Token, closing_bracket, split, template_end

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

# A subscript that varies is no part of a name. This marks where one was, and `element` gives the
# same mark with the value that the subscript had.
ANY_ELEMENT = "[#]"
_STRING = r'"(?:\\.|[^"\\])*"'
_STEP = re.compile(rf"(?:\.|->|%)\w+(?:\((?:{_STRING})?\))?|\[(?:{_STRING}|[^]]*)\]|\([^)]*\)")


def element(index: int) -> str:
    return f"[#{index}]"


@dataclass(frozen=True)
class AccessPath:
    """A variable and a chain of its members: `grid.rho` has the root "grid" and the members ".rho".
    `is_address` is true if the expression takes its address with `&`."""

    root: str
    members: str = ""
    is_address: bool = False
    # True if it was subscripted or dereferenced, so that its type is no longer that of `root`.
    is_element: bool = False
    # True if the expression's value may not be the path's own, as with an offset or a dereference.
    has_offset: bool = field(default=False, compare=False)
    # The members of a wrapper that were dropped from its end.
    insides: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.root + "".join(step for step in self.steps if not step.startswith("[#"))

    @property
    def steps(self) -> list[str]:
        """Each member, subscript or look-up by a key, such as "->rho", "[2]" or '.get("rho")'."""
        return _STEP.findall(self.members)

    @property
    def names(self) -> tuple[str, ...]:
        """Its identifiers, which are equal for all ways to spell and to subscript one array."""
        members = (step.lstrip(".->%") for step in self.steps if step[0] not in "[(")
        return tuple(name for name in (self.root.rpartition("::")[2], *members) if name != "this")

    @property
    def has_named_member(self) -> bool:
        return any(step[0] not in "[(" for step in self.steps)

    @property
    def is_any_element(self) -> bool:
        return "[#" in self.members

    @property
    def indices(self) -> str:
        """The values of its varying subscripts, such as "[2]", if all are known."""
        marks = [step for step in self.steps if step.startswith("[#")]
        return "" if ANY_ELEMENT in marks else "".join(marks).replace("#", "")

    def then(self, members: str) -> "AccessPath":
        """Appends `members`. If this path is `&grid`, appending "->rho" gives `grid.rho`."""
        if self.is_address and members.startswith("->"):
            members = "." + members[2:]
        if not members:
            return self
        return replace(self, members=self.members + members, is_address=False, insides="")

    def continued_by(self, inner: "AccessPath") -> "AccessPath":
        """The path that `inner` is, if its root stands for this one."""
        has_offset = self.has_offset or inner.has_offset
        joined = self.then(inner.members)
        return replace(joined, has_offset=has_offset, insides=joined.insides + inner.insides)


def _is_accessor(method: str, rest: list[Token]) -> bool:
    """Whether a call gives its object's own memory, and does not choose among several arrays."""
    end = closing_bracket(rest, 0)
    if method in ("at", "ptr"):
        return not any(token.text.startswith('"') for token in rest[:end])
    is_last = end == len(rest) - 1
    return method in _ACCESSORS and end == 1 and (is_last or method not in ("front", "back"))


def _subscript(inside: list[Token], is_number: IsNumber) -> str | None:
    """The text of a subscript that is one literal or one named constant."""
    names = [token.text for token in inside if token.is_name]
    is_one = len(inside) == 1 or all(token.is_name or token.text == "::" for token in inside)
    # A template's parameter is no variable in the DWARF, and an optimiser can drop a loop's
    # counter.
    is_known = (is_number(name) is not None or len(name) == 1 for name in names)
    is_constant = inside and is_one and not any(is_known)
    return "".join(token.text for token in inside) if is_constant else None


def _subscripted(
    path: AccessPath, tokens: list[Token], is_number: IsNumber, fortran: bool
) -> AccessPath:
    """`tokens` start at the opening bracket."""
    end = closing_bracket(tokens, 0)
    is_closed = tokens[end].text == OPENING[tokens[0].text]
    constant = _subscript(tokens[1:end], is_number) if is_closed else None
    is_section = any(token.text == ":" for token in tokens[1:end])
    if not fortran and not is_section:
        return path.then(f"[{constant}]" if constant else ANY_ELEMENT)
    # Only an array of a derived type has further arrays in its elements.
    if end + 1 == len(tokens) or not fortran:
        return replace(path, has_offset=True)
    return path.then(f"({constant})" if constant and constant.isdigit() else ANY_ELEMENT)


def _called(path: AccessPath, step: str, tokens: list[Token]) -> AccessPath | None:
    """The result of a method such as ".data". `tokens` start at its opening bracket."""
    method = step.lstrip(".->")
    end = closing_bracket(tokens, 0)
    if tokens[end].text != ")":
        return None
    inside = [token.text for token in tokens[1:end]]
    if len(inside) == 1 and inside[0].startswith('"'):
        return path.then(f"{step}({inside[0]})")
    if not _is_accessor(method, tokens):
        # A wrapper's getter. Only the types can tell whether it is one.
        return path.then(f"{step}()") if not inside and is_generic(method) else None
    if method in ("at", "front", "back"):
        return path.then(ANY_ELEMENT)
    return replace(path, has_offset=path.has_offset or bool(inside))


def _postfix(
    path: AccessPath | None, tokens: list[Token], is_number: IsNumber, fortran: bool
) -> AccessPath | None:
    index = 0
    while path and index < len(tokens):
        text = tokens[index].text
        after = tokens[index + 1] if index + 1 < len(tokens) else None
        if text in (".", "->", "%") and after and after.is_name:
            index = template_end(tokens, index + 2) or index + 2
            if fortran or index == len(tokens) or tokens[index].text != "(":
                path = path.then(text + after.text)
                continue
            path = _called(path, text + after.text, tokens[index:])
        elif text == "[" or (text == "(" and fortran):
            path = _subscripted(path, tokens[index:], is_number, fortran)
        # opencl.hpp's objects give their handle through an empty call.
        elif text != "(" or not after or after.text != ")":
            return None
        index, path = closing_bracket(tokens, index) + 1, path and replace(path, is_element=True)
    return path


def _address_of(path: AccessPath) -> AccessPath:
    """The address of an element is only a place in its array, unless a member follows."""
    steps = path.steps
    if not steps or steps[-1][0] != "[" or steps[-1][1] == '"':
        return replace(path, is_address=True, is_element=False)
    return replace(path, members="".join(steps[:-1]), is_element=False, has_offset=True)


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
        return _postfix(inner, tokens[close + 1 :], is_number, fortran)
    if name in _NOT_VARIABLES or (is_called and is_number(name) is None):
        return None
    return _postfix(
        AccessPath("".join(token.text for token in tokens[:end])), tokens[end:], is_number, fortran
    )


def _term(tokens: list[Token], is_number: IsNumber, fortran: bool) -> AccessPath | None:
    if not tokens:
        return None
    first = tokens[0]
    if first.text in ("&", "*", "::"):
        inner = _term(tokens[1:], is_number, fortran)
        if inner and first.text == "&":
            return _address_of(inner)
        if inner and first.text == "*":
            return replace(inner, is_address=False, is_element=True, has_offset=True)
        return inner
    if first.text == "(":
        end = closing_bracket(tokens, 0)
        if _is_cast(tokens, end) and not fortran:
            is_product = tokens[end + 1].text == "*" and tokens[end - 1].text != "*"
            return None if is_product else _term(tokens[end + 1 :], is_number, fortran)
        inner = variable_in(tokens[1:end], is_number, fortran)
        return _postfix(inner, tokens[end + 1 :], is_number, fortran)
    return _named(tokens, is_number, fortran) if first.is_name else None


def variable_in(
    tokens: list[Token], is_number: IsNumber, fortran: bool = False
) -> AccessPath | None:
    """Returns the variable in an expression, without casts and offsets. Returns None unless exactly
    one variable can be meant."""
    if len(tokens) > _LONGEST_ARGUMENT:
        return None
    terms = [_term(term, is_number, fortran) for term in split(tokens, ("+", "-"))]
    first, *rest = (
        [term and replace(term, has_offset=True) for term in terms] if terms[1:] else terms
    )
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
