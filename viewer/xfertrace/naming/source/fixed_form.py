"""Rewrites fixed-form Fortran as free form, line for line."""

import re

_FILE = re.compile(r"\.(f|for|ftn|fpp|f77)$", re.IGNORECASE)
# Such a file can also be compiled as free form. These lines would be errors in fixed form.
_FREE_FORM = re.compile(r"^(?:[abe-z]| {1,4}[a-z])|^[^c*!#][^!\n]{0,70}&[ \t]*$", re.I | re.M)
_COMMENT = re.compile(r"[cd*#]|(?! {5}!)\s*(!|$)", re.IGNORECASE)
# The label, the mark of a continuation, and the statement. A tab can stand for the first columns.
_COLUMNS = re.compile(r"[ \d]{0,5}\t([1-9]?)(.*)|.{5}(.)(.*)|()(.*)")
# Columns 73 to 80 once numbered the cards, but most compilers can be told to read code there.
_CARD_NUMBER = re.compile(r"^(.{71}[ ,)'])[ a-z]{0,7}\d{1,8} *$", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r"""^((?:[^!'"]|'[^']*'|"[^"]*")*)!.*""")


def as_free_form(file: str, text: str) -> str:
    if not _FILE.search(file) or _FREE_FORM.search(text):
        return text
    lines: list[str] = []
    last = None
    for line in text.split("\n"):
        if _COMMENT.match(line) or not (found := _COLUMNS.match(_CARD_NUMBER.sub(r"\1", line))):
            lines.append("")
            continue
        mark, statement = (group for group in found.groups() if group is not None)
        if last is not None and mark not in ("", " ", "0"):
            lines[last] += " &"
        last = len(lines)
        lines.append(_TRAILING_COMMENT.sub(r"\1", statement))
    return "\n".join(lines)
