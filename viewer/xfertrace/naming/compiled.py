"""Names copies in compiled code, by checking the source text against the variables' values."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from xfertrace.naming.by_source import Candidate, Candidates, Reader
from xfertrace.naming.by_value import (
    Held,
    Values,
    by_value,
    held_in_users_code,
    is_parameter,
    parts_of,
)
from xfertrace.naming.candidate_cache import CandidateCache
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.holders import Evidence
from xfertrace.naming.insides import is_host_array
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.operands import by_operands
from xfertrace.naming.places import is_called_by_library, user_path
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.signatures import HOST_SIDES
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.naming.sycl import entry_into_sycl, read_sycl
from xfertrace.naming.thrust import entry_into_thrust, read_thrust
from xfertrace.native import Declared, TypeKind

_MOST_ALIASES = 8


class Found(NamedTuple):
    """The name of one side, and a warning that says why there is none."""

    name: Name | None
    warning: str | None = None
    # See `Naming`.
    buffer: str | None = None
    # The warning is of the build or of a changed source, which matters even if there is a name.
    is_general: bool = False
    # The text was followed only as far as a parameter.
    is_partial: bool = False


def names_in(evidence: Evidence) -> frozenset[str]:
    """The identifiers in the expressions that held a pointer."""
    return frozenset(part for _, holder in evidence.holders for part in parts_of(holder.expression))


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


def _is_rival(held: Held, candidate: Candidate) -> bool:
    """A struct has the address of its first member, so it does not speak against that."""
    own, written = parts_of(held[1].expression), parts_of(candidate.expressions[-1][1])
    return not is_parameter(held[1]) and own != written[: len(own)]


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
        self._stacks = stacks
        self.scopes = stacks.scopes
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
        """Follows a variable of the scope's frame out through its callers. The result is cached, so
        do not change it."""
        key = (tuple(frames), scope, call.start, path, path.insides, path.has_offset, held_names)
        if key not in self._followed:
            reader = Reader(frames, self.scopes, self.lines_run, held_names)
            places = [(frame.module, frame.address, frame.level) for frame in frames]
            own = scope.frame
            reader.follow(
                places.index((own.module, own.address, own.level)), scope, call, path, (), False
            )
            self._followed[key] = reader.found
        return self._followed[key]

    def name(self, frames: Sequence[Frame], side: str, direction: str, evidence: Evidence) -> Found:
        """Names the copy's source or target."""
        held_names = names_in(evidence)

        def read() -> Candidates:
            if side in HOST_SIDES and entry_into_thrust(frames):
                return read_thrust(frames, side, self.scopes, self.lines_run, held_names)
            if side in HOST_SIDES and entry_into_sycl(frames):
                return read_sycl(frames, side, self.scopes, self.lines_run, held_names)
            return self._cache.of(frames, side, direction, held_names)

        return self._find(frames, read, evidence)

    def name_both(
        self, frames: Sequence[Frame], direction: str, evidence: Mapping[str, Evidence]
    ) -> Naming:
        """`evidence` has that of the "SOURCE" and that of the "TARGET"."""
        found = {side: self.name(frames, side, direction, own) for side, own in evidence.items()}
        host_side, device_side = (
            ("SOURCE", "TARGET") if direction == "HtoD" else ("TARGET", "SOURCE")
        )
        host, device = found[host_side], found[device_side]
        if direction in ("HtoD", "DtoH") and not (host.name and host.name.rank < 2):
            with contextlib.suppress(StaleSourceError):
                follow = functools.partial(self.follow, frames)
                if both := by_operands(
                    frames, self.scopes, direction == "HtoD", device.name, follow
                ):
                    buffer = both.buffer if evidence[host_side].is_complete else None
                    found[host_side] = host = Found(both.host, buffer=buffer)
                    found[device_side] = Found(both.device)
        values = Values(frames, held_in_users_code(frames, evidence[host_side]), self.scopes)
        owners = [entry for entry in values.held if not is_parameter(entry[1])]
        extents = (
            entry[1].extent
            for entry in owners
            if by_value(entry).text == (host.name and host.name.text)
        )
        return Naming(
            found["SOURCE"].name,
            found["TARGET"].name,
            next(filter(None, (own.warning for own in found.values())), None),
            tuple(sorted({by_value(entry).text for entry in owners})[:_MOST_ALIASES]),
            max(extents, default=0),
            host.buffer,
        )

    def name_in_batch(self, frames: Sequence[Frame], evidence: Evidence) -> Name | None:
        """Names one copy of a batched call. The call's arguments are only arrays of pointers, so
        the name comes from a holder that the call does not mention."""
        values = Values(frames, held_in_users_code(frames, evidence), self.scopes)
        with contextlib.suppress(StaleSourceError):
            if any(self.scopes.of(site) for site in user_path(frames)[:1]):
                own = [entry for entry in values.held if not is_parameter(entry[1])]
                best = values.best(entry for entry in own if not values.is_mentioned(entry))
                return best and values.name_of(best)
        return None

    def choose_name(
        self, frames: Sequence[Frame], read: Callable[[], Candidates], evidence: Evidence
    ) -> tuple[Name | None, str | None]:
        """Returns a name and a warning, either of which may be None."""
        return self._find(frames, read, evidence)[:2]

    def _find(
        self, frames: Sequence[Frame], read: Callable[[], Candidates], evidence: Evidence
    ) -> Found:
        found = self._best(frames, read, evidence)
        if warning := self.scopes.lack_of_variables(frames):
            return found._replace(warning=warning, is_general=True)
        return found._replace(warning=None) if found.name and not found.is_general else found

    def _best(
        self, frames: Sequence[Frame], read: Callable[[], Candidates], evidence: Evidence
    ) -> Found:
        """The source's name is used if the values agree with it and know of no better one. An ELF
        symbol comes last."""
        held = held_in_users_code(frames, evidence)
        values = Values(frames, held, self.scopes)
        written = self._from_text(frames, read, held, values, evidence)
        if written.name and written.name.rank == 0:
            return written
        valued = self._from_values(frames, held, values, evidence)
        if valued and written.name and parts_of(valued.text) == parts_of(written.name.text):
            return written._replace(name=replace(written.name, part=valued.part))
        if valued and (not written.name or valued.rank < written.name.rank + written.is_partial):
            return written._replace(name=valued, buffer=None)
        if not written.name and evidence.symbol:
            return written._replace(name=Name(plain_name(evidence.symbol), "symbol"))
        return written

    def _from_text(
        self,
        frames: Sequence[Frame],
        read: Callable[[], Candidates],
        held: Sequence[Held],
        values: Values,
        evidence: Evidence,
    ) -> Found:
        try:
            candidates = read()
        except StaleSourceError as error:
            return Found(None, str(error), is_general=True)
        candidate, is_ambiguous = _choose(candidates, held)
        if is_ambiguous:
            place = candidates.written[0].expressions[-1][0]
            warning = (
                f"The call in {place} may stand for several in the source, so it is not named."
            )
            return Found(None, warning)
        if not candidate or candidates.is_unfinished:
            return Found(None)
        name, (frame, _) = candidate.name, candidate.expressions[-1]
        if confirming := confirmations(candidate, held, candidate.expressions[-1:]):
            if candidate.is_undeclared:
                name = replace(by_value(confirming[0]), text=name.text, named_by="source")
        elif objection := self._objection(frames, candidate, candidates, values, evidence):
            return Found(None, objection)
        if values.is_alias(_among(frames, frame), candidate.path.root):
            name = replace(name, is_last_resort=True)
        return Found(
            name, None, candidates.buffer, is_partial=candidate.is_partial and name.rank < 2
        )

    def _objection(
        self,
        frames: Sequence[Frame],
        candidate: Candidate,
        candidates: Candidates,
        values: Values,
        evidence: Evidence,
    ) -> str | None:
        """Why a candidate that no holder confirms cannot be used, if it cannot."""
        scopes = [self.scopes.of(frame) for frame, _ in candidate.expressions]
        if doubt := next((scope.doubt for scope in scopes if scope and scope.doubt), None):
            return doubt
        spelled = confirmations(candidate, values.held, candidate.expressions)
        rivals = [e for e in values.held if e not in spelled and _is_rival(e, candidate)]
        is_shifted = candidates.may_be_shifted and any(map(values.is_mentioned, rivals))
        if is_shifted or (
            scopes[-1] and self._is_refuted(frames, candidate, scopes[-1], rivals, evidence)
        ):
            return (
                f"In {candidate.expressions[-1][0]}, `{candidate.name.text}` did not hold the "
                "pointer that was copied, so that name is not used."
            )
        return None

    def _is_refuted(
        self,
        frames: Sequence[Frame],
        candidate: Candidate,
        scope: Scope,
        rivals: Sequence[Held],
        evidence: Evidence,
    ) -> bool:
        """Whether the search would have found the candidate, had it held the pointer. That is
        certain only of a plain pointer. For a member, it takes another variable that did hold
        it."""
        path, frame = candidate.path, _among(frames, scope.frame)
        kind = scope.type_of(path.root)
        # Two array variables cannot overlap, wherever in them the pointer is.
        if (
            kind
            and kind.kind is TypeKind.ARRAY
            and is_host_array(kind)
            and any(e[1].extent for e in rivals)
        ):
            return True
        if not evidence.is_complete or path.has_offset or not frame:
            return False
        is_global = scope.kind_of(path) is Declared.GLOBAL or scope.is_static(path.root)
        # What a look-up gives is held under some other name, or beyond the search's reach.
        if '"' in path.members or path.is_any_element:
            return False
        if any(entry[0] == frame and entry[1].path.root == path.root for entry in rivals):
            return True
        if not is_global and not self.scopes.is_in_sight(frame, path.root):
            return False
        is_plain = bool(kind and kind.kind in (TypeKind.POINTER, TypeKind.UNSIGNED_64))
        is_plain = is_plain and not (
            path.members or path.insides or path.is_address or path.is_element
        )
        # A variable that is declared on the call's own line is not taken as a holder.
        is_plain = is_plain and scope.declared[path.root].line != frame.line
        if is_plain and not is_global and not is_called_by_library(frames):
            return True
        return bool(rivals)

    def _from_values(
        self, frames: Sequence[Frame], held: Sequence[Held], values: Values, evidence: Evidence
    ) -> Name | None:
        """A holder that is a parameter or a function's result has a better name in a caller."""
        if not (best := values.best()):
            return None
        name, (frame, holder) = values.name_of(best), best
        with contextlib.suppress(StaleSourceError):
            if frame and (scope := self.scopes.of(frame)) and holder.path.root in scope.declared:

                def read() -> Candidates:
                    return self.follow(frames, scope, scope.whole_call, holder.path)

                further = self._from_text(frames, read, held, values, evidence).name
                if not further or further == replace(name, named_by="source"):
                    return name
                # A local that is returned is only on its way to the array's own variable.
                if further.rank <= name.rank or not (further.is_last_resort or holder.path.members):
                    return replace(further, named_by="value")
        return name


def _among(frames: Sequence[Frame], frame: Frame) -> Frame | None:
    """A scope is shared by all stacks that pass through its call, and has the first one's frame."""
    place = frame.module, frame.address, frame.level
    return next((own for own in frames if (own.module, own.address, own.level) == place), None)
