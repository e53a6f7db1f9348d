"""Where a source's code may pass to another arm of a branch."""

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
    """For each token of a file, and for the file's end, the index of the first token from there on
    that may start another arm. It is the number of tokens where there is none.

    Such a token is a label or a jump that is in no block opened on the way, or the `else` of a
    block that the way leads out of. Each answer follows from a later token's, so the file is read
    once, backwards.
    """
    ends = _block_ends(texts, fortran)
    # An `else` belongs to an enclosing `if` only while the way has been leaving blocks and calls.
    # Once another statement has begun, it is that statement's. So there is an answer for each case.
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
