"""Names in compiled code: the source text and the variables' values, each checking the other."""

import contextlib
import re
from collections.abc import Sequence

from xfertrace.naming.binary import Holder
from xfertrace.naming.by_source import Reading, Readings, Scopes, read_stack
from xfertrace.naming.holders import Evidence
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users, is_users_source, user_path
from xfertrace.naming.source.tokens import is_fortran
from xfertrace.naming.source_files import SourceFiles, StaleSourceError
from xfertrace.naming.stacks import Frame, Stacks, plain_name
from xfertrace.text import printable

# A holder, with the frame that declares it; None for a static variable.
_Held = tuple[Frame | None, Holder]


def _parts(expression: str) -> list[str]:
    return re.split(r"\.|->|%", expression.removeprefix("this->"))


def _is_alive(holder: Holder, frame: Frame) -> bool:
    """A local has its slot before its declaration is reached, and holds whatever was left there."""
    if holder.is_parameter or holder.file != frame.file or not frame.line:
        return True
    return holder.line < frame.line


def _by_value(held: _Held) -> Name:
    frame, holder = held
    function = (frame.function or "") if frame else ""
    text = holder.expression.removeprefix("this->")
    if frame and is_fortran(frame.file or ""):
        text = "%".join(_parts(text))
    return Name(text, "value", function, printable(holder.file))


def _only(candidates: Sequence[_Held]) -> Name | None:
    """A freed pointer can still hold the address of a later array, so two candidates give none."""
    names = {_by_value(held) for held in candidates}
    return names.pop() if len(names) == 1 else None


class CompiledNames:
    def __init__(self, stacks: Stacks, files: SourceFiles) -> None:
        self._scopes = Scopes(stacks.binaries, files)
        self._lines_run = {(frame.file, frame.line) for frame in stacks.all_frames()}

    def name(
        self, frames: Sequence[Frame], side: str, evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        """The name of one side, and what was in doubt."""
        held = self._in_users_code(frames, evidence)
        readings, doubt = Readings(), None
        try:
            readings = read_stack(frames, side, self._scopes, self._lines_run)
        except StaleSourceError as error:
            doubt = str(error)

        reading, is_torn = self._choose(readings, held)
        if reading and not reading.is_partial:
            return reading.name, doubt
        if is_torn:
            place = user_path(frames)[0]
            return (
                None,
                f"The call in {place} may stand for several in the source, so it is not named.",
            )
        name = self._from_values(frames, held, bool(reading)) or (reading and reading.name)
        if not name and evidence.symbol:
            name = Name(plain_name(evidence.symbol), "symbol")
        return name or None, doubt

    @staticmethod
    def _in_users_code(frames: Sequence[Frame], evidence: Evidence) -> list[_Held]:
        by_place = {(frame.index, frame.level): frame for frame in frames if is_users(frame)}
        held: list[_Held] = []
        for index, holder in evidence.holders:
            if index is None:
                if is_users_source(holder.file):
                    held.append((None, holder))
            elif (frame := by_place.get((index, holder.level))) and _is_alive(holder, frame):
                held.append((frame, holder))
        return held

    @staticmethod
    def _choose(readings: Readings, held: Sequence[_Held]) -> tuple[Reading | None, bool]:
        """The one reading that stands, and whether several do."""
        candidates = readings.written + readings.rivals
        if not readings.written or len({reading.name for reading in candidates}) == 1:
            return next(iter(readings.written), None), False
        values = [_parts(holder.expression) for _, holder in held]
        # What all readings share, such as a helper's parameter, settles nothing.
        shared = set.intersection(*(set(reading.expressions) for reading in candidates))
        confirmed = {
            reading.name: reading
            for reading in candidates
            if any(_parts(spelled) in values for spelled in set(reading.expressions) - shared)
        }
        return (confirmed.popitem()[1], False) if len(confirmed) == 1 else (None, True)

    def _is_mentioned(self, frames: Sequence[Frame], held: _Held) -> bool:
        declaring, holder = held
        for frame in [declaring] if declaring else filter(is_users, frames):
            with contextlib.suppress(StaleSourceError):
                scope = self._scopes.of(frame)
                if scope and scope.mentions(_parts(holder.expression)[0]):
                    return True
        return False

    def _from_values(
        self, frames: Sequence[Frame], held: Sequence[_Held], has_text: bool
    ) -> Name | None:
        own = [entry for entry in held if not entry[1].is_parameter]
        mentioned = [entry for entry in own if self._is_mentioned(frames, entry)]
        for candidates in (mentioned, [] if has_text else own):
            if candidates:
                return _only([entry for entry in candidates if entry[0] == candidates[0][0]])
        # Only parameters held it. The outermost is the nearest to the array's own name.
        return None if has_text else _only([entry for entry in held if entry[0] == held[-1][0]])
