"""Names a group of copies, from the side file or else from the sources and debug information."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from xfertrace import native
from xfertrace.naming.by_allocation import name_at_allocation
from xfertrace.naming.compiled import CompiledNames
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.directives import DirectiveNames
from xfertrace.naming.frame import Frame, plain_name
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.holders import Holders
from xfertrace.naming.labels import label_of_global, with_labels
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import is_users
from xfertrace.naming.python.names import PythonNames
from xfertrace.naming.source.signatures import HOST_SIDES
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable

_SIDES = ("SOURCE", "TARGET")


def _key_of_call(stack: int, searched_call: int, direction: str) -> str:
    """How each key begins under which the side file stores names. It is part of that file's
    format."""
    return f"{stack}/{searched_call}/{direction}"


def _key(group: GroupKey) -> str:
    key = _key_of_call(group.stack, group.searched_call, group.direction)
    if group.directive:
        return f"{key}/{group.directive}/{group.role}/{','.join(map(str, group.items))}"
    return key if group.searched_item is None else f"{key}/{group.searched_item}"


def _whose(frames: Sequence[Frame]) -> str:
    """The end of such a key. Names depend on which frames are the user's, so it lists those if they
    are not the usual ones."""
    if all(frame.is_mine is None for frame in frames):
        return ""
    return "@" + ",".join(str(index) for index, frame in enumerate(frames) if is_users(frame))


class Namer:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._definitions = stacks.definitions
        self._holders = Holders(stacks)
        self._compiled = CompiledNames(stacks)
        self._python = PythonNames(stacks)
        self._directives = DirectiveNames(stacks, self._compiled, self._holders)

    def path(self, stack: int, directive_id: int) -> list[Frame]:
        """The user's call site, then its callers."""
        path = self._stacks.user_path(stack)
        directive = self._definitions.directives.get(directive_id)
        site = directive and self._directives.site(directive, path)
        return [site, *path[1:]] if site else path

    def name(self, group: GroupKey) -> Naming:
        host, device = self._file(group), self._device_global(group)
        if device and (own := self._directives.start_up(device, group)):
            return own
        naming = self._stored(
            _key(group), group.stack, lambda frames: self._from_evidence(group, frames)
        )
        from_memory, to_memory = (device, host) if group.direction == "DtoH" else (host, device)
        labels = self._definitions.labels
        return with_labels(
            replace(naming, source=naming.source or from_memory, target=naming.target or to_memory),
            group.direction,
            labels.get(group.source_label) or label_of_global(from_memory),
            labels.get(group.target_label) or label_of_global(to_memory),
        )

    def name_at_allocation(self, stack: int) -> Name | None:
        """The variable that took the device memory which a stack allocated."""
        if not any(is_users(site) and site.module for site in self._stacks.user_path(stack)[:1]):
            return None

        def find(frames: Sequence[Frame]) -> Naming:
            return name_at_allocation(frames, self._stacks)

        return self._stored(f"{stack}/allocation", stack, find).target

    def name_behind_buffer(self, group: GroupKey) -> tuple[Name | None, str | None]:
        """Names the array that was copied into or out of the group's pinned buffer. The second
        result is a warning."""
        if label := self._definitions.labels.get(group.staging_label):
            return label.name, None
        side = "SOURCE" if group.direction == "HtoD" else "TARGET"

        def find(frames: Sequence[Frame]) -> Naming:
            if self._is_users_python(group.staging_stack):
                return self._python.name(frames, "HtoH")
            evidence = self._holders.of(Pointer(side=side, staging=group.staging_search))
            found = self._compiled.name(frames, HOST_SIDES[side], "HtoH", evidence)
            return Naming(found.name, found.name, found.warning)

        key = _key_of_call(group.staging_stack, group.staging_search, group.direction) + "/staging"
        naming = self._stored(key, group.staging_stack, find)
        return naming.source if side == "SOURCE" else naming.target, naming.doubt

    def name_in_python(self, stack: int, direction: str) -> Naming:
        """What the source text would call a copy from that stack."""
        if not self._is_users_python(stack):
            return Naming()
        key = _key_of_call(stack, 0, direction)
        return self._stored(key, stack, lambda frames: self._python.name(frames, direction))

    def _is_users_python(self, stack: int) -> bool:
        return any(site.position for site in self._stacks.user_path(stack)[:1] if is_users(site))

    @staticmethod
    def _file(group: GroupKey) -> Name | None:
        path = printable(group.mapped_file or "")
        return Name(PurePosixPath(path).name, "file", "", path) if path else None

    def _device_global(self, group: GroupKey) -> Name | None:
        symbol = self._definitions.strings.get(group.device_global or 0)
        return Name(plain_name(printable(native.demangled(symbol))), "symbol") if symbol else None

    def _stored(self, key: str, stack: int, find: Callable[[Sequence[Frame]], Naming]) -> Naming:
        """Takes the names from the side file, or else finds and stores them."""
        frames = self._stacks.frames(stack)
        side_file, key = self._stacks.side_file, key + _whose(frames)
        stored = side_file.naming(key)
        # If a problem left it without a name, try again: a newer Python may now parse the script.
        is_final = stored and (stored.source or stored.target or not stored.doubt)
        is_outdated = stored and not stored.is_current and self._has_sources(frames)
        if stored and is_final and not is_outdated and not self._stacks.files.is_mapped:
            return stored
        naming = find(frames)
        # If the binary or a source has changed, the stored names are better than any found now.
        stale = self._stacks.binaries.stale
        if stale and any(frame.module in stale for frame in frames if is_users(frame)):
            return stored or naming
        if stored and is_final and naming.doubt:
            return stored
        side_file.add_naming(key, naming)
        return naming

    def _has_sources(self, frames: Sequence[Frame]) -> bool:
        """Whether names in compiled code could be worked out again."""
        own = [frame for frame in frames if is_users(frame) and frame.module and frame.file]
        try:
            return bool(own) and all(
                (scope := self._stacks.scopes.of(f)) and not scope.doubt for f in own
            )
        except StaleSourceError:
            return False

    def _from_evidence(self, group: GroupKey, frames: Sequence[Frame]) -> Naming:
        item = group.searched_item
        if group.directive:
            directive = self._definitions.directives.get(group.directive)
            return self._directives.name(directive, group, frames) if directive else Naming()
        if self._is_users_python(group.stack):
            return self._python.name(frames, group.direction)
        evidence = {
            side: self._holders.of(Pointer(group.searched_call, side, item or 0)) for side in _SIDES
        }
        if item is not None:
            source, target = (
                self._compiled.name_in_batch(frames, evidence[side]) for side in _SIDES
            )
            return Naming(source, target)
        return self._compiled.name_both(frames, group.direction, evidence)
