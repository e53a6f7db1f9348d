"""Finds the variable that takes what a call makes: its result, or the object that it constructs."""

import re
from collections.abc import Sequence

from xfertrace.naming.frame import Frame
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.bindings import Binding, Kind
from xfertrace.naming.source.expressions import ANY_ELEMENT, AccessPath
from xfertrace.naming.source.tokens import Token, split
from xfertrace.naming.types import DEEPEST_TYPE, Type

# The path of a function's result, for a caller to go on from.
RESULT = "return"


def _constructs(kind: Type | None, class_name: str) -> bool:
    """Whether making a variable of this type runs that class's constructor."""
    for _ in range(DEEPEST_TYPE):
        if not kind or any(record.class_name == class_name for record in kind.lineage):
            break
        kind = kind.target if kind.target_id else None
    return bool(kind)


def _is_call_of(scope: Scope, span: range, function: str) -> bool:
    """Whether the expression ends in a call of the function, as `new ns::Field(n)` does."""
    if any(call.name == function and call.end == span[-1] for call in scope.source.calls_in(span)):
        return True
    texts = " ".join(token.text for token in scope.source.tokens_of(span))
    return bool(re.match(rf"(new )?(\w+ :: )*{re.escape(function)}( [{{<\[]|$)", texts))


def _takes(scope: Scope, binding: Binding, function: str, is_constructor: bool) -> bool:
    if binding.kind is Kind.LOOP:
        return False
    if any(_is_call_of(scope, span, function) for span in binding.calls):
        return True
    if binding.kind is Kind.RETURN:
        own = scope.declarations.function
        return bool(is_constructor and own and _constructs(own.type, function))
    # The class may have another name here, or none, as in `Fields::Density rho(n)`.
    found = scope.typed_variable_in(scope.source.tokens_of(binding.target))
    # In `Field sum = add(a, b)`, a constructor that runs may be that of an argument.
    value = scope.source.tokens_of(binding.value)
    if value and scope.source.tokens[binding.value.start - 1].text == "=":
        found = found if value[1:] == [] or scope.variable_in(value) else None
    is_stored = binding.kind is Kind.ELEMENT and bool(
        scope.source.places_of(function, binding.span)
    )
    return is_stored or bool(is_constructor and found and _constructs(found[1], function))


def _has_column(scope: Scope, binding: Binding) -> bool:
    # Before version 11, GCC puts all of a constructor's list at the list's last bracket.
    span = binding.span[:-1] if binding.kind is Kind.MEMBER else binding.span
    return scope.source.has_column(span or binding.span, scope.frame.line or 0, scope.frame.column)


def _the_one(scope: Scope, bindings: Sequence[Binding]) -> Binding | None:
    found = [binding for binding in bindings if _has_column(scope, binding)] or bindings
    return found[0] if len(found) == 1 else None


def _is_only_member(scope: Scope, class_name: str) -> bool:
    """GCC places the constructors of members at their class, so the line does not tell which."""
    own = scope.declarations.own_class
    kinds = [own.look_up(member.type_id) for _, member in own.named_members()] if own else []
    return sum(not kind.is_indirect and _constructs(kind, class_name) for kind in kinds) <= 1


def target_of(scope: Scope, binding: Binding) -> AccessPath | None:
    if binding.kind is Kind.RETURN:
        return AccessPath(RESULT)
    tokens = scope.source.tokens_of(binding.target)
    own_class = scope.declarations.own_class
    # A constructor's list can name a base class, or a member that a parameter hides.
    if binding.kind is Kind.MEMBER and own_class:
        name = tokens[0].text if tokens else ""
        member = AccessPath("", f"->{name}" if name in own_class.by_name else "")
        return scope.joined(AccessPath("this"), member)
    path = scope.variable_in(tokens)
    return path and (path.then(ANY_ELEMENT) if binding.kind is Kind.ELEMENT else path)


def _binding_of(scope: Scope, function: str, is_constructor: bool) -> Binding | None:
    bindings = scope.source.bindings_in(scope.statements)
    binding = _the_one(scope, [b for b in bindings if _takes(scope, b, function, is_constructor)])
    if binding and binding.kind is Kind.MEMBER and is_constructor:
        return binding if _has_column(scope, binding) or _is_only_member(scope, function) else None
    return binding


def receiver_of(scope: Scope, callee: Frame, is_constructor: bool) -> AccessPath | None:
    """The variable that takes the result of `callee` in the frame's statement, if it is certain."""
    function = callee.own_name
    binding = _binding_of(scope, function, is_constructor)
    if not binding or not (path := target_of(scope, binding)):
        return None
    # One item of a list is some member or element of the variable, and not all of it.
    is_item = binding.is_list and any(_is_call_of(scope, span, function) for span in binding.calls)
    return path.then(ANY_ELEMENT) if is_item and binding.kind is not Kind.ELEMENT else path


def constructor_arguments(scope: Scope, class_name: str) -> list[list[Token]]:
    """For a constructor that no call spells, as in `Field rho{values}` or a list of members."""
    binding = _binding_of(scope, class_name, True)
    if not binding or any(_is_call_of(scope, span, class_name) for span in binding.calls):
        return []
    return split(scope.source.tokens_of(binding.value), (",",))


def assignment_in(scope: Scope) -> Binding | None:
    """The assignment that called an `operator=`."""
    bindings = scope.source.bindings_in(scope.statements)
    return _the_one(scope, [binding for binding in bindings if binding.kind is Kind.ASSIGNMENT])
