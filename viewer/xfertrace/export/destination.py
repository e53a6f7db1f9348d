"""Output files that appear whole or not at all, and never in place of a trace."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from xfertrace.errors import XfertraceError
from xfertrace.trace.jobs import SUFFIX

_TRACE_SUFFIXES = (SUFFIX, f"{SUFFIX}.names")
# The magic, after its field's tag.
_TRACE_START = b"\tXFTRACE\n"


def _is_trace(path: Path) -> bool:
    if path.name.endswith(_TRACE_SUFFIXES):
        return True
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(len(_TRACE_START)) == _TRACE_START


def _target(path: Path) -> Path:
    """A link is followed, so that it stays a link."""
    if path.exists() and not path.is_file():
        raise XfertraceError(f"{path}: not a regular file")
    target = Path(os.path.realpath(path))
    if _is_trace(target):
        raise XfertraceError(f"{path}: that is a trace or has a trace's name; choose another")
    return target


def _remove_if_empty(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()


@contextlib.contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """Files that take the place of `paths` once all are written. Their directory is made."""
    try:
        targets = list(map(_target, paths))
        drafts = [target.with_name(f".xfertrace-{secrets.token_hex(8)}") for target in targets]
        with contextlib.ExitStack() as cleanup:
            for draft in drafts:
                for missing in reversed([p for p in draft.parents if not p.exists()]):
                    missing.mkdir()
                    cleanup.callback(_remove_if_empty, missing)
                cleanup.callback(draft.unlink, missing_ok=True)
            with contextlib.ExitStack() as files:
                yield [files.enter_context(draft.open("xb")) for draft in drafts]
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
    except OSError as error:
        where = paths[0] if len(paths) == 1 else paths[0].parent
        raise XfertraceError(f"{where}: cannot write ({error.strerror or error})") from None
