"""One Python source file, and the nodes at recorded positions."""

import ast
import warnings
from collections.abc import Iterator

from xfertrace.naming.python.positions import Position
from xfertrace.naming.python.transfers import array_in, same_array

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Script:
    def __init__(self, content: bytes) -> None:
        """Syntax that this interpreter does not know gives a script with no calls."""
        self.is_parsed = True
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = list(ast.walk(ast.parse(content)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            nodes, self.is_parsed = [], False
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
        self._calls = [node for node in nodes if isinstance(node, ast.Call)]
        self._by_span = {
            (node.lineno, node.end_lineno, (node.col_offset, node.end_col_offset)): node
            for node in reversed(nodes)
            if isinstance(node, ast.expr | ast.If | ast.While | ast.Assert)
        }

    def node_at(self, position: Position) -> ast.AST | None:
        """The outermost with just that span. None without columns."""
        columns = position.columns
        return self._by_span.get((position.line, position.end_line, columns)) if columns else None

    def parent_of(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def calls_at(self, position: Position) -> list[ast.Call]:
        """Without columns, every call on the line."""
        if not position.columns:
            return [c for c in self._calls if c.lineno <= position.line <= (c.end_lineno or 0)]
        # A method call over several lines starts at the method's name, so only its end is sure.
        end = (position.end_line, position.columns[1])
        start = (position.line, position.columns[0])
        return [
            call
            for call in self._calls
            if (call.end_lineno, call.end_col_offset) == end
            and (call.lineno, call.col_offset) <= start
        ]

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def assigned_to(self, value: ast.AST) -> ast.expr | None:
        """The variable that gets a value, or another form of it."""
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
        # `x = x.to(device)` stores after the copy, and `x = x.float()` stores the same array.
        harmless = {
            target
            for node in ast.walk(function)
            if isinstance(node, ast.Assign)
            and (
                node is statement or ast.unparse(array_in(node.value, self.imports)) == variable.id
            )
            for target in ast.walk(node)
        }
        return not any(
            isinstance(node, ast.Name)
            and (node.id, type(node.ctx)) == (variable.id, ast.Store)
            and node.lineno <= last_line
            and node not in harmless
            for node in ast.walk(function)
        )

    def class_around(self, node: ast.AST) -> str | None:
        return next((a.name for a in self._ancestors(node) if isinstance(a, ast.ClassDef)), None)

    def is_bound(self, function: _Function) -> bool:
        """Whether its first parameter is its object or its class."""
        is_static = "staticmethod" in map(ast.unparse, function.decorator_list)
        return isinstance(self._parents[function], ast.ClassDef) and not is_static


def parameters_of(function: _Function) -> list[str]:
    arguments = function.args
    return [
        argument.arg for argument in arguments.posonlyargs + arguments.args + arguments.kwonlyargs
    ]
