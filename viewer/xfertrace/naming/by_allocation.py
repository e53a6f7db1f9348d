"""Names a device's buffer where it was made: by the declaration, initialiser or assignment that
took the memory, at the end of any wrappers around the allocation."""

import re
from collections.abc import Sequence
from dataclasses import replace

from xfertrace.naming.by_source import Candidate, Purpose, Reader
from xfertrace.naming.frame import Frame
from xfertrace.naming.local_variables import MAKES
from xfertrace.naming.name import Naming
from xfertrace.naming.places import is_users
from xfertrace.naming.results import assignment_in, receiver_of
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks

# These put the memory in their first argument, and those return it.
_STORES = re.compile(r"cu(da)?(Malloc|MemAlloc|Array(3D)?Create)\w*", re.IGNORECASE)
_RETURNS = re.compile(
    r"cl(Create(Sub)?Buffer|CreateImage|SVMAlloc|\w+MemAllocINTEL)\w*", re.IGNORECASE
)
_RESIZES = re.compile(r"resize|reserve|assign|alloc", re.IGNORECASE)


def _from_api(scope: Scope) -> list[AccessPath | None]:
    source, frame = scope.source, scope.frame
    calls = source.calls_in(scope.statements)
    own = [call for call in calls if _STORES.fullmatch(call.name) or _RETURNS.fullmatch(call.name)]
    return [
        scope.variable_in(call.arguments[0])
        if _STORES.fullmatch(call.name)
        else receiver_of(scope, replace(frame, function=call.name), False)
        for call in source.at_column(own, frame.line or 0, frame.column)
    ]


def _from_library(scope: Scope, entered: Frame, scopes: Scopes) -> AccessPath | None:
    """A library's code is not read. It may allocate for itself in any call, so only those count
    whose job is to give an object its memory."""
    declared, function = scopes.declarations_of(entered), entered.own_name
    if declared and declared.is_constructor:
        is_array = declared.own_class and scopes.insides.is_wrapper(declared.own_class)
        return receiver_of(scope, entered, True) if is_array else None
    if function == "operator=" and (assignment := assignment_in(scope)):
        return scope.variable_in(scope.source.tokens_of(assignment.target))
    if MAKES.search(function) and (path := receiver_of(scope, entered, False)):
        return path
    calls = scope.source.calls_to(function, scope.statements)
    if len(calls) != 1 or not _RESIZES.search(function):
        return None
    # As in `values.resize(n)` or `resize(values, n)`.
    found = scope.typed_variable_in(calls[0].receiver[:-1] or calls[0].arguments[0])
    return found[0] if found and found[1] and scopes.insides.is_array(found[1]) else None


def _is_rebound(candidate: Candidate, scopes: Scopes) -> bool:
    """Whether the variable may have other memory by the time of a copy."""
    scope = scopes.of(candidate.expressions[-1][0])
    if not scope or not (names := candidate.path.names):
        return False
    return scope.source.is_rebound(names[-1], range(scope.statements.stop, scope.body.stop))


def name_at_allocation(frames: Sequence[Frame], stacks: Stacks) -> Naming:
    """The name is the result's `target`. No value can confirm it, so the source must be in no
    doubt."""
    depth = next(index for index, frame in enumerate(frames) if is_users(frame))
    reader = Reader(frames, stacks.scopes, stacks.lines_run, purpose=Purpose.ALLOCATION)
    try:
        if not (scope := stacks.scopes.of(frames[depth])):
            return Naming()
        paths = _from_api(scope)
        if not paths and depth:
            paths = [_from_library(scope, frames[depth - 1], stacks.scopes)]
        if len(paths) == 1 and paths[0]:
            reader.follow(depth, scope, scope.whole_call, paths[0], (), False)
    except StaleSourceError as error:
        return Naming(doubt=str(error))
    found = reader.found
    names = {candidate.name for candidate in found.written + found.alternatives}
    if len(names) != 1 or not found.written or found.is_unfinished:
        return Naming()
    [candidate, *_] = found.written
    if candidate.name.is_last_resort or _is_rebound(candidate, stacks.scopes):
        return Naming()
    scopes = (stacks.scopes.of(frame) for frame, _ in candidate.expressions)
    if doubt := next((scope.doubt for scope in scopes if scope and scope.doubt), None):
        return Naming(doubt=doubt)
    return Naming(target=replace(names.pop(), named_by="allocation"))
