"""Names copies in compiled code, from the source text or else from the variables' values."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from xfertrace.naming.by_source import Candidates, Reader
from xfertrace.naming.by_value import (
    Values,
    by_value,
    held_in_users_code,
    is_parameter,
    parts_of,
)
from xfertrace.naming.candidate_cache import CandidateCache
from xfertrace.naming.checks import Checks, Found
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.holders import Evidence
from xfertrace.naming.name import Name, Naming, Rank, rank_of
from xfertrace.naming.operands import by_operands
from xfertrace.naming.places import user_path
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.calls import Call
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.signatures import HOST_SIDES
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.naming.sycl import entry_into_sycl, read_sycl
from xfertrace.naming.thrust import entry_into_thrust, read_thrust

_MOST_ALIASES = 8


def names_in(evidence: Evidence) -> frozenset[str]:
    """The identifiers in the expressions that held a pointer."""
    return frozenset(part for _, holder in evidence.holders for part in parts_of(holder.expression))


class CompiledNames:
    def __init__(self, stacks: Stacks) -> None:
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
        depth: int = 0,
    ) -> Candidates:
        """Follows a variable of the frame at `depth` out through its callers. The result is cached,
        so do not change it."""
        key = (tuple(frames), depth, call.start, path, path.insides, path.has_offset, held_names)
        if key not in self._followed:
            reader = Reader(frames, self.scopes, self.lines_run, held_names)
            reader.follow(depth, scope, call, path, (), False)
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
        if direction in ("HtoD", "DtoH") and rank_of(host.name) >= Rank.LAST_RESORT:
            with contextlib.suppress(StaleSourceError):
                is_upload = direction == "HtoD"
                if both := by_operands(frames, self.scopes, self.lines_run, is_upload, device.name):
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
        checks = Checks(frames, evidence, self.scopes)
        try:
            written = checks.name_from(read())
        except StaleSourceError as error:
            written = Found(None, str(error), is_general=True)
        if rank_of(written.name) is Rank.OWN:
            return written
        valued = self._from_values(frames, checks)
        if valued and written.name and parts_of(valued.text) == parts_of(written.name.text):
            return written._replace(name=replace(written.name, part=valued.part))
        # A holder may say whose member it is. One that ends in another may be a leftover pointer.
        if valued and written.member not in (None, parts_of(valued.text)[-1]):
            return written
        if rank_of(valued) < rank_of(written.name):
            return written._replace(name=valued, buffer=None)
        if not written.name and evidence.symbol:
            return written._replace(name=Name(plain_name(evidence.symbol), "symbol"))
        return written

    def _from_values(self, frames: Sequence[Frame], checks: Checks) -> Name | None:
        """A holder that is a parameter or a function's result has a better name in a caller."""
        if not (best := checks.values.best()):
            return None
        name, (frame, holder) = checks.values.name_of(best), best
        further = None
        with contextlib.suppress(StaleSourceError):
            if frame and (scope := self.scopes.of(frame)) and holder.path.root in scope.declared:
                depth = frames.index(frame)
                candidates = self.follow(frames, scope, scope.whole_call, holder.path, depth=depth)
                further = checks.name_from(candidates).name
        if not further or further == replace(name, named_by="source"):
            return name
        # A local that is returned is only on its way to the array's own variable.
        is_better = further.rank <= name.rank or not (further.is_last_resort or holder.path.members)
        return replace(further, named_by="value") if is_better else name
