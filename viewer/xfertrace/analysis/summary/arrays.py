"""The same array of several processes is one row."""

from collections.abc import Sequence
from dataclasses import dataclass

from xfertrace.analysis.rows import by_time
from xfertrace.analysis.summary.model import Part
from xfertrace.naming.arrays import Array, join_arrays


@dataclass(frozen=True)
class JobArrays:
    ranked: list[Array]
    # For each part, the id of the row that each of its arrays went into.
    ids: list[list[int]]


def merge_arrays(parts: Sequence[Part]) -> JobArrays:
    arrays = [array for part in parts for array in part.summary.arrays]
    # One rank may have seen that two calls copy one array, while another made only one of them.
    joined = join_arrays(arrays, [array.keys for array in arrays])
    ranked = by_time(dict.fromkeys(joined))
    numbers = {array: number for number, array in enumerate(ranked, 1)}
    ids = (numbers[array] for array in joined)
    return JobArrays(ranked, [[next(ids) for _ in part.summary.arrays] for part in parts])
