"""Names the host's side of a library's copy that goes through a temporary of the library's own.

In `copy(values, on_device)` or `on_device = values`, the run shows which operand is the device's. If
only one other array takes part, that is the host's.
"""

import re
from collections.abc import Callable, Sequence

from xfertrace.naming.by_source import Candidates
from xfertrace.naming.by_value import parts_of
from xfertrace.naming.frame import Frame
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.results import assignment_in
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.tokens import Token

Follow = Callable[[Scope, Call, AccessPath], Candidates]


def _operands(scope: Scope, entered: str) -> list[list[Token]]:
    if entered == "operator=" and (assignment := assignment_in(scope)):
        return [scope.source.tokens_of(side) for side in (assignment.target, assignment.value)]
    calls = scope.source.calls_to(entered, scope.statements)
    is_copy = len(calls) == 1 and re.search("copy", entered, re.IGNORECASE)
    return calls[0].arguments if is_copy else []


def other_operand(
    frames: Sequence[Frame], scopes: Scopes, device: Name, follow: Follow
) -> Name | None:
    depth = next((index for index, frame in enumerate(frames) if is_users(frame)), 0)
    scope = scopes.of(frames[depth]) if depth else None
    if not scope or scope.doubt:
        return None
    names: set[Name] = set()
    for tokens in _operands(scope, frames[depth - 1].own_name):
        path, kind = scope.typed_variable_in(tokens) or (None, None)
        if path and not (kind and kind.referred.is_number):
            candidates = follow(scope, scope.whole_call, path)
            names |= {own.name for own in candidates.written + candidates.alternatives}
    others = [name for name in names if parts_of(name.text) != parts_of(device.text)]
    return others[0] if len(others) == 1 and len(names) == 2 else None
