"""What a call of PyTorch, CuPy, JAX, Numba or pyopencl copies, from its syntax."""

import ast
from dataclasses import dataclass

_UP, _DOWN = {"HtoD", "DtoD", "PtoP"}, {"DtoH"}
_ANY = _UP | _DOWN | {"HtoH"}

# These copy their object into their result.
_FROM_OBJECT = {
    "to": _ANY,
    "type_as": _ANY,
    "cuda": _UP,
    "clone": {"DtoD"},
    "copy": {"DtoD"},
    **dict.fromkeys(("cpu", "item", "tolist", "numpy", "get", "copy_to_host"), _DOWN),
}
# These copy their first argument into their object.
_INTO_OBJECT = {"copy_": _ANY, "set": _UP, "copy_to_device": _UP, "load_state_dict": _UP}
# These copy an argument into their result.
_FROM_ARGUMENT = {
    **dict.fromkeys(("asarray", "array", "tensor", "as_tensor", "ascontiguousarray"), _ANY),
    **dict.fromkeys(("to_device", "device_put"), _UP),
    **dict.fromkeys(("asnumpy", "device_get", "float", "int", "bool", "save"), _DOWN),
}
# These give the same array in another form.
_SAME_ARRAY = {
    *("detach", "contiguous", "float", "double", "half", "long", "int", "bfloat16", "astype"),
    *("view", "reshape", "flatten", "ravel", "squeeze", "unsqueeze", "t", "transpose", "permute"),
    *("pin_memory", "block_until_ready", "requires_grad_", "numpy", "tolist", "state_dict"),
}


@dataclass(frozen=True)
class Transfer:
    source: ast.expr
    # None: the call's result.
    target: ast.expr | None = None


def function_name(call: ast.Call) -> str:
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def _of_pyopencl(call: ast.Call, name: str) -> Transfer | None:
    if name == "enqueue_copy" and len(call.args) >= 3:
        return Transfer(call.args[2], call.args[1])
    if name in ("Buffer", "Image") and (host := _keyword(call, "hostbuf")):
        return Transfer(host)
    return None


def transfer_in(call: ast.Call, direction: str) -> Transfer | None:
    """None unless the call is known to copy in that direction."""
    name = function_name(call)
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    if owner and direction in _FROM_OBJECT.get(name, ()):
        given = call.args[0] if name == "copy_to_host" and call.args else None
        return Transfer(owner, given or _keyword(call, "out", "ary"))
    if owner and call.args and direction in _INTO_OBJECT.get(name, ()):
        return Transfer(call.args[0], owner)
    if call.args and direction in _FROM_ARGUMENT.get(name, ()):
        # pyopencl's takes a queue first, and Numba's a stream second.
        is_second = name == "to_device" and owner and "cuda" not in ast.unparse(owner)
        return Transfer(
            call.args[1 if is_second and call.args[1:] else 0], _keyword(call, "out", "to")
        )
    return _of_pyopencl(call, name)


def same_array(node: ast.AST) -> ast.expr | None:
    """The expression of which `node` is only a slice or another form."""
    if isinstance(node, ast.Subscript) and not isinstance(getattr(node.slice, "value", 0), str):
        return node.value
    if isinstance(node, ast.Attribute) and node.attr in ("data", "T"):
        return node.value
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr == "from_numpy" and node.args:
            return node.args[0]
        return node.func.value if node.func.attr in _SAME_ARRAY else None
    return None


def array_in(node: ast.expr) -> ast.expr:
    while inner := same_array(node):
        node = inner
    return node
