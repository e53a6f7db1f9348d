"""Where C, C++ and CUDA C++ give a value to a variable. This takes a grammar, and tree-sitter's
goes on past what it cannot parse. It reads the file's tokens, in which macros are already
expanded."""

import bisect
import enum
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xfertrace.naming.source.tokens import Token

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

# These pass their argument on as their result, or keep it in the object that they are called on.
_PASSES_ON = re.compile(r"\w*_cast|\w*_ptr|move|forward")
_STORES = ("push_back", "emplace_back", "push", "emplace", "insert", "reset")
_OPERATORS = ("<<", ">>", "||", "..", "%=", "<<=", ">>=")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_LISTS = ("argument_list", "initializer_list", "parameter_list")
_QUERY = """
    [(declaration) (field_declaration) (assignment_expression) (field_initializer)
     (return_statement) (for_range_loop) (call_expression function: (field_expression))] @binding
"""


class Kind(enum.Enum):
    DECLARATION = enum.auto()
    ASSIGNMENT = enum.auto()
    # A member's default value, or an entry of a constructor's list.
    MEMBER = enum.auto()
    # The target is a container, and the value becomes one of its elements.
    ELEMENT = enum.auto()
    # The target takes each element of the value in turn.
    LOOP = enum.auto()
    RETURN = enum.auto()


@dataclass(frozen=True)
class Binding:
    """The ranges are of the file's tokens. A list's brackets are not part of `value`."""

    kind: Kind
    span: range
    target: range
    value: range
    # Each call whose result is the value, or one item of it.
    calls: tuple[range, ...]
    is_list: bool
    is_in_loop: bool


@functools.cache
def _grammar() -> tuple["Language", "Query"]:
    # These are imported late, as most reports of Python programs need neither.
    import tree_sitter_cuda
    from tree_sitter import Language, Query

    language = Language(tree_sitter_cuda.language())
    return language, Query(language, _QUERY)


def _is_in_loop(node: "Node") -> bool:
    outer: Node | None = node
    while outer and outer.type not in ("function_definition", "lambda_expression"):
        if outer.type in _LOOPS:
            return True
        outer = outer.parent
    return False


def _declared_names(declarator: "Node | None") -> list["Node"]:
    while declarator and declarator.type.endswith("_declarator"):
        if declarator.type == "structured_binding_declarator":
            return declarator.named_children
        inner = declarator.child_by_field_name("declarator")
        declarator = inner or next(iter(declarator.named_children), None)
    return [declarator] if declarator else []


def _is_store(method: "Node") -> bool:
    name = method.child_by_field_name("field")
    return bool(name and (name.text or b"").decode() in _STORES)


def _direct_calls(value: "Node") -> Iterator["Node"]:
    pending = [value]
    while pending:
        node = pending.pop()
        if node.type in ("call_expression", "compound_literal_expression", "new_expression"):
            yield node
            called = node.child_by_field_name("function")
            name = re.split(r"<", ((called and called.text) or b"").decode())[0].split()[-1:]
            if name and _PASSES_ON.fullmatch(name[0]):
                pending += node.named_children[-1:]
        elif node.type in ("cast_expression", "pointer_expression"):
            pending += node.named_children[-1:]
        elif node.type == "conditional_expression":
            pending += node.named_children[1:]
        elif node.type in ("parenthesized_expression", *_LISTS):
            pending += node.named_children


class Bindings:
    def __init__(self, tokens: Sequence[Token]) -> None:
        from tree_sitter import Parser

        # A token that is part of a longer operator must touch the next one.
        texts = [token.text if token.text.isascii() else "x" for token in tokens]
        pairs = itertools.zip_longest(texts, texts[1:], fillvalue="")
        pieces = [text if text + after in _OPERATORS else text + " " for text, after in pairs]
        self._starts = [0, *itertools.accumulate(map(len, pieces))]
        self._tree = Parser(_grammar()[0]).parse("".join(pieces).encode())
        self._found: dict[range, list[Binding]] = {}

    def touching(self, span: range) -> list[Binding]:
        """Those that have a token in `span`, in the order of the text."""
        from tree_sitter import QueryCursor

        if span and span not in self._found:
            cursor = QueryCursor(_grammar()[1])
            cursor.set_byte_range(self._starts[span.start], self._starts[span.stop])
            nodes = cursor.captures(self._tree.root_node).get("binding", [])
            found = (binding for node in nodes for binding in self._of(node))
            own = [b for b in found if b.span.start < span.stop and span.start < b.span.stop]
            self._found[span] = sorted(own, key=lambda binding: binding.span.start)
        return self._found.get(span, [])

    def _span(self, node: "Node") -> range:
        return range(*(bisect.bisect_left(self._starts, at) for at in node.byte_range))

    def _make(
        self, kind: Kind, whole: Sequence["Node"], target: "Node | None", value: "Node | None"
    ) -> Binding:
        span = range(self._span(whole[0]).start, self._span(whole[-1]).stop)
        inside, calls, is_list = range(0), [], False
        if value:
            inside, calls = self._span(value), list(_direct_calls(value))
            if value.type in _LISTS:
                inside, is_list = inside[1:-1], value.named_child_count > 1
        targets = self._span(target) if target else range(0)
        spans = tuple(map(self._span, calls))
        return Binding(kind, span, targets, inside, spans, is_list, _is_in_loop(whole[0]))

    def _of(self, node: "Node") -> Iterator[Binding]:
        part, children = node.child_by_field_name, node.named_children
        if node.type in ("declaration", "field_declaration"):
            yield from self._declarators(node)
        elif node.type == "assignment_expression":
            if (operator := part("operator")) and operator.type == "=":
                yield self._make(Kind.ASSIGNMENT, [node], part("left"), part("right"))
        elif node.type == "field_initializer" and children:
            yield self._make(Kind.MEMBER, [node], children[0], children[-1])
        elif node.type == "return_statement" and children:
            yield self._make(Kind.RETURN, [node], None, children[0])
        elif node.type == "for_range_loop" and (elements := part("right")):
            for name in _declared_names(part("declarator")):
                yield self._make(Kind.LOOP, [name, elements], name, elements)
        elif (method := part("function")) and _is_store(method):
            container = method.child_by_field_name("argument")
            yield self._make(Kind.ELEMENT, [node], container, part("arguments"))

    def _declarators(self, node: "Node") -> Iterator[Binding]:
        is_member = node.type == "field_declaration"
        is_local = bool(node.parent and node.parent.type == "compound_statement")
        for declarator in node.children_by_field_name("declarator"):
            value = declarator.child_by_field_name("value")
            if declarator.type == "function_declarator":
                # Without types, `Field rho(n);` reads as the declaration of a function.
                if is_member:
                    continue
                value = declarator.child_by_field_name("parameters") if is_local else None
            # A member's default value follows its declarator, and so does a condition's.
            given = node.children_by_field_name("default_value" if is_member else "value")
            value = (
                declarator.next_named_sibling if declarator.next_named_sibling in given else value
            )
            whole = [declarator, value] if value else [declarator]
            for name in _declared_names(declarator):
                yield self._make(Kind.MEMBER if is_member else Kind.DECLARATION, whole, name, value)
