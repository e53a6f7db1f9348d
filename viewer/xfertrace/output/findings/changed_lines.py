"""The user's line with a fix made, for the fixes that are mechanical.

Each function takes one line of source, and gives None unless that has exactly one place to change.
"""

import ast
import re
from collections.abc import Callable
from typing import TypeGuard

_MAKERS = re.compile(r"torch\.(zeros|ones|full|eye|arange|linspace|rand|randn|randint)")
_DEVICE = re.compile(r"'cuda(:\d+)?'|([\w.]*[._])?(dev|device|DEVICE)")
_CONVERSIONS = frozenset(("float", "half", "double", "bfloat16", "long", "int", "short"))


def _is_method_call(node: ast.AST, *names: str) -> TypeGuard[ast.Call]:
    return (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in names
    )


def _is_device(node: ast.expr) -> bool:
    return bool(_DEVICE.fullmatch(ast.unparse(node)))


def _is_plain_upload(call: ast.Call) -> bool:
    """It names a device, and asks for nothing else."""
    if call.keywords or len(call.args) > 1:
        return False
    return any(map(_is_device, call.args)) or (_is_method_call(call, "cuda") and not call.args)


class _Upload:
    """The one `x.cuda(...)` or `x.to(device)` in a line of PyTorch code."""

    def __init__(self, line: bytes, call: ast.Call) -> None:
        assert isinstance(call.func, ast.Attribute)
        self._line, self.call, self.array = line, call, call.func.value
        # From the dot on.
        self.method = self.text(call)[len(self.text(self.array)) :]

    @classmethod
    def of(cls, line: str) -> "_Upload | None":
        try:
            tree = ast.parse(line)
        except (SyntaxError, ValueError):
            return None
        calls = [node for node in ast.walk(tree) if _is_method_call(node, "cuda", "to")]
        if len(calls) != 1 or not _is_plain_upload(calls[0]):
            return None
        upload = cls(line.encode(), calls[0])
        # The text of an array in parentheses does not begin where the call does.
        return upload if upload.method.startswith(".") else None

    def text(self, node: ast.expr) -> str:
        return self._line[node.col_offset : node.end_col_offset].decode()

    def moved_to(self, start: ast.expr) -> str | None:
        """The call's text, with the upload made of the start of its array's expression."""
        before, own = self.text(start), self.text(self.array)
        return f"{before}{self.method}{own[len(before) :]}" if own.startswith(before) else None

    def replaced_by(self, text: str) -> str:
        before, after = self._line[: self.call.col_offset], self._line[self.call.end_col_offset :]
        return f"{before.decode()}{text}{after.decode()}"


def _with_argument(call: str, node: ast.Call, argument: str) -> str:
    start = call.removesuffix(")").rstrip(", ")
    return f"{start}{', ' if node.args or node.keywords else ''}{argument})"


def _of_upload(change: Callable[[_Upload], str | None]) -> Callable[[str], str | None]:
    def changed(line: str) -> str | None:
        upload = _Upload.of(line)
        return upload.replaced_by(text) if upload and (text := change(upload)) else None

    return changed


@_of_upload
def non_blocking(upload: _Upload) -> str | None:
    return _with_argument(upload.text(upload.call), upload.call, "non_blocking=True")


@_of_upload
def sliced_on_device(upload: _Upload) -> str | None:
    """Only for plain slices, as an index of another kind would have to be uploaded too."""
    array = upload.array
    if not isinstance(array, ast.Subscript):
        return None
    indices = array.slice.elts if isinstance(array.slice, ast.Tuple) else [array.slice]
    # A first index that has bounds would leave out rows that the upload then had to send.
    if not all(isinstance(index, ast.Slice | ast.Constant) for index in indices) or (
        ast.unparse(indices[0]) not in (":", "...")
    ):
        return None
    moved = upload.moved_to(array.value)
    return moved and f"{moved}.contiguous()"


@_of_upload
def converted_on_device(upload: _Upload) -> str | None:
    array = upload.array
    if not isinstance(array, ast.Call) or not isinstance(array.func, ast.Attribute):
        return None
    return upload.moved_to(array.func.value) if array.func.attr in _CONVERSIONS else None


@_of_upload
def made_on_device(upload: _Upload) -> str | None:
    array, call = upload.array, upload.call
    if not isinstance(array, ast.Call) or not _MAKERS.fullmatch(ast.unparse(array.func)):
        return None
    if re.search("pin_memory|device|generator", upload.text(array)):
        return None
    device = upload.text(call.args[0]) if call.args else '"cuda"'
    return _with_argument(upload.text(array), array, f"device={device}")
