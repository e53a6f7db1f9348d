"""Connected components, by union-find."""

from collections.abc import Hashable, Iterable, Sequence


def first_of_each_component(keys: Sequence[Iterable[Hashable]]) -> list[int]:
    """Returns, for each item, the lowest index in its component. `keys` lists each item's keys, and
    two items are connected if they share one."""
    parents = list(range(len(keys)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    owners: dict[Hashable, int] = {}
    for index, own in enumerate(keys):
        for key in own:
            first, second = sorted((root(owners.setdefault(key, index)), root(index)))
            parents[second] = first
    return [root(index) for index in range(len(keys))]
