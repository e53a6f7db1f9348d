"""Which copies belong to one array."""

import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from xfertrace.components import first_of_each_component
from xfertrace.naming.buffers import name_by_buffer
from xfertrace.naming.described import Described
from xfertrace.naming.description import Describer, Description
from xfertrace.naming.frame import Frame
from xfertrace.naming.groups import Group, GroupKey, Labels
from xfertrace.naming.name import Name, Rank, rank_of
from xfertrace.naming.namer import Namer
from xfertrace.naming.parts import number_parts
from xfertrace.naming.places import is_users
from xfertrace.naming.python.objects import ObjectNames, identity_of_global
from xfertrace.naming.source.tokens import is_fortran
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Process, Row

_GROUPS = """
    SELECT g.* EXCLUDE (first_id, item_list, file_mapping),
        coalesce(l.items, []) AS items, file.path AS mapped_file
    FROM merged_groups() g
    LEFT JOIN (
        SELECT process, item_list, list(item ORDER BY position) AS items FROM item_lists
        GROUP BY ALL
    ) l USING (process, item_list)
    LEFT JOIN raw.file_mappings file ON file.process = g.process AND file.id = g.file_mapping
    ORDER BY start, first_id
"""


@dataclass(eq=False)
class Array:
    """One array, in one direction of copying. A path is a call site and then its callers."""

    direction: str
    path: list[Frame]
    allocation_path: list[Frame]
    host: Name | None
    device: Name | None
    # See `Description`.
    staging_buffer: str | None = None
    library: str | None = None
    groups: list[Group] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)
    # Arrays of different processes are the same if they share one of these, which hold no address.
    keys: set[Hashable] = field(default_factory=set)

    @property
    def sites(self) -> list[Frame]:
        """Its call sites, with the most time first."""
        # A compiler can emit one line several times, and the first frame then stands for them all.
        frames: dict[Hashable, Frame] = {}
        times: dict[Hashable, int] = {}
        for group in self.groups:
            if site := group.site:
                frames.setdefault(site.identity, site)
                times[site.identity] = times.get(site.identity, 0) + group.totals.time_ns
        return [frames[key] for key in sorted(times, key=times.__getitem__, reverse=True)]

    @property
    def mapped_files(self) -> dict[str, int]:
        """The files that its host side lay in, each with the lowest offset copied."""
        offsets: dict[str, int] = {}
        for group in self.groups:
            if group.key.mapped_file:
                path = printable(group.key.mapped_file)
                offsets[path] = min(group.file_offset, offsets.get(path, group.file_offset))
        return offsets

    @property
    def owner(self) -> str:
        """The function that the variable belongs to, if any."""
        host = self.host
        # A contained Fortran procedure sees the variables of the one around it as its own.
        return "" if not host or (host.line and is_fortran(host.file)) else host.function

    @property
    def callers(self) -> list[Frame]:
        """The frames outside the variable's function. A helper's local variable may point to a
        different array for each of its callers."""
        functions = [frame.function for frame in self.path]
        if self.host and self.host.function in functions:
            return self.path[functions.index(self.host.function) + 1 :]
        # The path starts outside a thin wrapper.
        is_wrappers = self.host and self.host.function and self.host.named_by in ("source", "value")
        return self.path if is_wrappers else []

    @property
    def name(self) -> str:
        if self.host and self.host.named_by == "file" and self.host.file in self.mapped_files:
            return f"{self.host.text}+{self.mapped_files[self.host.file]:#x}"
        if self.host:
            return self.host.text
        return str(self.path[0]) if self.path else "unknown"


def _identity(path: Sequence[Frame]) -> Hashable:
    return tuple(map(operator.attrgetter("identity"), path))


def _text(name: Name | None) -> str | None:
    return name.text if name else None


