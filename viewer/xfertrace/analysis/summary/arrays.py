"""The same array of several processes is one row."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.analysis.rows import by_time
from xfertrace.analysis.summary.model import Part
from xfertrace.components import first_of_each_component
from xfertrace.naming.arrays import Array


@dataclass(frozen=True)
class JobArrays:
    ranked: list[Array]
    # For each part, the id of the row that each of its arrays went into.
    ids: list[list[int]]


def merge_arrays(parts: Sequence[Part]) -> JobArrays:
    owned = [array for part in parts for array in part.summary.arrays]
    # One rank may have seen that two calls copy one array, while another made only one of them.
    firsts = first_of_each_component([array.keys for array in owned])
    merged: dict[int, Array] = {}
    for first, array in zip(firsts, owned, strict=True):
        if first not in merged:
            merged[first] = dataclasses.replace(array, groups=[], sites=Counter())
        for group in array.groups:
            merged[first].add(group)
    ranked = by_time(merged.values())
    numbers = {id(array): number for number, array in enumerate(ranked, 1)}
    ids = (numbers[id(merged[first])] for first in firsts)
    return JobArrays(ranked, [[next(ids) for _ in part.summary.arrays] for part in parts])
