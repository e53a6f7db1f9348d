"""Finds the argument of a call that carries the copied pointer, in a GPU API or in a helper."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Protocol

from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.signatures import position_of
from xfertrace.naming.source.tokens import Token

# What the name or an argument of a call says, for each direction that the call cannot then have.
_CONTRARY = {
    "HtoD": re.compile(r"DtoH|DeviceToHost|EnqueueRead", re.IGNORECASE),
    "DtoH": re.compile(r"HtoD|HostToDevice|EnqueueWrite", re.IGNORECASE),
}


class Argument(Protocol):
    """One way for a call to pass the pointer, such as in the first argument of `upload`."""

    @property
    def key(self) -> Hashable:
        """A cache key. If two keys are equal, `calls_in` and `tokens_in` give equal results."""

    def calls_in(self, source: Source, span: range) -> Sequence[Call]:
        """Returns the calls in `span` that may be to the right function, and perhaps others."""

    def tokens_in(self, source: Source, call: Call) -> list[Token] | None:
        """Returns the expression that passes the pointer, or None if the call has no
        such argument."""

    def is_called_by(self, scope: Scope, call: Call) -> bool:
        """Returns whether the call is to the right function."""

    def __call__(self, scope: Scope, call: Call) -> AccessPath | None:
        """Returns the variable that is passed, or None if the call is to another function or no
        single variable is certain."""


def _argument_at(
    source: Source, call: Call, position: int | None, keyword: str = ""
) -> list[Token] | None:
    by_keyword = [a for a in call.arguments if source.fortran and a[1:] and a[1].text == "="]
    for argument in by_keyword:
        if argument[0].text == keyword:
            return argument[2:]
    if position is None or position >= len(call.arguments) - len(by_keyword):
        return None
    return call.arguments[position]


def _is_pack(tokens: list[Token]) -> bool:
    return [token.text for token in tokens[-3:]] == ["."] * 3


class SideOfCopy:
    """The source or the target argument in a call of a GPU API."""

    def __init__(self, side: str, direction: str = "") -> None:
        self.key = side, direction
        self._side, self._contrary = side, _CONTRARY.get(direction)

    def calls_in(self, source: Source, span: range) -> Sequence[Call]:
        return source.calls_in(span)

    def tokens_in(self, source: Source, call: Call) -> list[Token] | None:
        if (position := position_of(call.name, self._side)) is None:
            return None
        kinds = [tokens[0].text for tokens in call.arguments[3:] if len(tokens) == 1]
        words = [call.name, *(kind for kind in kinds if kind.lower().startswith("cudamemcpy"))]
        if self._contrary and any(map(self._contrary.search, words)):
            return None
        return _argument_at(source, call, position)

    def is_called_by(self, scope: Scope, call: Call) -> bool:
        return self.tokens_in(scope.source, call) is not None

    def __call__(self, scope: Scope, call: Call) -> AccessPath | None:
        tokens = self.tokens_in(scope.source, call)
        return scope.variable_in(tokens) if tokens else None


class PassedTo:
    """The argument that a caller passes to a helper function which copies `path`.

    `path` starts at one of the helper's parameters, or at `this`. If the helper copies `g->rho` and
    the caller passes `&coarse` for `g`, the result is `coarse.rho`.
    """

    def __init__(self, callee: Scope, path: AccessPath) -> None:
        self._function = callee.frame.own_name
        self._parameters = callee.parameters
        self._path = path
        self._index = None if callee.is_own_object(path) else self._parameters.index(path.root)
        self.key = (self._function, len(self._parameters), self._index, path.root)

    def calls_in(self, source: Source, span: range) -> Sequence[Call]:
        # A lambda is called by the name of the variable that holds it.
        if self._function == "operator()":
            return source.calls_in(span)
        return source.calls_to(self._function, span)

    def _position_in(self, source: Source, call: Call) -> int | None:
        """Returns the argument's index, or None if the pointer is in the object that the helper is
        called on."""
        if self._index is None:
            return None
        # A Fortran procedure that is bound to a type gets its object first, unless `nopass`.
        is_bound = bool(source.fortran and call.receiver)
        position = self._index - (is_bound and len(call.arguments) < len(self._parameters))
        # A parameter pack stands for any number of arguments, so those after it count from the end.
        packs = [at for at, tokens in enumerate(call.arguments) if _is_pack(tokens)]
        if packs and position >= packs[0]:
            position += len(call.arguments) - len(self._parameters)
            return position if position > packs[-1] else len(call.arguments)
        return position if position >= 0 else None

    def tokens_in(self, source: Source, call: Call) -> list[Token] | None:
        if (position := self._position_in(source, call)) is not None:
            return _argument_at(source, call, position, self._path.root)
        return call.receiver

    def is_called_by(self, scope: Scope, call: Call) -> bool:
        if self._function == "operator()":
            return call.name in scope.declared
        # On a line that also declares the function, that declaration looks like a call of it.
        is_named = self._function in (call.name, scope.source.type_before(call))
        return is_named and not scope.source.is_definition(call)

    def __call__(self, scope: Scope, call: Call) -> AccessPath | None:
        source, is_lambda = scope.source, self._function == "operator()"
        if not self.is_called_by(scope, call):
            return None
        if self._position_in(source, call) is not None:
            outer = scope.variable_in(self.tokens_in(source, call) or [])
        elif not call.receiver:
            outer = None if is_lambda or not scope.declarations.own_class else AccessPath("this")
        elif outer := scope.variable_in(call.receiver[:-1]):
            outer = replace(outer, is_address=call.receiver[-1].text == ".")
        return outer and scope.joined(outer, self._path)
