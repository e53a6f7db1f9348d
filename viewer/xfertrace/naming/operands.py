"""Names a library's copy that goes through a temporary of the library's own.

No variable of the user's then holds the pointer. But `copy(values, on_device)` or `on_device =
values` has only two arrays, and the run or their types show which is the device's.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from xfertrace.naming.alternatives import Lines
from xfertrace.naming.by_source import Reader
from xfertrace.naming.by_value import parts_of
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.results import assignment_in
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.tokens import Token
from xfertrace.native import TypeKind


class _Operand(NamedTuple):
    name: Name
    # A class of the standard library is on the host, and another library's may not be.
    is_standard: bool
    is_object: bool


class Operands(NamedTuple):
    host: Name
    device: Name
    # The library's temporary, if the host's operand would otherwise have had the pointer.
    buffer: str | None


def _source_first(scope: Scope, entered: str) -> list[list[Token]]:
    if entered == "operator=" and (assignment := assignment_in(scope)):
        return [scope.source.tokens_of(side) for side in (assignment.value, assignment.target)]
    calls = scope.source.calls_to(entered, scope.statements)
    if len(calls) != 1 or not re.search("copy", entered, re.IGNORECASE):
        return []
    return calls[0].arguments[:: -1 if "deep" in entered.lower() else 1]


def _operands(
    frames: Sequence[Frame], depth: int, scopes: Scopes, lines_run: Lines
) -> list[_Operand]:
    found: dict[Name, _Operand] = {}
    if not depth or not (scope := scopes.of(frames[depth])) or scope.doubt:
        return []
    for tokens in _source_first(scope, frames[depth - 1].own_name):
        path, kind = scope.typed_variable_in(tokens) or (None, None)
        if not path or not kind or kind.referred.is_number:
            continue
        reader = Reader(frames, scopes, lines_run)
        reader.follow(depth, scope, scope.whole_call, path, (), False)
        candidates = reader.found
        is_object = kind.referred.kind is TypeKind.RECORD
        for candidate in candidates.written + candidates.alternatives:
            operand = _Operand(candidate.name, "/include/c++/" in kind.referred.file, is_object)
            found.setdefault(candidate.name, operand)
    return list(found.values())


def by_operands(
    frames: Sequence[Frame], scopes: Scopes, lines_run: Lines, is_upload: bool, device: Name | None
) -> Operands | None:
    """`device` is the name of the device's side, if that is known. A library may also copy the
    other way for itself, which the operands' order then shows."""
    depth = next((index for index, frame in enumerate(frames) if is_users(frame)), 0)
    operands = _operands(frames, depth, scopes, lines_run)
    if len(operands) != 2:
        return None
    host, other = operands if is_upload else operands[::-1]
    if device:
        fits = parts_of(other.name.text) == parts_of(device.text)
    else:
        fits = host.is_standard and other.is_object and not other.is_standard
    buffer = f"a temporary of {frames[depth - 1].own_name}" if host.is_object else None
    return Operands(host.name, device or other.name, buffer) if fits else None
