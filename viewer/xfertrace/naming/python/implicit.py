"""Copies that Python's own syntax causes: printing, testing and indexing an array on a device."""

import ast
from collections.abc import Sequence

from xfertrace.naming.python.script import Script
from xfertrace.naming.python.transfers import Transfer, function_name


def _gives_host_value(node: ast.expr) -> bool:
    """Returns whether an expression is surely not a device array. For example, `float(x)` is a
    Python number, but `x.float()` is still a tensor."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Constant | ast.JoinedStr | ast.Slice)
    if isinstance(node.func, ast.Name):
        return node.func.id in ("len", "float", "int", "str", "format")
    return function_name(node) in ("item", "tolist", "format", "size")


def _only_array(values: Sequence[ast.expr]) -> Transfer | None:
    arrays = [value for value in values if not _gives_host_value(value)]
    return (
        Transfer(arrays[0]) if len(arrays) == 1 and not isinstance(arrays[0], ast.Starred) else None
    )


def _elements(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _shown(node: ast.AST) -> list[ast.expr]:
    """Returns the values that `node` formats as text, which downloads any that are on a device."""
    match node:
        case ast.Call(func=ast.Name(id="print" | "str" | "repr" | "format")):
            return node.args
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str()), attr="format")):
            return node.args + [keyword.value for keyword in node.keywords]
        case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
            return _elements(node.right)
        case ast.JoinedStr():
            return [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
        case ast.FormattedValue():
            return [node.value]
    return []


def _tested(node: ast.AST, script: Script) -> ast.expr | None:
    owner = node if isinstance(node, ast.stmt) else script.parent_of(node)
    if not isinstance(owner, ast.If | ast.While | ast.Assert) or node not in (owner, owner.test):
        return None
    return None if isinstance(owner.test, ast.BoolOp) else owner.test


def _walked(node: ast.AST) -> list[ast.expr]:
    """Returns the values that a built-in function compares or tests, one element after another."""
    match node:
        case ast.Call(func=ast.Name(id="max" | "min" | "sorted" | "any" | "all"), keywords=[]):
            return node.args
    return []


def _indexed_by(node: ast.Subscript, direction: str, script: Script) -> Transfer | None:
    """An index on the host is uploaded. Of one on the device, a mask has its count downloaded, and
    a scalar its value."""
    indices = _elements(node.slice)
    if isinstance(node.ctx, ast.Load):
        return _only_array(indices) if direction in ("HtoD", "DtoH") else None
    # In `a[i] = b`, an index other than a slice or a constant may itself be an array, and the copy
    # could then be of `i` rather than `b`.
    parent = script.parent_of(node)
    is_plain = all(isinstance(index, ast.Slice | ast.Constant) for index in indices)
    return Transfer(parent.value, node) if is_plain and isinstance(parent, ast.Assign) else None


def implicit_transfer(
    node: ast.AST, direction: str, script: Script, is_direct: bool
) -> Transfer | None:
    """Returns what `node` copies without naming a copy function. `is_direct` is true if the stack
    has no Python frame of a library between `node` and the copy."""
    if direction == "DtoH" and (shown := _shown(node)):
        return _only_array(shown)
    if not is_direct:
        return None
    if direction == "DtoH" and (test := _tested(node, script)):
        return Transfer(test)
    if direction == "DtoH" and (walked := _walked(node)):
        return _only_array(walked)
    return _indexed_by(node, direction, script) if isinstance(node, ast.Subscript) else None
