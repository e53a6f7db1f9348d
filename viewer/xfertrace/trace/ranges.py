"""Finds the NVTX range that --range names."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from xfertrace import progress
from xfertrace.cache import Entry
from xfertrace.errors import XfertraceError
from xfertrace.text import printable, some_of
from xfertrace.trace.decoding import decode
from xfertrace.trace.jobs import TraceFile

_MOST_LISTED = 20
_NO_RANGES = (
    "it has no NVTX range that ended while it was recorded. With a bare preload, set"
    " NVTX_INJECTION64_PATH=$(xfertrace lib) too"
)
# What tells `step 12` from `step 13`.
_NUMBER = re.compile(r"[\s_#:=-]*[0-9]+$")


def _names_in(file: TraceFile) -> dict[str, list[int]]:
    """The string ids of each name of a range. The whole file is decoded, so this is cached."""
    entry = Entry("ranges", [file], file.snapshot)
    if stored := entry.load():
        return dict(json.loads(stored))
    texts: dict[int, bytes] = {}
    used: set[int] = set()
    for tables, _ in decode(file.path, file.snapshot):
        texts |= {row["id"]: row["text"] for row in tables["strings"].to_pylist()}
        used |= {row["name"] for row in tables["ranges"].to_pylist()}
    names = defaultdict(list)
    for number in sorted(used & texts.keys()):
        names[printable(texts[number])].append(number)
    entry.store(json.dumps(names).encode())
    return names


def _missing(wanted: str, names: Sequence[str]) -> XfertraceError:
    stems = list(dict.fromkeys(_NUMBER.sub("", name) or name for name in names))
    shown = names if len(names) <= _MOST_LISTED else stems
    known = some_of([f"'{name}'" for name in shown], _MOST_LISTED)
    has = f"its ranges are {known}" if known else _NO_RANGES
    return XfertraceError(f"this job has no range '{wanted}'; {has}")


def names_meant(wanted: str, names: Collection[str]) -> set[str]:
    """If no range has exactly that name, it stands for those that add a number to it."""
    if wanted in names:
        return {wanted}
    return {name for name in names if wanted and _NUMBER.sub("", name) == wanted}


def ranges_named(files: Sequence[TraceFile], name: str) -> dict[TraceFile, frozenset[int]]:
    """For each file that has the range, the string ids of its name."""
    wanted, own = printable(name), {}
    with progress.step("Finding ranges", len(files)) as step:
        for file in files:
            own[file] = _names_in(file)
            step.advance()
    names = list(dict.fromkeys(name for each in own.values() for name in each))
    if not (meant := names_meant(wanted, names)):
        raise _missing(wanted, names)
    ids = {
        file: frozenset(number for name in meant & each.keys() for number in each[name])
        for file, each in own.items()
    }
    return {file: numbers for file, numbers in ids.items() if numbers}
