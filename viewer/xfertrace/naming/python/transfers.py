"""What a call of PyTorch, CuPy, JAX, Numba or pyopencl copies, from its syntax."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

_UP, _DOWN = {"HtoD", "DtoD", "PtoP"}, {"DtoH"}
_ANY = _UP | _DOWN | {"HtoH"}

ARRAY_LIBRARIES = {"torch", "numpy", "cupy", "cupyx", "jax", "numba", "pyopencl"}
_FRAMEWORKS = {*ARRAY_LIBRARIES, "copy"}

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
    **dict.fromkeys(("asnumpy", "device_get", "float", "int", "bool"), _DOWN),
}
# These read a file into their result.
_LOADERS = {
    ("torch", "load"),
    ("cupy", "load"),
    ("safetensors", "load_file"),
    ("safetensors", "load"),
}
# These write the argument at a position to a file.
_WRITERS = {
    **dict.fromkeys((("torch", "save"), ("torchvision", "save_image"), ("pickle", "dump")), 0),
    **dict.fromkeys((("cupy", "save"), ("cupy", "savetxt"), ("numpy", "save")), 1),
    ("safetensors", "save_file"): 0,
}
# These take the array as their second argument rather than their first.
_SECOND_IN = {("pyopencl", "to_device"): 1}
# These give their argument, in another form.
_VIEWS = {("numpy", name) for name in ("asarray", "asanyarray", "ascontiguousarray")}
# These give the same array in another form.
_SAME_ARRAY = {
    *("detach", "contiguous", "float", "double", "half", "long", "int", "bfloat16", "astype"),
    *("view", "reshape", "flatten", "ravel", "squeeze", "unsqueeze", "t", "transpose", "permute"),
    *(
        "pin_memory",
        "block_until_ready",
        "requires_grad_",
        "numpy",
        "tolist",
        "state_dict",
        "from_numpy",
    ),
    # These give the same model.
    *("eval", "train", "compile", "DataParallel", "DistributedDataParallel", "DDP"),
}


# The top-level package of each imported name.
Imports = Mapping[str, str]


@dataclass(frozen=True)
class Transfer:
    source: ast.expr
    # None if the target is the call's result.
    target: ast.expr | None = None


def function_name(call: ast.Call) -> str:
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _module_of(call: ast.Call, imports: Imports) -> str | None:
    root = call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    return imports.get(root.id) if isinstance(root, ast.Name) else None


def _object_of(call: ast.Call, imports: Imports) -> tuple[ast.expr | None, list[ast.expr]]:
    """Returns the array that a call works on, and its other arguments. `x.clone()` and
    `torch.clone(x)` give the same result."""
    if _module_of(call, imports) in _FRAMEWORKS:
        return next(iter(call.args), None), call.args[1:]
    return (call.func.value if isinstance(call.func, ast.Attribute) else None), call.args


def _keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def _of_pyopencl(call: ast.Call, name: str) -> Transfer | None:
    if name == "enqueue_copy" and len(call.args) >= 3:
        return Transfer(call.args[2], call.args[1])
    if name in ("Buffer", "Image") and (host := _keyword(call, "hostbuf")):
        return Transfer(host)
    return None


def transfer_in(call: ast.Call, direction: str, imports: Imports) -> Transfer | None:
    """None unless the call is known to copy in that direction."""
    name = function_name(call)
    module = _module_of(call, imports)
    owner, arguments = _object_of(call, imports)
    if owner and direction in _FROM_OBJECT.get(name, ()):
        given = arguments[0] if name == "copy_to_host" and arguments else None
        return Transfer(owner, given or _keyword(call, "out", "ary"))
    if owner and arguments and direction in _INTO_OBJECT.get(name, ()):
        return Transfer(arguments[0], owner)
    position = _SECOND_IN.get((module or "", name), 0)
    is_known = module or not isinstance(call.func, ast.Attribute)
    if is_known and call.args[position:] and direction in _FROM_ARGUMENT.get(name, ()):
        return Transfer(call.args[position], _keyword(call, "out", "to"))
    written = _WRITERS.get((module or "", name))
    if written is not None and call.args[written:] and direction != "HtoD":
        return Transfer(call.args[written])
    if owner and (name, direction) == ("flatten_parameters", "DtoD"):
        return Transfer(owner, owner)
    if direction == "HtoD" and ((module, name) in _LOADERS or name == "from_pretrained"):
        return Transfer(call)
    return _of_pyopencl(call, name)


def same_array(node: ast.AST, imports: Imports) -> ast.expr | None:
    """If `node` is only a slice or another form of an array, returns that array's expression."""
    if isinstance(node, ast.Subscript) and not isinstance(getattr(node.slice, "value", 0), str):
        return node.value
    if isinstance(node, ast.Attribute) and node.attr in ("data", "T"):
        return node.value
    if isinstance(node, ast.Call) and (_module_of(node, imports), function_name(node)) in _VIEWS:
        return next(iter(node.args), None)
    if isinstance(node, ast.Call) and function_name(node) in _SAME_ARRAY:
        return _object_of(node, imports)[0]
    return None


def array_in(node: ast.expr, imports: Imports) -> ast.expr:
    while inner := same_array(node, imports):
        node = inner
    return node
