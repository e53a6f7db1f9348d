"""Output files that appear whole or not at all, and never in place of a trace."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from xfertrace import interruption, scratch
from xfertrace.errors import XfertraceError, shortage_in
from xfertrace.trace.jobs import SUFFIX

_TRACE_SUFFIXES = (SUFFIX, f"{SUFFIX}.names")
# A trace starts with a protobuf field's tag, and then the magic string.
_TRACE_START = b"\tXFTRACE\n"


def _is_trace(path: Path) -> bool:
    if path.name.endswith(_TRACE_SUFFIXES):
        return True
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(len(_TRACE_START)) == _TRACE_START


def _target(path: Path) -> Path:
    """The file to replace. A symbolic link is followed, so that the link itself is kept."""
    if path.exists() and not path.is_file():
        raise XfertraceError(f"{path}: not a regular file")
    target = Path(os.path.realpath(path))
    if _is_trace(target):
        raise XfertraceError(f"{path}: that is a trace or has a trace's name; choose another")
    return target


def _reserve_draft(target: Path, cleanup: contextlib.ExitStack) -> Path:
    cleanup.enter_context(scratch.parents_of(target))
    return cleanup.enter_context(scratch.reserved(target.parent, ".xfertrace-"))


@contextlib.contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """Yields open files that replace `paths` once all are written. It makes missing directories."""
    try:
        targets = list(map(_target, paths))
        with contextlib.ExitStack() as cleanup:
            with contextlib.ExitStack() as files:
                with interruption.postponed():
                    drafts = [_reserve_draft(target, cleanup) for target in targets]
                    opened: list[BinaryIO] = [files.enter_context(d.open("xb")) for d in drafts]
                yield opened
            # An interruption here would leave some new tables beside some of an earlier export.
            with interruption.postponed():
                for draft, target in zip(drafts, targets, strict=True):
                    draft.replace(target)
    except OSError as error:
        where = paths[0] if len(paths) == 1 else paths[0].parent
        reason = error.strerror or str(error)
        raise shortage_in(reason) or XfertraceError(f"{where}: cannot write ({reason})") from None
