"""Names from the user's own Python expression behind a copy."""

import ast
import re
import sys
from collections.abc import Sequence

from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import is_users
from xfertrace.naming.python.implicit import implicit_transfer
from xfertrace.naming.python.script import Script, is_variable, parameters_of
from xfertrace.naming.python.transfers import Transfer, array_in, function_name, transfer_in
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable

_LONGEST_EXPRESSION = 40
_NEVER_A_FILE = re.compile(r"^<|/ipykernel_\d+/")


def _name(node: ast.expr, frame: Frame, script: Script) -> Name:
    text = ast.unparse(node)
    if len(text) > _LONGEST_EXPRESSION and not is_variable(node):
        text = text[: _LONGEST_EXPRESSION - 3] + "..."
    function = (script.class_around(node) if text.startswith("self.") else frame.function) or ""
    if script.is_global(node):
        function = "<module>"
    return Name(printable(text), "python", function, printable(frame.file or ""))


def _argument(
    call: ast.Call, parameters: list[str], parameter: str, is_bound: bool
) -> ast.expr | None:
    if given := next((k.value for k in call.keywords if k.arg == parameter), None):
        return given
    # `Base.method(self, x)` passes its object itself, and so may `Class.method(other, x)`.
    through = call.func.value if isinstance(call.func, ast.Attribute) else None
    is_class = through and getattr(through, "id", getattr(through, "attr", ""))[:1].isupper()
    if is_bound and is_class:
        if not call.args or ast.unparse(call.args[0]) != "self":
            return None
        is_bound = False
    position = parameters.index(parameter) - is_bound
    before = call.args[: position + 1]
    if position < 0 or len(before) <= position or any(isinstance(a, ast.Starred) for a in before):
        return None
    return before[-1]


def _about_unparsed(file: str) -> str:
    return (
        f"Python 3.{sys.version_info.minor}, which made this report, cannot parse "
        f"{printable(file)}, so it gives lines but no names. Install xfertrace in a Python as new "
        "as the program's."
    )


def _about_missing(file: str) -> str:
    if _NEVER_A_FILE.search(file):
        return (
            "Code in a notebook's cell, or given by -c, standard input or exec(), has no source "
            "file, so only arrays that a variable held are named. Run it as a script to name more."
        )
    return (
        f"{printable(file)} cannot be read, so it gives lines but no names. If it has moved, use "
        "--source-map."
    )


class PythonNames:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks

    def name(self, frames: Sequence[Frame], direction: str) -> Naming:
        frames = [frame for frame in frames if frame.position]
        depth = next(index for index, frame in enumerate(frames) if is_users(frame))
        try:
            if self._read(frames[depth]) is None:
                return Naming(doubt=_about_missing(frames[depth].file or ""))
            if not self._calls(frames[depth])[0].is_parsed:
                return Naming(doubt=_about_unparsed(frames[depth].file or ""))
            return self._name_at(frames, depth, direction)
        except StaleSourceError as error:
            return Naming(doubt=str(error))

    def _read(self, frame: Frame) -> bytes | None:
        """Raises StaleSourceError if the file has changed since the run."""
        return self._stacks.files.read(frame, self._stacks.binaries, self._stacks.started)

    def _calls(self, frame: Frame) -> tuple[Script, list[ast.Call]]:
        self._read(frame)
        script = self._stacks.files.script(frame.file or "")
        return script, script.calls_at(frame.position) if frame.position else []

    def _transfer_at(self, frames: Sequence[Frame], depth: int, direction: str) -> Transfer | None:
        frame = frames[depth]
        script, calls = self._calls(frame)
        # Python 3.10 records no columns, so of several calls on a line, take the one whose name
        # matches the function in the next frame inward.
        if depth > 0 and len(calls) > 1:
            calls = [call for call in calls if function_name(call) == frames[depth - 1].function]
        found = [
            Transfer(transfer.source, transfer.target or script.assigned_to(call))
            for call in calls
            if (transfer := transfer_in(call, direction, script.imports))
        ]
        if found:
            return found[0] if len(found) == 1 else None
        node = frame.position and script.node_at(frame.position)
        return implicit_transfer(node, direction, script, depth == 0) if node else None

    def _through_library(self, frames: Sequence[Frame], depth: int, direction: str) -> Naming:
        """Names a copy that a Python library made of an array which the user's code passed
        to it."""
        for inner in range(depth):
            transfer = self._transfer_at(frames, inner, direction)
            if transfer and (name := self._followed(transfer.source, frames[inner:])):
                return Naming(name, None if direction == "HtoD" else name)
        return Naming()

    def _name_at(self, frames: Sequence[Frame], depth: int, direction: str) -> Naming:
        transfer = self._transfer_at(frames, depth, direction)
        if not transfer:
            return self._through_library(frames, depth, direction)
        script, target = self._calls(frames[depth])[0], transfer.target
        source = self._followed(transfer.source, frames[depth:])
        named = self._followed(target, frames[depth:]) if target and is_variable(target) else None
        # If one side is not a variable, as in `x = torch.ones(n).cuda()`, it takes the other's
        # name.
        if (
            direction == "HtoD"
            and named
            and not is_variable(array_in(transfer.source, script.imports))
        ):
            return Naming(named, named)
        return Naming(source, named if direction == "HtoD" else named or source)

    def _followed(self, node: ast.expr, frames: Sequence[Frame]) -> Name | None:
        """Names `node`, following it outward through the callers for as long as it is an unchanged
        parameter. It is never followed from the user's code into a library's. Returns None if the
        walk ends in a library."""
        script, _ = self._calls(frames[0])
        node = array_in(node, script.imports)
        function = script.function_around(node)
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        if function and is_read and frames[1:] and is_users(frames[1]) >= is_users(frames[0]):
            assert isinstance(node, ast.Name)
            calls = self._calls(frames[1])[1] if script.is_passed_in(node) else []
            calls = [call for call in calls if function_name(call) == function.name]
            if len(calls) == 1 and (
                outer := _argument(
                    calls[0], parameters_of(function), node.id, script.is_bound(function)
                )
            ):
                return self._followed(outer, frames[1:])
        return _name(node, frames[0], script) if is_users(frames[0]) else None
