"""Matches the items that were recorded for a directive of GCC's to the variables in its text.

An item is one entry in the list of data that GCC's code passes to its runtime. It has an address
and traits (whether it is uploaded, downloaded, small or implicit), but no name. Items are matched
by the variables that held their addresses, by the order of the clauses, or by elimination.
"""

import re
from collections.abc import Mapping, Sequence

from xfertrace.naming.by_value import Held, by_value, parts_of
from xfertrace.naming.checks import confirmations
from xfertrace.naming.clause_order import ClauseOrder
from xfertrace.naming.compiled import CompiledNames
from xfertrace.naming.frame import Frame
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.directives import BOTH_WAYS, Directive
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.tokens import tokenize
from xfertrace.trace.database import Row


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


def _uses_all(scope: Scope, text: Directive) -> bool:
    roots = (next((t.text for t in v.tokens if t.is_name), "") for v in text.variables)
    return all(map(scope.surely_uses, roots))


def _despite_drops(pairs: dict[int, int], scope: Scope, text: Directive) -> dict[int, int]:
    """The compiler drops a variable that a compute construct's code does not use, and an item that
    it adds could take that one's place. With OpenMP, it adds unmarked items only as `tofrom`."""
    if _uses_all(scope, text):
        return pairs
    return {
        item: index
        for item, index in pairs.items()
        if text.is_openmp and text.variables[index].motion != BOTH_WAYS
    }


def _agree(known: Sequence[AccessPath | None], paired: Mapping[int, AccessPath | None]) -> bool:
    taken = {str(path) for path in paired.values()}
    return all(
        str(path) == str(paired[item]) if item in paired else str(path) not in taken
        for item, path in enumerate(known)
        if path
    )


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
    held: Sequence[Sequence[Held]],
) -> list[AccessPath | None]:
    """Returns the variable of each item, or None where it is uncertain.

    `held` lists the holders of each item's address, which are the strongest evidence. The order of
    the clauses is used only where items and variables pair up, and no holder contradicts it.
    """
    listed = _listed(scope, text)
    matches = _confirmed(listed, text, scope, frames, compiled, held)
    known = [listed[match[0]] if len(match) == 1 else None for match in matches]
    pairs = ClauseOrder(directive, text, scope, listed, matches).pairs()
    is_compute = text.construct == "COMPUTE"
    if is_compute:
        known = [path or _used_in_region(scope, held[item]) for item, path in enumerate(known)]
        pairs = _despite_drops(pairs, scope, text)
    paired = {item: listed[index] for item, index in pairs.items()}
    if is_compute and not _agree(known, paired):
        return known
    return [path or paired.get(item) for item, path in enumerate(known)]


def variables_if_merged(
    directive: Row, text: Directive, scope: Scope
) -> Mapping[int, AccessPath | None]:
    """Returns what the items' variables would be if they came from `text`, which is another
    directive than the one that the stack shows."""
    listed = _listed(scope, text)
    order = ClauseOrder(directive, text, scope, listed, [[] for _ in directive["item_traits"]])
    pairs = order.pairs() if order.has_same_motions() else {}
    return {item: listed[index] for item, index in pairs.items()}
