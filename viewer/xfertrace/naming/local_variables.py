"""What a function's text says of one of its local variables: where its value comes from, and where
it goes. An array is often known by a better name there."""

import functools
import re
from dataclasses import replace

from xfertrace.naming.results import target_of
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.bindings import Binding, Kind
from xfertrace.naming.source.calls import NULLS, Call
from xfertrace.naming.source.expressions import ANY_ELEMENT, AccessPath
from xfertrace.naming.source.signatures import HOST_COPIES
from xfertrace.naming.source.tokens import split
from xfertrace.native import Declared, TypeKind

# The functions whose results are taken to be new memory.
MAKES = re.compile(r"new|alloc|create|make|clone|copy|zeros|ones|map|load|read", re.IGNORECASE)
_FREES = re.compile(r"free|release|destroy", re.IGNORECASE)


class Local:
    def __init__(self, scope: Scope, name: str) -> None:
        self._scope, self._source, self._name = scope, scope.source, name
        self._declared = scope.declared[name]

    @classmethod
    def of(cls, scope: Scope, path: AccessPath) -> "Local | None":
        return cls.named(scope, path.root)

    @classmethod
    def named(cls, scope: Scope, name: str) -> "Local | None":
        is_local = scope.kind_of(AccessPath(name)) is Declared.LOCAL and name != "this"
        is_placed = is_local and scope.declared[name].line
        return cls(scope, name) if is_placed and not scope.source.fortran else None

    @functools.cached_property
    def _declaration(self) -> Binding | None:
        bindings = self._source.bindings_in(self._source.statements_at(self._declared.line))
        own = [
            b for b in bindings if b.kind in (Kind.DECLARATION, Kind.LOOP) and self._is(b.target)
        ]
        return own[0] if len(own) == 1 else None

    @functools.cached_property
    def _later(self) -> range:
        start = self._declaration.span.stop if self._declaration else self._scope.body.stop
        return range(start, self._scope.body.stop)

    @functools.cached_property
    def _uses(self) -> list[Binding]:
        """The bindings of the statements that mention it after its declaration."""
        places = self._source.places_of(self._name, self._later)
        found = (b for at in places for b in self._source.bindings_in(range(at, at + 1)))
        return list(dict.fromkeys(found))

    def _is(self, span: range) -> bool:
        return len(span) == 1 and self._source.tokens[span.start].text == self._name

    def _is_value_of(self, binding: Binding) -> bool:
        path = self._scope.variable_in(self._source.tokens_of(binding.value))
        return bool(path and path.root == self._name and not path.members and not path.has_offset)

    @property
    def is_borrowed(self) -> bool:
        """Whether it only refers to memory that was made elsewhere."""
        binding, kind = self._declaration, self._declared.type
        if not binding:
            return False
        if binding.kind is Kind.LOOP or kind.kind is TypeKind.REFERENCE:
            return True
        if kind.is_container or kind.kind is TypeKind.ARRAY or not binding.value:
            return False
        is_object = kind.kind is TypeKind.RECORD and not kind.is_smart_pointer
        tokens = self._source.tokens_of(binding.value)
        opening = self._source.tokens[binding.value.start - 1].text
        # Braces around other pointers make a view of them, and round brackets call a constructor.
        has_pointers = any(self._scope.is_number(token.text) is False for token in tokens)
        if (
            is_object
            and opening != "="
            and not (opening == "{" and has_pointers and self._has_plain_pointers)
        ):
            return False
        if self._source.is_assigned(self._name, self._later):
            return False
        called = [call.name for call in self._source.calls_in(binding.value)]
        is_made = any(map(MAKES.search, called)) or tokens[0].text in (*NULLS, "new")
        return not is_made and not (is_object and self._declared.type.class_name in called)

    @property
    def _has_plain_pointers(self) -> bool:
        record = self._declared.type
        kinds = (record.look_up(member.type_id) for member in record.members)
        return all(kind.is_indirect or kind.is_number for kind in kinds)

    @property
    def is_in_loop(self) -> bool:
        return bool(self._declaration and self._declaration.is_in_loop)

    def origin(self, call: Call) -> AccessPath | None:
        """The variable that it is another name for. A pointer that is carved out of a block, as by
        `rho = arena + n`, has the better name itself unless it is a loop's."""
        if not (binding := self._declaration) or not self.is_borrowed:
            return None
        if not (path := self._scope.variable_in(self._source.tokens_of(binding.value))):
            return None
        if path.root == self._name or self._scope.kind_of(path) is None:
            return None
        # The other variable may have moved on to another array by the time of the call.
        if self._source.is_assigned(path.root, range(binding.span.stop, call.start)):
            return None
        if binding.kind is Kind.LOOP:
            return path.then(ANY_ELEMENT)
        is_reference = self._declared.type.kind is TypeKind.REFERENCE
        is_handed_on = self._scope.is_passed_in(path, call) and not path.has_offset
        if not (binding.is_in_loop or is_reference or is_handed_on):
            return None
        return replace(
            path, has_offset=path.has_offset or self._source.is_moved(self._name, self._later)
        )

    @property
    def is_returned(self) -> bool:
        """Whether it is the function's result, or all that the result is made from, whenever there
        is one. A pool that can also return an earlier block does not count."""
        body = self._scope.body
        starts = self._source.places_of("return", body) if self._returns_object else []
        found = (b for at in starts for b in self._source.bindings_in(range(at, at + 1)))
        returns = [b for b in found if b.kind is Kind.RETURN and not self._is_nothing(b.value)]
        return bool(returns) and all(map(self._is_result_of, returns))

    @property
    def _returns_object(self) -> bool:
        function = self._scope.declarations.function
        return bool(function and function.type.size and function.type.kind is not TypeKind.NUMBER)

    def _is_nothing(self, span: range) -> bool:
        return all(token.text in NULLS for token in self._source.tokens_of(span))

    def _is_result_of(self, binding: Binding) -> bool:
        if self._is_value_of(binding):
            return True
        function = self._scope.declarations.function
        made = function and (function.type.target if function.type.is_indirect else function.type)
        lists = [split(self._source.tokens_of(binding.value), (",",))] if binding.is_list else []
        calls = self._source.calls_in(binding.value)
        lists += [call.arguments for call in calls[:1] if made and call.name == made.class_name]
        arrays = (
            {
                token.text
                for item in own
                for token in item
                if self._scope.is_number(token.text) is False
            }
            for own in lists
        )
        return {self._name} in arrays

    def store(self) -> AccessPath | None:
        """The one member or outer variable that it is assigned to."""
        stores = [b for b in self._uses if b.kind in (Kind.ASSIGNMENT, Kind.ELEMENT)]
        paths = {target_of(self._scope, b) for b in stores if self._is_value_of(b)}
        path = paths.pop() if len(paths) == 1 else None
        is_local = path and not path.members and self._scope.kind_of(path) is Declared.LOCAL
        return None if is_local else path


