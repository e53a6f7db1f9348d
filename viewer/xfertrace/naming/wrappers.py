"""Recognises the user's own thin wrappers. A line in one serves many arrays and spells none, so the
place that a report shows is the wrapper's caller."""

import itertools
import re
from collections.abc import Iterator

from xfertrace.naming.frame import Frame
from xfertrace.naming.insides import is_host_array
from xfertrace.naming.local_variables import Local, filled_through
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.generic_names import is_generic
from xfertrace.naming.source.signatures import position_of
from xfertrace.naming.source.tokens import closing_bracket
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.types import Type
from xfertrace.native import Declared, TypeKind

# Counted as lines that have code, so that a checking macro is one statement.
_MOST_LINES = 10
_LAUNCH = re.compile(r"< < <|NDRange|Launch")


def _variables_in(scope: Scope) -> Iterator[tuple[AccessPath, Type | None]]:
    """Each variable that the frame's statements use, with its members."""
    tokens = scope.source.tokens_of(scope.statements)
    texts = [";", *(token.text for token in tokens), ";", ";", ";"]
    for start, token in enumerate(tokens):
        if texts[start] in (".", "->", "%") or token.text not in scope.declared:
            continue
        end = start + 1
        while True:
            if texts[end + 1] == "[":
                end = closing_bracket(tokens, end) + 1
            elif texts[end + 1] in (".", "->", "%") and (
                texts[end + 3] != "(" or scope.source.fortran
            ):
                end += 2
            else:
                break
        if found := scope.typed_variable_in(tokens[start:end]):
            yield found


def _is_handed_over(scope: Scope, path: AccessPath) -> bool:
    """Whether the caller is the one to spell the variable."""
    call = scope.whole_call
    members = path.names if scope.is_own_object(path) else path.names[1:]
    if not all(map(is_generic, members)):
        return False
    if local := Local.of(scope, path):
        origin = local.origin(call)
        return local.is_returned or bool(origin and _is_handed_over(scope, origin))
    return scope.is_own_object(path) or scope.kind_of(path) is Declared.PARAMETER


def _is_own_array(scope: Scope, path: AccessPath) -> bool:
    """A member, a global or a static array is spelled right here. A helper's temporary is not."""
    if scope.kind_of(path) is Declared.LOCAL and not scope.is_static(path.root):
        return False
    kind = scope.type_of(path.root)
    return bool(path.members or (kind and is_host_array(kind)))


def _has_own_data(scope: Scope, arrays: list[AccessPath], others: list[AccessPath]) -> bool:
    """Whether a local array is more than a temporary: the function returns none of the statement's
    arrays, and has no other array among its parameters to fill the local from."""

    def is_array(name: str) -> bool:
        kind = scope.type_of(name)
        return bool(kind and is_host_array(kind.referred))

    roots = {path.root for path in arrays}
    if any((local := Local.named(scope, root)) and local.is_returned for root in roots):
        return False
    has_source = any(is_array(name) for name in scope.parameters if name not in roots)
    return not has_source and any(is_array(path.root) for path in others)


def _copies_more(scope: Scope) -> bool:
    """Whether it makes one copy after another, which its caller's line would not tell apart."""
    source = scope.source
    calls = [
        call for call in source.calls_in(scope.body) if position_of(call.name, "SOURCE") is not None
    ]
    return any(not source.are_alternatives(*pair) for pair in itertools.pairwise(calls))


def _is_wrapper(scope: Scope) -> bool:
    body = scope.source.tokens_of(scope.body)
    if scope.directive or not body:
        return False
    own_class, function = scope.declarations.own_class, scope.declarations.function
    is_short = body[-1].line - body[0].line < 4 * _MOST_LINES
    is_short = is_short and len({token.line for token in body}) <= _MOST_LINES
    if own_class and scope.insides.is_wrapper(own_class):
        return True
    arrays = [
        path
        for path, kind in _variables_in(scope)
        if path.insides or (kind and (scope.insides.is_array(kind) or _is_fortrans(scope, kind)))
    ]
    others = [path for path in arrays if not _is_handed_over(scope, path)]
    returns_array = bool(function and scope.insides.is_array(function.type))
    if any(
        filled_through(scope, path, scope.whole_call, up) for path in others for up in (True, False)
    ):
        return is_short
    if not is_short and (others or len(arrays) < 2):
        return False
    is_spelled = any(_is_own_array(scope, path) for path in others)
    is_returned = returns_array and scope.mentions("return")
    is_spelled = is_spelled or _has_own_data(scope, arrays, others)
    if is_spelled or (len(others) == len(arrays) and not is_returned):
        return False
    return not _LAUNCH.search(" ".join(token.text for token in body)) and not _copies_more(scope)


def _is_fortrans(scope: Scope, kind: Type) -> bool:
    return scope.source.fortran and kind.kind is TypeKind.ARRAY


def is_wrapper(frame: Frame, scopes: Scopes) -> bool | None:
    """None if the frame's source is missing or has changed."""
    if scopes.is_folded(frame):
        return True
    try:
        scope = scopes.of(frame)
    except StaleSourceError:
        return None
    return _is_wrapper(scope) if scope else None
