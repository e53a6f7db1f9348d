"""One Python source file, and the nodes at recorded positions."""

import ast
import functools
import itertools
import warnings
from collections.abc import Iterator

from xfertrace.naming.python.positions import Position
from xfertrace.naming.python.transfers import array_in, same_array

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Scope = _Function | _Comprehension | ast.Lambda | ast.ClassDef


def _nodes_of(source: bytes) -> list[ast.AST]:
    """Returns none if this interpreter cannot parse the source."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _names_bound_in(scope: ast.AST) -> set[str]:
    """Those of its inner scopes are included."""
    nodes = list(ast.walk(scope))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    stored |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return stored - {name for n in nodes if isinstance(n, ast.Global) for name in n.names}


def _root_of(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


class Script:
    def __init__(self, content: bytes) -> None:
        """If this interpreter cannot parse the file, the script has no calls and `is_parsed` is
        false."""
        nodes = _nodes_of(content)
        self.is_parsed = bool(nodes)
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        # By custom, `xp` is NumPy or CuPy, chosen at run time.
        self.imports = {"xp": "cupy"} | {
            (alias.asname or alias.name).split(".")[0]: (
                getattr(node, "module", "") or alias.name
            ).split(".")[0]
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        self._calls_by_end: dict[tuple[int | None, int | None], list[ast.Call]] = {}
        self._calls = [node for node in nodes if isinstance(node, ast.Call)]
        for call in self._calls:
            self._calls_by_end.setdefault((call.end_lineno, call.end_col_offset), []).append(call)
        self._stores: dict[_Function, dict[str, list[tuple[int, ast.Assign | None]]]] = {}
        self._bound = functools.cache(_names_bound_in)
        self._by_span = {
            (node.lineno, node.end_lineno, (node.col_offset, node.end_col_offset)): node
            for node in reversed(nodes)
            if isinstance(node, ast.expr | ast.If | ast.While | ast.Assert)
        }

    @functools.cached_property
    def _calls_by_line(self) -> dict[int, list[ast.Call]]:
        by_line: dict[int, list[ast.Call]] = {}
        for call in self._calls:
            for line in range(call.lineno, (call.end_lineno or 0) + 1):
                by_line.setdefault(line, []).append(call)
        return by_line

    def node_at(self, position: Position) -> ast.AST | None:
        """Returns the outermost node that spans exactly `position`, or None if that has
        no columns."""
        columns = position.columns
        return self._by_span.get((position.line, position.end_line, columns)) if columns else None

    def parent_of(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def calls_at(self, position: Position) -> list[ast.Call]:
        """Returns the call at `position`, or every call on its line if it has no columns."""
        if not position.columns:
            return list(self._calls_by_line.get(position.line, ()))
        # For a method call over several lines, CPython's position starts at the method's name
        # rather than where the call's node starts. So only the ends must be equal.
        end = (position.end_line, position.columns[1])
        start = (position.line, position.columns[0])
        return [c for c in self._calls_by_end.get(end, ()) if (c.lineno, c.col_offset) <= start]

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def assigned_to(self, value: ast.AST) -> ast.expr | None:
        """Returns the variable to which `value` is assigned, directly or in another form of the
        same array, as in `x = value.float()`."""
        for parent in self._ancestors(value):
            is_method = (
                isinstance(parent, ast.Attribute)
                and same_array(self._parents[parent], self.imports) is value
            )
            if same_array(parent, self.imports) is value:
                value = parent
            elif isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value is value:
                return parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
            elif isinstance(parent, ast.Tuple):
                whole = self.assigned_to(parent)
                pairs = zip(parent.elts, getattr(whole, "elts", ()), strict=False)
                return next((target for item, target in pairs if item is value), None)
            elif not is_method:
                break
        return None

    def function_around(self, node: ast.AST) -> _Function | None:
        return next((a for a in self._ancestors(node) if isinstance(a, _Function)), None)

    def is_passed_in(self, variable: ast.Name) -> bool:
        """Whether it is a parameter that still has the value which it was given."""
        function = self.function_around(variable)
        if not function or variable.id not in parameters_of(function) or variable.id == "self":
            return False
        statement = next(a for a in self._ancestors(variable) if isinstance(a, ast.stmt))
        loops = [a for a in self._ancestors(variable) if isinstance(a, ast.For | ast.While)]
        last_line = (loops[-1] if loops else statement).end_lineno or 0
        # In `x = x.to(device)` the store comes after the copy, so the statement's own assignment
        # does not count.
        stores = self._stores_in(function).get(variable.id, ())
        earlier = itertools.takewhile(lambda store: store[0] <= last_line, stores)
        return all(assignment is statement for _, assignment in earlier)

    def _stores_in(self, function: _Function) -> dict[str, list[tuple[int, ast.Assign | None]]]:
        """Returns, for each variable, the lines that bind it to another array, in order. Each line
        comes with its assignment statement, if it has one. `x = x.float()` is left out, because
        that is still the same array."""
        if function not in self._stores:
            stores = self._stores[function] = {}
            names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
            for name in sorted(names, key=lambda name: name.lineno):
                if not isinstance(name.ctx, ast.Store):
                    continue
                assignment = next(
                    (a for a in self._ancestors(name) if isinstance(a, ast.Assign)), None
                )
                value = assignment and array_in(assignment.value, self.imports)
                if not isinstance(value, ast.Name) or value.id != name.id:
                    stores.setdefault(name.id, []).append((name.lineno, assignment))
        return self._stores[function]

    def is_global(self, node: ast.expr) -> bool:
        """Whether it is a member of a variable that none of the scopes around it binds."""
        root = _root_of(node)
        scopes = (a for a in self._ancestors(node) if isinstance(a, _Scope))
        return isinstance(root, ast.Name) and all(root.id not in self._bound(s) for s in scopes)

    def class_around(self, node: ast.AST) -> str | None:
        return next((a.name for a in self._ancestors(node) if isinstance(a, ast.ClassDef)), None)

    def is_bound(self, function: _Function) -> bool:
        """Whether its first parameter is its object or its class."""
        is_static = "staticmethod" in map(ast.unparse, function.decorator_list)
        return isinstance(self._parents[function], ast.ClassDef) and not is_static


def is_variable(node: ast.expr) -> bool:
    """Whether it is a name, or a member of one."""
    return isinstance(_root_of(node), ast.Name)


@functools.lru_cache(maxsize=4096)
def is_variable_text(text: str) -> bool:
    nodes = _nodes_of(text.encode())
    return any(is_variable(node.value) for node in nodes if isinstance(node, ast.Expr))


def parameters_of(function: _Function) -> list[str]:
    arguments = function.args
    return [
        argument.arg for argument in arguments.posonlyargs + arguments.args + arguments.kwonlyargs
    ]
