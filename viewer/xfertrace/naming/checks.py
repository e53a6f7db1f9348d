"""Checks the names that the source text suggests against the variables that held the pointer."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from xfertrace.naming.by_source import Candidate, Candidates
from xfertrace.naming.by_value import (
    Held,
    Values,
    by_value,
    held_in_users_code,
    is_parameter,
    parts_of,
)
from xfertrace.naming.frame import Frame
from xfertrace.naming.holders import Evidence
from xfertrace.naming.insides import is_host_array
from xfertrace.naming.name import Name
from xfertrace.naming.places import is_called_by_library
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.native import Declared, TypeKind


class Found(NamedTuple):
    """The name of one side, and a warning that says why there is none."""

    name: Name | None
    warning: str | None = None
    # See `Naming`.
    buffer: str | None = None
    # The warning is of the build or of a changed source, which matters even if there is a name.
    is_general: bool = False
    # The member that the text ends in, if it ends in one and that says which array is meant.
    member: str | None = None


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


def _is_plain_pointer(scope: Scope, path: AccessPath) -> bool:
    """A variable that is declared on the call's own line does not count, as it is no holder."""
    declared = scope.declared.get(path.root)
    if not declared or declared.line == scope.frame.line:
        return False
    is_whole = not (path.members or path.insides or path.is_address or path.is_element)
    return is_whole and declared.type.kind in (TypeKind.POINTER, TypeKind.UNSIGNED_64)


class Checks:
    """For one pointer of one copy."""

    def __init__(self, frames: Sequence[Frame], evidence: Evidence, scopes: Scopes) -> None:
        self._frames, self._evidence, self._scopes = frames, evidence, scopes
        self._held = held_in_users_code(frames, evidence)
        self.values = Values(frames, self._held, scopes)

    def name_from(self, candidates: Candidates) -> Found:
        candidate, is_ambiguous = _choose(candidates, self._held)
        if is_ambiguous:
            place = candidates.written[0].expressions[-1][0]
            warning = (
                f"The call in {place} may stand for several in the source, so it is not named."
            )
            return Found(None, warning)
        if not candidate or candidates.is_unfinished:
            return Found(None)
        name, (frame, _) = candidate.name, candidate.expressions[-1]
        if confirming := confirmations(candidate, self._held, candidate.expressions[-1:]):
            if candidate.is_undeclared:
                name = replace(by_value(confirming[0]), text=name.text, named_by="source")
        elif objection := self._objection(candidate, candidates.may_be_shifted):
            return Found(None, objection)
        if self.values.is_alias(frame, candidate.path.root):
            name = replace(name, is_partial=True)
        has_member = not name.is_last_resort and candidate.path.members[-1:] not in ("", "]")
        member = candidate.path.names[-1] if has_member else None
        return Found(name, None, candidates.buffer, member=member)

    def _objection(self, candidate: Candidate, may_be_shifted: bool) -> str | None:
        """Why a candidate that no holder confirms cannot be used, if it cannot."""
        scopes = [self._scopes.of(frame) for frame, _ in candidate.expressions]
        if doubt := next((scope.doubt for scope in scopes if scope and scope.doubt), None):
            return doubt
        spelled = confirmations(candidate, self.values.held, candidate.expressions)
        rivals = [e for e in self.values.held if e not in spelled and _is_rival(e, candidate)]
        is_shifted = may_be_shifted and any(map(self.values.is_mentioned, rivals))
        if is_shifted or (scopes[-1] and self._is_refuted(candidate, scopes[-1], rivals)):
            return (
                f"In {candidate.expressions[-1][0]}, `{candidate.name.text}` did not hold the "
                "pointer that was copied, so that name is not used."
            )
        return None

    def _is_refuted(self, candidate: Candidate, scope: Scope, rivals: Sequence[Held]) -> bool:
        """Whether the search would have found the candidate, had it held the pointer. That is
        certain only of a plain pointer in a frame. Otherwise it takes a rival that did hold it."""
        path, (frame, _) = candidate.path, candidate.expressions[-1]
        kind = scope.type_of(path.root)
        is_array = kind and kind.kind is TypeKind.ARRAY and is_host_array(kind)
        # Two array variables cannot overlap, wherever in them the pointer is.
        if is_array and any(holder.extent for _, holder in rivals):
            return True
        # What a look-up gives is held under some other name, or beyond the search's reach.
        is_looked_up = '"' in path.members or path.is_any_element
        if not self._evidence.is_complete or path.has_offset or is_looked_up:
            return False
        if any(
            declaring == frame and holder.path.root == path.root for declaring, holder in rivals
        ):
            return True
        if scope.kind_of(path) is Declared.GLOBAL or scope.is_static(path.root):
            return bool(rivals)
        # A library such as cuBLAS may copy from a buffer of its own.
        is_certain = _is_plain_pointer(scope, path) and not is_called_by_library(self._frames)
        return self._scopes.is_in_sight(frame, path.root) and (is_certain or bool(rivals))
