"""Whether a line of Python may copy a view with gaps.

A framework packs such a view into a temporary, which the recorder does not always notice. The copy
must then not be called contiguous.
"""

import re

# A subscript with several axes or a step, and the usual ways of reordering axes.
_STRIDED = r"(\[[^\]]*(,|::)[^\]]*\]|\.(T\b|mT\b|t\(|transpose\(|permute\())"
_STRIDED_TARGET = re.compile(rf"{_STRIDED}\s*(=(?!=)|\.copy_\()")


def may_have_gaps(line: str, array: str, direction: str) -> bool:
    """`array` is the name that the copy has."""
    if direction == "DtoH":
        return bool(_STRIDED_TARGET.search(line))
    return direction == "HtoD" and bool(re.search(rf"(?<![\w.]){re.escape(array)}{_STRIDED}", line))
