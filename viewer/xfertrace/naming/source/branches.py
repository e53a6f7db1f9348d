"""Finds where one arm of a branch may end and another begin, without parsing the code."""

from collections.abc import Sequence

from xfertrace.naming.source.tokens import CLOSING, OPENING

_JUMPS_AND_LABELS = (":", "case", "return", "break", "continue", "goto")


def _block_ends(texts: Sequence[str], fortran: bool) -> dict[int, int]:
    """For each token that opens a bracket or a Fortran `if` block, the one that closes it."""
    ends = {}
    opened = []
    for index, text in enumerate(texts):
        ends_if = fortran and (
            text == "endif" or (text == "end" and "if" in texts[index + 1 : index + 2])
        )
        if text in OPENING or (fortran and text == "then"):
            opened.append(index)
        elif opened and (text in CLOSING or ends_if):
            ends[opened.pop()] = index
    return ends | dict.fromkeys(opened, len(texts) - 1)


def next_arms(texts: Sequence[str], fortran: bool) -> list[int]:
    """Returns, for each token and for the end of the file, the index of the first token from there
    on that may start another arm of a branch. Where there is none, it is the number of tokens.

    Imagine scanning forward from the token, and skipping each block that opens on the way. The scan
    stops at a label, at a jump, or at the `else` of an `if` that encloses the token. Each result
    follows from that of a later token, so one backward pass gives them all.
    """
    ends = _block_ends(texts, fortran)
    # An `else` belongs to an enclosing `if` only if the scan has passed nothing but closing
    # brackets and semicolons. Once another statement has begun, the `else` belongs to that
    # statement. `leaving` has the results for the first state of the scan, and `in_statement` for
    # the second.
    leaving = [len(texts)] * (len(texts) + 1)
    in_statement = leaving.copy()
    for index in reversed(range(len(texts))):
        text, after = texts[index], ends.get(index, index) + 1
        is_else = text in ("else", "elseif")
        if text in _JUMPS_AND_LABELS or (is_else and fortran):
            leaving[index] = in_statement[index] = index
            continue
        in_statement[index] = (leaving if text == "}" else in_statement)[after]
        if is_else:
            leaving[index] = index
        else:
            leaving[index] = (leaving if text in (")", "}", ";") else in_statement)[after]
    return leaving