def _keys_in_python(array: Array, host: Name, name: Hashable) -> list[Hashable]:
    """A helper's parameter is followed to its callers, so any other variable is one array for all
    of them. A framework reuses addresses so soon that they identify nothing."""
    # Methods of several classes can have one name.
    scope = next((f.first_line for f in array.path if f.function == host.function), None)
    keys: list[Hashable] = [(name, scope)]
    if host.function == "<module>" and array.direction == "HtoD":
        keys.append((array.direction, identity_of_global(host)))
    return keys


def _keys(row: Row, array: Array, staging_path: Sequence[Frame]) -> list[Hashable]:
    """Groups that share any key are one array. The first key also holds across processes."""
    device = _text(array.device)
    memory = ("other side", row["other_address"], row["other_memory"])
    # A file can hold many arrays, so its name alone does not make one.
    if (host := array.host) and host.named_by != "file":
        name = (array.direction, host.text, array.owner, host.line, host.file, device)
        if host.named_by == "python":
            return _keys_in_python(array, host, name)
        keys: list[Hashable] = [(name, _identity(array.callers))]
        # Several scopes can see one Fortran array, and it has one place on the device.
        if row["items"]:
            keys.append((array.direction, host.text, _identity(array.allocation_path), memory))
        return [*keys, (name, memory)]
    # Unnamed groups from one call site are one array if they agree in any two of these traits.
    traits = (
        ("callers", _identity(array.path)),
        ("allocation", _identity(array.allocation_path)),
        memory,
    )
    within = array.library, _identity(staging_path)
    site = (array.direction, _identity(array.path[:1]), within, device, host, tuple(row["items"]))
    return [(site, pair) for pair in itertools.combinations(traits, 2)]


def _array_of(key: GroupKey, stacks: Stacks, path: list[Frame], found: Description) -> Array:
    # A framework's allocator hands one block to many arrays, so only allocations by the user's
    # compiled code tell arrays apart.
    allocation = stacks.user_path(key.allocation_stack)
    allocation = [frame for frame in allocation if is_users(frame) and not frame.position]
    traits = found.host, found.device, found.staging_buffer, found.library
    return Array(key.direction, path, allocation, *traits)


def join_arrays(arrays: Sequence[Array], keys: Sequence[Iterable[Hashable]]) -> list[Array]:
    """Joins the arrays that share a key, directly or through others, so their order does not
    matter. Returns what each has become part of. A joined array has the names of its first part."""
    firsts = first_of_each_component(keys)
    joined = {
        first: replace(arrays[first], groups=[], warnings=set(), keys=set())
        for first in set(firsts)
    }
    for first, array in zip(firsts, arrays, strict=True):
        # The arrays that a Python variable held are joined whatever they were assigned to.
        if _text(array.device) != _text(joined[first].device):
            joined[first].device = None
        joined[first].staging_buffer = joined[first].staging_buffer or array.staging_buffer
        joined[first].warnings |= array.warnings
        joined[first].keys |= array.keys
        joined[first].groups += array.groups
    return [joined[first] for first in firsts]


def notable(arrays: Sequence[Array]) -> list[Array]:
    """Those with enough of the time or the bytes for a user to miss their names. In a short run,
    one delayed copy can have nearly all the time."""
    times = [sum(group.totals.time_ns for group in array.groups) for array in arrays]
    sizes = [sum(group.totals.bytes for group in array.groups) for array in arrays]
    least_time, least_bytes = sum(times) / 100, sum(sizes) / 100
    return [
        array
        for array, time, size in zip(arrays, times, sizes, strict=True)
        if time >= least_time or size >= least_bytes
    ]


