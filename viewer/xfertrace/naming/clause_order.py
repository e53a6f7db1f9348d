"""Pairs a directive's items with its variables by the order in which GCC lists them.

Among the variables of one data motion, gfortran keeps the order of the clauses. GCC's C and C++
compilers reverse it, and reverse it again when they take a combined construct apart.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.directives import BOTH_WAYS, IS_IMPLICIT, IS_SCALAR, Directive
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.trace.database import Row


def _fits(traits: int, motion: int) -> bool:
    """Returns whether an item may come from a clause with this data motion. An empty array section
    is recorded with no motion, and so fits any clause."""
    return traits == IS_SCALAR or traits & BOTH_WAYS == motion


def _leads_to(path: AccessPath, other: AccessPath) -> bool:
    return bool(re.match(rf"{re.escape(str(path))}(?!\w)", str(other)))


class ClauseOrder:
    """Items and variables are given by their indices. `listed` has each variable's path, and
    `matches` has the variables that each item's holders confirm."""

    def __init__(
        self,
        directive: Row,
        text: Directive,
        scope: Scope,
        listed: Sequence[AccessPath | None],
        matches: Sequence[Sequence[int]],
    ) -> None:
        self._traits: list[int] = directive["item_traits"]
        self._text, self._scope, self._listed, self._matches = text, scope, listed, matches
        self._step = 1 if scope.source.fortran or text.is_combined else -1
        self._unsorted = set(directive["unsorted_items"] or ())
        self._items = [item for item, own in enumerate(self._traits) if not own & IS_IMPLICIT]
        mapped = {str(listed[i]) for i, each in enumerate(text.variables) if not each.is_reduced}
        self._variables = [
            index
            for index, variable in enumerate(text.variables)
            if not variable.is_reduced or str(listed[index]) not in mapped
        ]

    def pairs(self) -> dict[int, int]:
        """Returns the variable of each item whose position is certain."""
        is_compute = self._text.construct == "COMPUTE"
        if is_compute and not self._text.is_openmp:
            # OpenACC does not mark the items that no clause lists, but they come last.
            items, variables = self._arrays_among(self._items, self._variables)
            return self._in_order(items[: len(variables)], variables)
        # Only the list as a whole can place an empty section, which has lost its motion.
        if not is_compute and (pairs := self._in_order(self._items, self._variables)):
            return pairs
        by_motion = (self._of_motion(motion) for motion in range(BOTH_WAYS + 1))
        return {item: index for pairs in by_motion for item, index in pairs.items()}

    def has_same_motions(self) -> bool:
        """Whether the text could have given the items that are copied."""
        recorded = Counter(self._traits[item] & BOTH_WAYS for item in self._items)
        written = Counter(self._text.variables[index].motion for index in self._variables)
        if self._text.construct == "COMPUTE" and not self._text.is_openmp:
            return all(recorded[motion] >= count for motion, count in written.items() if motion)
        is_whole = len(self._items) == len(self._variables)
        return is_whole or all(recorded[m] == written[m] for m in recorded | written if m)

    def _arrays_among(self, items: list[int], variables: list[int]) -> tuple[list[int], list[int]]:
        """The scalars of reductions are mixed in with the items of a compute construct's
        clauses, so only arrays are paired."""

        def is_number(path: AccessPath | None) -> bool:
            return bool(path and not path.members and self._scope.is_number(path.root))

        return (
            [item for item in items if not self._traits[item] & IS_SCALAR],
            [index for index in variables if not is_number(self._listed[index])],
        )

    def _is_member(self, index: int) -> bool:
        path = self._listed[index]
        return bool(path and path.members)

    def _may_be_moved(self, index: int) -> bool:
        """Whether a variable's place in the list is unknown, for a reason other than sorting."""
        if not (path := self._listed[index]) or self._text.variables[index].is_reduced:
            return True
        # Except in an update, GCC puts a struct before the arrays that its pointers lead to.
        others = (self._listed[other] for other in self._variables if other != index)
        is_base = any(other and _leads_to(path, other) for other in others)
        return is_base and self._text.construct != "UPDATE"

    def _sorted_among(self, items: list[int], variables: list[int]) -> list[int]:
        """Returns the items that GCC may have sorted as the members of a struct. A trace before
        format 1.7 lists no item as unsorted."""
        if self._text.construct == "UPDATE" or not any(map(self._is_member, variables)):
            return []
        return [item for item in items if item not in self._unsorted]

    def _is_possible(self, item: int, index: int) -> bool:
        fits = _fits(self._traits[item], self._text.variables[index].motion)
        return fits and index in (self._matches[item] or [index])

    def _in_order(self, items: list[int], variables: list[int]) -> dict[int, int]:
        is_in_doubt = self._sorted_among(items, variables) or any(
            map(self._may_be_moved, variables)
        )
        if len(items) != len(variables) or is_in_doubt:
            return {}
        pairs = dict(zip(items, variables[:: self._step], strict=True))
        return pairs if all(self._is_possible(*pair) for pair in pairs.items()) else {}

    def _of_motion(self, motion: int) -> dict[int, int]:
        items = [item for item in self._items if self._traits[item] & BOTH_WAYS == motion]
        variables = [i for i in self._variables if self._text.variables[i].motion == motion]
        if len(items) != len(variables):
            return {}
        if any(self._text.variables[index].is_reduced for index in variables):
            items, variables = self._arrays_among(items, variables)
        known = {item: own[0] for item in items if len(own := self._matches[item]) == 1}
        return self._apart_from_moved(items, variables, known) or self._last_pair(
            [item for item in items if item not in known],
            [index for index in variables if index not in known.values()],
        )

    def _apart_from_moved(
        self, items: list[int], variables: list[int], known: Mapping[int, int]
    ) -> dict[int, int]:
        """Sets aside those that GCC may have moved, as far as they are `known` by their holders."""
        sorted_items = self._sorted_among(items, variables)
        members = [index for index in variables if self._is_member(index)]
        if len(members) == len(sorted_items) and self._unsorted:
            # Every member was sorted, so it does not matter which is which.
            items = [item for item in items if item not in sorted_items]
            variables = [index for index in variables if index not in members]
        moved = {
            item: index
            for item, index in known.items()
            if item in sorted_items or self._may_be_moved(index)
        }
        return self._in_order(
            [item for item in items if item not in moved],
            [index for index in variables if index not in moved.values()],
        )

    def _last_pair(self, items: list[int], variables: list[int]) -> dict[int, int]:
        is_alone = len(items) == len(variables) == 1
        is_pair = is_alone and self._is_possible(items[0], variables[0])
        return {items[0]: variables[0]} if is_pair else {}
