"""Names from the arrays that received uploads, for those whose sources no variable held.

interpose/python/receivers.h says when the recorder looks for them. In a loop it looks only once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from xfertrace.naming.groups import GroupKey
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users
from xfertrace.naming.python.objects import LiveName, ObjectNames
from xfertrace.naming.stacks import Stacks


class Receivers:
    def __init__(
        self, stacks: Stacks, objects: ObjectNames, groups: Iterable[tuple[GroupKey, int]]
    ) -> None:
        """Each group comes with its number of copies."""
        self._stacks, self._objects = stacks, objects
        self._of_origin: dict[Hashable, list[int]] = defaultdict(list)
        # How many more of an origin's copies have a receiver than have none.
        self._surplus: dict[Hashable, int] = defaultdict(int)
        for group, copies in groups:
            origin = self._origin(group)
            self._surplus[origin] += copies if group.receiver else -copies
            if group.receiver:
                self._of_origin[origin].append(group.receiver)
        self._shared: dict[tuple[Hashable, Name | None], LiveName | None] = {}

    def _origin(self, group: GroupKey) -> Hashable:
        """Copies of one origin go to one variable. A library's own thread has the same stack for
        every model that it loads, so only a file can link its copies."""
        if any(map(is_users, self._stacks.user_path(group.stack))):
            return group.stack
        return (group.stack, group.mapped_file) if group.mapped_file else group

    def inspection_of(self, group: GroupKey) -> int:
        """The group's own, or else that of another copy of its origin, or 0."""
        return group.receiver or next(iter(self._of_origin.get(self._origin(group), ())), 0)

    def name(self, group: GroupKey, written: Name | None) -> LiveName | None:
        """`written` is the variable that the source text gave, which the name must begin with."""
        origin = self._origin(group)
        has_own = group.receiver and self._surplus[origin] >= 0
        if has_own and (own := self._objects.receiver(group.receiver, written)):
            return own
        if (key := (origin, written)) not in self._shared:
            self._shared[key] = self._name_for_all(*key)
        return self._shared[key]

    def _name_for_all(self, origin: Hashable, written: Name | None) -> LiveName | None:
        """Later copies may have gone to other members or parts, but not to another variable."""
        found = {
            self._objects.receiver(inspection, written, is_for_all=True)
            for inspection in self._of_origin.get(origin, ())
        } - {None}
        return found.pop() if len(found) == 1 else None
