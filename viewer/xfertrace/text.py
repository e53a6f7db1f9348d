"""Strings from a trace are bytes of no known encoding, and may come from anyone."""

import os


def printable(text: str | bytes | os.PathLike[str]) -> str:
    """Spell out undecodable bytes and control characters, so that they can do nothing."""
    decoded = os.fsencode(text).decode("utf-8", "backslashreplace")
    if decoded.isprintable():
        return decoded
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in decoded)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def copies_counted(count: int) -> str:
    return counted(count, "copy", "copies")
