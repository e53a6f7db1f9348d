"""Names in compiled code: the source text and the variables' values, each checking the other."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence

from xfertrace.naming.binary import Holder
from xfertrace.naming.by_source import Reader, Reading, Readings
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.holders import Evidence
from xfertrace.naming.known_readings import KnownReadings
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users, is_users_source, user_path
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import Path
from xfertrace.naming.source.tokens import is_fortran
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.naming.thrust import entry_into_thrust, is_constructing_vector, read_thrust
from xfertrace.text import printable

# A holder, with the frame that declares it; None for a static variable.
Held = tuple[Frame | None, Holder]


def parts_of(expression: str) -> list[str]:
    return re.split(r"\.|->|%", expression.removeprefix("this->"))


def names_in(evidence: Evidence) -> frozenset[str]:
    """The identifiers in the expressions that held a pointer."""
    return frozenset(part for _, holder in evidence.holders for part in parts_of(holder.expression))


def _is_alive(holder: Holder, frame: Frame, frames: Sequence[Frame]) -> bool:
    """A local has its slot before its declaration is reached, and holds whatever was left there."""
    if holder.is_parameter or holder.file != frame.file or not frame.line:
        return True
    return holder.line < frame.line + is_constructing_vector(frames, frame)


def by_value(held: Held) -> Name:
    frame, holder = held
    function = (frame.function or "") if frame else holder.function
    text = holder.expression
    if is_fortran(holder.file or (frame and frame.file) or ""):
        text = re.sub(r"\.|->", "%", text)
    line = holder.line if function and not holder.is_parameter else 0
    return Name(text.removeprefix("this->"), "value", function, printable(holder.file), line)


def _only(candidates: Sequence[Held]) -> Name | None:
    """A freed pointer can still hold the address of a later array, so two candidates give none."""
    names = {by_value(held) for held in candidates}
    return names.pop() if len(names) == 1 else None


def held_in_users_code(frames: Sequence[Frame], evidence: Evidence) -> list[Held]:
    if not evidence.holders:
        return []
    by_place = {(frame.index, frame.level): frame for frame in frames if is_users(frame)}
    held: list[Held] = []
    for index, holder in evidence.holders:
        if index is None:
            if is_users_source(holder.file):
                held.append((None, holder))
        elif (frame := by_place.get((index, holder.level))) and _is_alive(holder, frame, frames):
            held.append((frame, holder))
    return held


def confirmations(
    reading: Reading, held: Sequence[Held], spellings: Iterable[tuple[Frame, str]]
) -> list[Held]:
    """The holders that are one of a reading's spellings. Two functions may use one name for two
    arrays, so the frame must agree. Only the outermost spelling can be a static variable."""
    outermost = None if reading.is_partial else reading.expressions[-1]
    return [
        (declaring, holder)
        for frame, text in spellings
        for declaring, holder in held
        if parts_of(holder.expression) == parts_of(text)
        and (declaring == frame if declaring else (frame, text) == outermost)
    ]


def _choose(readings: Readings, held: Sequence[Held]) -> tuple[Reading | None, bool]:
    """The one reading that stands, and whether several do."""
    candidates = readings.written + readings.rivals
    if not readings.written or len({reading.name for reading in candidates}) == 1:
        return next(iter(readings.written), None), False
    # What all readings share, such as a helper's parameter, settles nothing.
    shared = set.intersection(*(set(reading.expressions) for reading in candidates))
    confirmed = {
        reading.name: reading
        for reading in candidates
        if confirmations(reading, held, set(reading.expressions) - shared)
    }
    return (confirmed.popitem()[1], False) if len(confirmed) == 1 else (None, True)


class CompiledNames:
    def __init__(self, stacks: Stacks) -> None:
        self.scopes = Scopes(stacks.binaries, stacks.files)
        self.lines_run = stacks.lines_run
        self._known = KnownReadings(self.scopes, self.lines_run)
        self._followed: dict[object, Readings] = {}

    def follow(
        self,
        frames: Sequence[Frame],
        scope: Scope,
        call: Call,
        path: Path,
        held_names: frozenset[str] = frozenset(),
    ) -> Readings:
        """Outward from a variable of the innermost frame. The result is shared."""
        key = (tuple(frames), call.start, path, held_names)
        if key not in self._followed:
            reader = Reader(frames, self.scopes, self.lines_run, held_names)
            reader.follow(0, scope, call, path, (), False)
            self._followed[key] = reader.found
        return self._followed[key]

    def name(
        self, frames: Sequence[Frame], side: str, evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        """The name of one side, and what was in doubt."""
        held_names = names_in(evidence)

        def read() -> Readings:
            if entry_into_thrust(frames):
                return read_thrust(frames, side, self.scopes, self.lines_run, held_names)
            return self._known.of(frames, side, held_names)

        return self.weigh(frames, read, evidence)

    def name_in_batch(self, frames: Sequence[Frame], evidence: Evidence) -> Name | None:
        """The call's own arguments are lists of pointers, so the name is another holder's."""
        held = held_in_users_code(frames, evidence)
        with contextlib.suppress(StaleSourceError):
            if any(self.scopes.of(site) for site in user_path(frames)[:1]):
                own = [entry for entry in held if not entry[1].is_parameter]
                return _only([entry for entry in own if not self._is_mentioned(frames, entry)])
        return None

    def weigh(
        self, frames: Sequence[Frame], read: Callable[[], Readings], evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        held = held_in_users_code(frames, evidence)
        readings, doubt = Readings(), None
        try:
            readings = read()
        except StaleSourceError as error:
            doubt = str(error)

        reading, is_torn = _choose(readings, held)
        if is_torn:
            place = user_path(frames)[0]
            return (
                None,
                f"The call in {place} may stand for several in the source, so it is not named.",
            )
        if reading and not reading.is_partial:
            return self._checked(reading, readings.may_be_shifted, frames, held), doubt
        name = self._from_values(frames, held, bool(reading)) or (reading and reading.name)
        if not name and evidence.symbol:
            name = Name(plain_name(evidence.symbol), "symbol")
        return name or None, doubt

    def _checked(
        self, reading: Reading, may_be_shifted: bool, frames: Sequence[Frame], held: Sequence[Held]
    ) -> Name:
        confirming = confirmations(reading, held, reading.expressions[-1:])
        if confirming and reading.is_undeclared:
            return dataclasses.replace(
                by_value(confirming[0]), text=reading.name.text, named_by="source"
            )
        if may_be_shifted and not confirming:
            return self._from_values(frames, held, True) or reading.name
        return reading.name

    def _is_mentioned(self, frames: Sequence[Frame], held: Held) -> bool:
        declaring, holder = held
        for frame in [declaring] if declaring else filter(is_users, frames):
            with contextlib.suppress(StaleSourceError):
                scope = self.scopes.of(frame)
                if scope and scope.mentions(parts_of(holder.expression)[0]):
                    return True
        return False

    def _from_values(
        self, frames: Sequence[Frame], held: Sequence[Held], has_text: bool
    ) -> Name | None:
        own = [entry for entry in held if not entry[1].is_parameter]
        mentioned = [entry for entry in own if self._is_mentioned(frames, entry)]
        for candidates in (mentioned, [] if has_text else own):
            if candidates:
                return _only([entry for entry in candidates if entry[0] == candidates[0][0]])
        # Only parameters held it. The outermost is the nearest to the array's own name.
        return None if has_text else _only([entry for entry in held if entry[0] == held[-1][0]])
