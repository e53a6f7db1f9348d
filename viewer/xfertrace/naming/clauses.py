"""Matches the items that were recorded for an OpenACC directive to the variables in its text.

An item is one entry in the list of data that GCC's code passes to its runtime. It has an address
and traits (whether it is uploaded, downloaded or small), but no name. Items are matched by the
variables that held their addresses, by the order of the clauses, or by elimination.
"""

import re
from collections.abc import Sequence

from xfertrace.naming.compiled import CompiledNames, Held, by_value, confirmations, parts_of
from xfertrace.naming.frame import Frame
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.openacc import IS_SCALAR, Directive
from xfertrace.naming.source.tokens import tokenize
from xfertrace.trace.database import Row


def _fits(traits: int, motion: int) -> bool:
    """Returns whether an item may come from a clause with this data motion. An empty array section
    is recorded with no motion, and so fits any clause."""
    return traits == IS_SCALAR or traits & ~IS_SCALAR == motion


def _listed(scope: Scope, text: Directive) -> list[AccessPath | None]:
    paths = [scope.variable_in(variable.tokens, is_array=True) for variable in text.variables]
    # In C, a name that is not declared is a macro.
    return [
        p
        if p and (scope.source.fortran or p.root == "this" or scope.kind_of(p) is not None)
        else None
        for p in paths
    ]


def _used_in_region(scope: Scope, held: Sequence[Held]) -> AccessPath | None:
    """Names an array that a compute construct copies without a clause. It must be the only holder
    that the construct's code mentions."""
    texts = {
        by_value(entry).text
        for entry in held
        if entry[0] == scope.frame
        or (not entry[0] and entry[1].function in ("", scope.frame.function))
    }
    used = [text for text in texts if scope.mentions(re.split(r"\W", text)[0])]
    tokens = tokenize(used[0], scope.source.fortran) if len(used) == 1 else []
    return scope.variable_in(tokens, is_array=True)


def _in_order(
    traits: Sequence[int], text: Directive, fortran: bool, matches: Sequence[Sequence[int]]
) -> list[int] | None:
    """Returns the index of each item's variable, if the items fit the clauses in forward or reverse
    order. The usual order is tried first: gfortran keeps that of the clauses, and GCC's C and C++
    compilers reverse it."""
    usual = list(range(len(traits)))[:: 1 if fortran else -1]
    for order in (usual, usual[::-1]):
        if all(
            _fits(traits[item], text.variables[index].motion)
            and index in (matches[item] or [index])
            for item, index in enumerate(order)
        ):
            return order
    return None


def _with_clauses_first(
    traits: Sequence[int],
    text: Directive,
    scope: Scope,
    listed: Sequence[AccessPath | None],
    known: list[AccessPath | None],
) -> list[AccessPath | None]:
    """Fills in the variables that `known` lacks from the order of a compute construct's clauses.

    Its first items come from the clauses, but the compiler drops a variable that the code does not
    use, so the order is trusted only if all are used. The scalars of reductions are mixed in with
    those items, so only arrays are paired.
    """
    paths = [path for path in listed if path and not path.members and scope.surely_uses(path.root)]
    if len(paths) < len(listed):
        return known
    arrays = [
        (path, variable.motion)
        for path, variable in zip(paths, text.variables, strict=True)
        if not scope.is_number(path.root)
    ][:: 1 if scope.source.fortran else -1]
    items = [item for item, own in enumerate(traits) if not own & IS_SCALAR]
    pairs = list(zip(items, arrays, strict=False))
    paired = {item: path for item, (path, _) in pairs}
    taken = {str(path) for path in paired.values()}
    agree = all(_fits(traits[item], motion) for item, (_, motion) in pairs) and all(
        str(path) == str(paired[item]) if item in paired else str(path) not in taken
        for item, path in enumerate(known)
        if path
    )
    if len(pairs) < len(arrays) or not agree:
        return known
    return [path or paired.get(item) for item, path in enumerate(known)]


def _by_elimination(traits: Sequence[int], text: Directive, found: list[int | None]) -> None:
    """Updates `found` wherever only one item and one variable of some data motion are unmatched."""
    unknown: dict[int, list[int]] = {}
    for item, index in enumerate(found):
        if index is None:
            unknown.setdefault(traits[item] | IS_SCALAR, []).append(item)
    for item, *same_motion in unknown.values():
        taken = set(found)
        left = [
            i
            for i, v in enumerate(text.variables)
            if i not in taken and _fits(traits[item], v.motion)
        ]
        if not same_motion and len(left) == 1:
            found[item] = left[0]


def _confirmed(
    listed: Sequence[AccessPath | None],
    text: Directive,
    scope: Scope,
    frames: Sequence[Frame],
    compiled: CompiledNames,
    held: Sequence[Sequence[Held]],
) -> list[list[int]]:
    """Returns, for each item, the indices of the listed variables that one of its
    holders confirms."""
    items_by_parts: dict[tuple[str, ...], set[int]] = {}
    for item, holders in enumerate(held):
        for _, holder in holders:
            items_by_parts.setdefault(tuple(parts_of(holder.expression)), set()).add(item)
    matches: list[list[int]] = [[] for _ in held]
    for index, path in enumerate(listed):
        if not path or not items_by_parts:
            continue
        candidates = compiled.follow(frames, scope, scope.source.as_call(text), path).written
        spellings = {tuple(parts_of(spelled)) for r in candidates for _, spelled in r.expressions}
        for item in {item for parts in spellings for item in items_by_parts.get(parts, ())}:
            if any(confirmations(r, held[item], r.expressions) for r in candidates):
                matches[item].append(index)
    return matches


def variables_of_items(
    directive: Row,
    text: Directive,
    scope: Scope,
    frames: Sequence[Frame],
    compiled: CompiledNames,
    held: Sequence[Sequence[Held]] | None = None,
) -> list[AccessPath | None]:
    """Returns the variable of each item, or None where it is uncertain.

    `held` lists the holders of each item's address, which are the strongest evidence. The order of
    the clauses is used only where items and variables pair up, and no holder contradicts it.
    """
    traits: list[int] = directive["item_traits"]
    held = held or [[] for _ in traits]
    listed = _listed(scope, text)
    matches = _confirmed(listed, text, scope, frames, compiled, held)
    found = [match[0] if len(match) == 1 else None for match in matches]
    if text.construct == "COMPUTE":
        by_holder = [
            _used_in_region(scope, held[item]) if index is None else listed[index]
            for item, index in enumerate(found)
        ]
        return _with_clauses_first(traits, text, scope, listed, by_holder)
    if len(listed) == len(traits):
        # GCC sorts the members of a struct when it maps them, so their order is no evidence.
        has_members = any(not path or path.members for path in listed)
        is_sorted = text.construct != "UPDATE" and has_members
        if not is_sorted and (order := _in_order(traits, text, scope.source.fortran, matches)):
            return [listed[index] for index in order]
        _by_elimination(traits, text, found)
    return [None if index is None else listed[index] for index in found]