def find_arrays(
    process: Process, stacks: Stacks, objects: ObjectNames | None = None
) -> list[Array]:
    """`objects` can serve several calls, as long as no definition is added."""
    namer, objects = Namer(stacks), objects or ObjectNames(stacks)
    rows = [(GroupKey.of(row), row) for row in process.rows(_GROUPS)]
    describer = Describer(stacks, namer, objects, [(key, row["copies"]) for key, row in rows])
    arrays, keys = [], []
    described = [Described(key, row, describer.describe(key)) for key, row in rows]
    name_by_buffer(described, namer, stacks)
    for key, row, found in ((each.key, each.row, each.found) for each in described):
        path = namer.path(key.stack, key.directive)
        array = _array_of(key, stacks, path, found)
        arrays.append(array)
        live = [(key.direction, found.identity)] if found.identity else []
        own = _keys(row, array, stacks.user_path(key.staging_stack))
        keys.append(own + live + list(found.shared_keys))
        array.keys.update(own[:1] + live)
        group = Group.of(row, key, next(iter(path), None), Labels())
        group.part, group.form, group.element = found.part, found.form, found.element
        group.totals = describer.totals_of(group, found)
        array.groups.append(group)
        array.warnings.update(filter(None, [found.doubt]))
    stacks.side_file.save()
    joined = list(dict.fromkeys(join_arrays(arrays, keys)))
    for array in joined:
        number_parts(array.groups, rank_of(array.host) > Rank.OWN)
    for array in notable(joined):
        if not array.host and not array.warnings:
            reason = describer.why_unnamed([group.key for group in array.groups])
            array.warnings.update(filter(None, [reason]))
    return joined


def _first_differences(paths: Sequence[Sequence[Frame]]) -> list[Frame | None]:
    """For each path, the innermost frame from which on it differs from every other path."""
    found: list[Frame | None] = [None] * len(paths)
    # Sets of paths, by their indices, that agree up to a depth, each with that depth.
    together = [(list(range(len(paths))), 0)]
    while together:
        indices, depth = together.pop()
        by_frame = defaultdict(list)
        for index in indices:
            if depth < len(paths[index]):
                by_frame[paths[index][depth].identity].append(index)
        for same in by_frame.values():
            if len(same) == 1:
                found[same[0]] = paths[same[0]][depth]
            else:
                together.append((same, depth + 1))
    return found


def _distinctions(namesakes: Sequence[Array]) -> list[str | None]:
    hosts = [array.host for array in namesakes if array.host]
    scopes = Counter((host.function, host.file) for host in hosts)
    lines = Counter(host.line for host in hosts)
    devices = Counter(array.device for array in namesakes)

    def distinction(array: Array, caller: Frame | None, allocation: Frame | None) -> str | None:
        if host := array.host:
            if host.file and scopes[host.function, host.file] == 1:
                return f"in {host.function or PurePosixPath(host.file).name}"
            if host.line and lines[host.line] == 1:
                return f"declared at line {host.line}"
            if array.device and devices[array.device] == 1:
                return f"with {array.device.text}"
        if caller:
            if caller is not array.path[0]:
                return f"called from {caller.where}"
            return None if array.host else f"in {printable(caller.file or '?')}"
        if allocation:
            return f"allocated at {allocation.where}"
        parts = [f"called from {frame.where}" for frame in array.path[1:2]]
        parts += [f"allocated at {frame.where}" for frame in array.allocation_path[:1]]
        return ", ".join(parts) or None

    callers = _first_differences([array.path for array in namesakes])
    allocations = _first_differences([array.allocation_path for array in namesakes])
    return list(map(distinction, namesakes, callers, allocations))


def tell_apart(arrays: Sequence[Array]) -> list[str | None]:
    """For each array that has the name and direction of another, a phrase that tells it apart,
    such as "in solve" or "declared at line 40". An array of a library's always says whose it is."""
    namesakes = defaultdict(list)
    for index, array in enumerate(arrays):
        namesakes[array.name, array.direction, array.library].append(index)
    found: dict[int, str | None] = {}
    for indices in namesakes.values():
        if len(indices) > 1:
            found.update(zip(indices, _distinctions([arrays[i] for i in indices]), strict=True))
    phrases = ([array.library, found.get(index)] for index, array in enumerate(arrays))
    return [", ".join(filter(None, own)) or None for own in phrases]