def is_member_of_loops(scope: Scope, path: AccessPath) -> bool:
    """Whether the path is such as `job.source`, which is another array at each turn of a loop, or
    starts at a Fortran pointer that has several targets."""
    if scope.source.fortran:
        return len(_pointer_assignments(scope, path.root, scope.body)) > 1
    if not path.members and not path.insides:
        return False
    if local := Local.of(scope, path):
        return local.is_in_loop and local.is_borrowed
    # Clang's DWARF does not say where a structured binding is declared.
    if scope.kind_of(path) not in (None, Declared.LOCAL):
        return False
    source = scope.source
    places = source.places_of(path.root, range(scope.body.start, scope.statements.stop))[:1]
    found = (binding for at in places for binding in source.bindings_in(range(at, at + 1)))
    return any(binding.kind is Kind.LOOP and binding.target[0] in places for binding in found)


def _pointer_assignments(scope: Scope, variable: str, span: range) -> list[int]:
    places = scope.source.places_of(variable, span)
    texts = (
        [token.text for token in scope.source.tokens_of(range(at - 1, at + 2))] for at in places
    )
    return [
        at for at, own in zip(places, texts, strict=True) if own[2:] == ["=>"] and own[0] != "%"
    ]


def associated_with(scope: Scope, path: AccessPath, call: Call) -> AccessPath | None:
    """In Fortran, what a name of an `associate` block stands for."""
    source = scope.source
    for at in _pointer_assignments(scope, path.root, range(scope.body.start, call.start))[-1:]:
        statement = source.statements_at(source.tokens[at].line)
        ends = source.places_of("associate", range(statement.stop, call.start))
        depth = sum(-1 if source.tokens[end - 1].text == "end" else 1 for end in ends)
        if source.places_of("associate", range(statement.start, at)) and depth >= 0:
            [target, *_] = split(source.tokens_of(range(at + 2, statement.stop)), (",", ")"))
            found = scope.variable_in(target, is_array=True)
            return found if found and found.root != path.root else None
    return None


def filled_through(
    scope: Scope, buffer: AccessPath, call: Call, is_upload: bool
) -> AccessPath | None:
    """The parameter that a helper copies into `buffer` before it uploads that, or that it copies a
    downloaded `buffer` to."""
    source, body = scope.source, scope.body
    span = range(body.start, call.start) if is_upload else range(call.end, body.stop)
    found = set()
    for name in HOST_COPIES:
        for at in source.places_of(name, span):
            for other in source.calls_in(range(at, at + 1)):
                sides = [other.arguments[side : side + 1] for side in HOST_COPIES[name]]
                paths = [scope.variable_in(side[0]) if side else None for side in sides]
                if str(paths[is_upload]) == str(buffer):
                    found.add(paths[not is_upload])
    path = found.pop() if len(found) == 1 else None
    return path if path and scope.kind_of(path) is Declared.PARAMETER else None


def is_freed(scope: Scope, path: AccessPath, span: range) -> bool:
    """Whether `span` frees the variable, and gives it no new memory afterwards. Its address may
    then be another array's."""
    source = scope.source
    last = path.names[-1] if path.names else path.root
    for at in reversed(source.places_of(last, span)):
        before = [token.text for token in source.tokens_of(range(max(at - 6, 0), at))]
        before = before[
            max((i for i, text in enumerate(before) if text in ";{}"), default=-1) + 1 :
        ]
        if "delete" in before or (
            "(" in before and _FREES.search("".join(before[: before.index("(")]))
        ):
            return True
        if source.is_assigned(last, range(at, at + 1)):
            break
    return False
