"""Strings from a trace are bytes of no known encoding, and may come from anyone."""

import os
from collections.abc import Collection, Iterable, Sequence


def _encoded(text: str | bytes) -> bytes:
    if isinstance(text, bytes):
        return text
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def printable(text: str | bytes | os.PathLike[str]) -> str:
    """Spell out undecodable bytes and control characters, so that they can do nothing."""
    decoded = _encoded(os.fspath(text)).decode("utf-8", "backslashreplace")
    if decoded.isprintable():
        return decoded
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in decoded)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def copies_counted(count: int) -> str:
    return counted(count, "copy", "copies")


def some_of(names: Sequence[str], most: int) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def range_text(numbers: range) -> str:
    """Such as "3" or "0-3"."""
    return f"{numbers[0]}-{numbers[-1]}" if numbers[1:] else f"{numbers[0]}"


def spans(numbers: Iterable[int]) -> str:
    """Such as "0-3, 8"."""
    runs: list[range] = []
    for number in sorted(set(numbers)):
        start = runs.pop().start if runs and runs[-1].stop == number else number
        runs.append(range(start, number + 1))
    return some_of(list(map(range_text, runs)), 8)


def ranks_named(ranks: Collection[int]) -> str:
    """Such as "rank 3" or "ranks 0-3, 8"."""
    return f"{'ranks' if len(ranks) > 1 else 'rank'} {spans(ranks)}"
