"""Names copies in compiled code, by checking the source text against the variables' values."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence

from xfertrace.naming.binary import Holder
from xfertrace.naming.by_source import Candidate, Candidates, Reader
from xfertrace.naming.candidate_cache import CandidateCache
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.holders import Evidence
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_users, is_users_source, user_path
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.signatures import HOST_SIDES
from xfertrace.naming.source.tokens import is_fortran
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.naming.sycl import entry_into_sycl, read_sycl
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
    """Returns whether the holder had been declared when the call was made. A local's stack slot
    exists before its declaration is reached, and may still hold a pointer from earlier code."""
    if holder.is_parameter or holder.file != frame.file or not frame.line:
        return True
    return holder.line < frame.line + is_constructing_vector(frames, frame)


def by_value(held: Held) -> Name:
    """Returns the name of a holder, for use where the source text gives none."""
    frame, holder = held
    function = (frame.function or "") if frame else holder.function
    text = holder.expression
    if is_fortran(holder.file or (frame and frame.file) or ""):
        text = re.sub(r"\.|->", "%", text)
    line = holder.line if function and not holder.is_parameter else 0
    return Name(text.removeprefix("this->"), "value", function, printable(holder.file), line)


def _only(holders: Sequence[Held]) -> Name | None:
    """Returns a name only if all holders agree on it. A freed pointer can still hold the address of
    a later array, so with two names there is no telling which is right."""
    names = {by_value(held) for held in holders}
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
    candidate: Candidate, held: Sequence[Held], spellings: Iterable[tuple[Frame, str]]
) -> list[Held]:
    """Returns the holders that match one of `spellings` of the candidate. Two functions may use one
    name for different arrays, so the frame must match too. A static variable has no frame, and can
    only match the outermost spelling."""
    outermost = None if candidate.is_partial else candidate.expressions[-1]
    return [
        (declaring, holder)
        for frame, text in spellings
        for declaring, holder in held
        if parts_of(holder.expression) == parts_of(text)
        and (declaring == frame if declaring else (frame, text) == outermost)
    ]


def _choose(candidates: Candidates, held: Sequence[Held]) -> tuple[Candidate | None, bool]:
    """Returns the candidate to use, if any, and whether the choice was ambiguous."""
    every = candidates.written + candidates.alternatives
    if not candidates.written or len({candidate.name for candidate in every}) == 1:
        return next(iter(candidates.written), None), False
    # A holder of a spelling that all candidates share, such as a helper's parameter, would confirm
    # them all, so it is not counted.
    shared = set.intersection(*(set(candidate.expressions) for candidate in every))
    confirmed = {
        candidate.name: candidate
        for candidate in every
        if confirmations(candidate, held, set(candidate.expressions) - shared)
    }
    return (confirmed.popitem()[1], False) if len(confirmed) == 1 else (None, True)


class CompiledNames:
    def __init__(self, stacks: Stacks) -> None:
        self.scopes = Scopes(stacks.binaries, stacks.files)
        self.lines_run = stacks.lines_run
        self._cache = CandidateCache(self.scopes, self.lines_run)
        self._followed: dict[object, Candidates] = {}

    def follow(
        self,
        frames: Sequence[Frame],
        scope: Scope,
        call: Call,
        path: AccessPath,
        held_names: frozenset[str] = frozenset(),
    ) -> Candidates:
        """Follows a variable of the innermost frame out through its callers. The result is cached,
        so do not change it."""
        key = (tuple(frames), call.start, path, held_names)
        if key not in self._followed:
            reader = Reader(frames, self.scopes, self.lines_run, held_names)
            reader.follow(0, scope, call, path, (), False)
            self._followed[key] = reader.found
        return self._followed[key]

    def name(
        self, frames: Sequence[Frame], side: str, evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        """Returns the name of the copy's source or target, and a warning if evidence
        was rejected."""
        held_names = names_in(evidence)

        def read() -> Candidates:
            if side in HOST_SIDES and entry_into_thrust(frames):
                return read_thrust(frames, side, self.scopes, self.lines_run, held_names)
            if side in HOST_SIDES and entry_into_sycl(frames):
                return read_sycl(frames, side, self.scopes, self.lines_run, held_names)
            return self._cache.of(frames, side, held_names)

        return self.choose_name(frames, read, evidence)

    def name_in_batch(self, frames: Sequence[Frame], evidence: Evidence) -> Name | None:
        """Names one copy of a batched call. The call's arguments are only arrays of pointers, so
        the name comes from a holder that the call does not mention."""
        held = held_in_users_code(frames, evidence)
        with contextlib.suppress(StaleSourceError):
            if any(self.scopes.of(site) for site in user_path(frames)[:1]):
                own = [entry for entry in held if not entry[1].is_parameter]
                return _only([entry for entry in own if not self._is_mentioned(frames, entry)])
        return None

    def choose_name(
        self, frames: Sequence[Frame], read: Callable[[], Candidates], evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        """Returns a name and a warning, either of which may be None. A complete candidate from the
        source text is preferred, then a holder, then a partial candidate, and last an ELF symbol.
        """
        held = held_in_users_code(frames, evidence)
        candidates, warning = Candidates(), None
        try:
            candidates = read()
        except StaleSourceError as error:
            warning = str(error)

        candidate, is_ambiguous = _choose(candidates, held)
        if is_ambiguous:
            place = user_path(frames)[0]
            return (
                None,
                f"The call in {place} may stand for several in the source, so it is not named.",
            )
        if candidate and not candidate.is_partial:
            return self._checked(candidate, candidates.may_be_shifted, frames, held), warning
        name = self._from_values(frames, held, bool(candidate)) or (candidate and candidate.name)
        if not name and evidence.symbol:
            name = Name(plain_name(evidence.symbol), "symbol")
        return name or None, warning

    def _checked(
        self,
        candidate: Candidate,
        may_be_shifted: bool,
        frames: Sequence[Frame],
        held: Sequence[Held],
    ) -> Name:
        confirming = confirmations(candidate, held, candidate.expressions[-1:])
        if confirming and candidate.is_undeclared:
            return dataclasses.replace(
                by_value(confirming[0]), text=candidate.name.text, named_by="source"
            )
        if may_be_shifted and not confirming:
            return self._from_values(frames, held, True) or candidate.name
        return candidate.name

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
        """Names a copy from its holders, preferring one that the calling statement mentions. If the
        source gave a partial candidate (`has_text`), no other holder may override that."""
        own = [entry for entry in held if not entry[1].is_parameter]
        mentioned = [entry for entry in own if self._is_mentioned(frames, entry)]
        for holders in (mentioned, [] if has_text else own):
            if holders:
                return _only([entry for entry in holders if entry[0] == holders[0][0]])
        # Only parameters held the pointer. The outermost of them is closest to the array's owner.
        return None if has_text else _only([entry for entry in held if entry[0] == held[-1][0]])
