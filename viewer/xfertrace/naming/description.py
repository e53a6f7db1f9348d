"""Puts together all that is known of the array behind a group of copies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from xfertrace.naming.frame import Frame
from xfertrace.naming.groups import Group, GroupKey, Totals
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.namer import Namer
from xfertrace.naming.places import installed_module_of, is_users
from xfertrace.naming.python.gaps import may_have_gaps
from xfertrace.naming.python.objects import LiveName, ObjectNames
from xfertrace.naming.python.paths import Form
from xfertrace.naming.python.receivers import Receivers
from xfertrace.naming.python.script import is_variable_text
from xfertrace.naming.stacks import Stacks

_WHY_UNNAMED = {
    "not recorded": (
        "Python's objects were not inspected, as under XFERTRACE_INSPECT=0, so an array that a"
        " library copies has no name."
    ),
    "not found": (
        "Some copies were of temporaries that no Python variable held, so their rows show where"
        " they were made."
    ),
    "not reached": (
        "Before Python 3.12, objects are inspected only for the main thread's copies, so some rows"
        " show where their copies were made."
    ),
}


@dataclass(frozen=True)
class Description:
    # The array's name, and the other side's. Within a device or the host, the array is the target.
    host: Name | None
    device: Name | None
    doubt: str | None = None
    part: str | None = None
    form: Form | None = None
    # Groups with the same one are one array.
    identity: Hashable = None
    # The pinned buffer that the copies were bounced through.
    staging_buffer: str | None = None
    # Such as "in torch.nn.modules.module.convert", if the name is a library's or there is none.
    library: str | None = None
    # The name is a model's class, for want of a variable.
    is_class: bool = False
    # Whether a live object was found on the host, and the segments of one that was converted.
    is_seen: bool = False
    segments: int = 0
    # As in `Naming`.
    aliases: tuple[str, ...] = ()
    extent: int = 0
    # Groups of one process that share one of these copy the same buffers.
    shared_keys: tuple[Hashable, ...] = ()
    # As in `Group`.
    element: str = ""


def _in_library(frame: Frame) -> str:
    return "in " + ".".join(filter(None, (installed_module_of(frame), frame.function)))


def _library_of(live: LiveName) -> str | None:
    return _in_library(live.library) if live.library else None


def _with_live_source(found: Description, source: LiveName) -> Description:
    """For a download whose target has a name of its own, which stays."""
    # `saved = fetch(state(model))` is one row, whose parts are the arrays that it came from.
    if found.device and not is_variable_text(found.device.text):
        return replace(found, part=".".join(filter(None, (source.name.text, source.part))))
    return replace(found, device=source.name, doubt=None)


class Describer:
    def __init__(
        self,
        stacks: Stacks,
        namer: Namer,
        objects: ObjectNames,
        groups: Sequence[tuple[GroupKey, int]],
    ) -> None:
        """It takes all of the process's groups, each with its number of copies."""
        self._stacks, self._namer = stacks, namer
        self._objects = objects
        inspected = groups if stacks.definitions.inspections else ()
        self._receivers = Receivers(stacks, self._objects, inspected)

    def describe(self, group: GroupKey) -> Description:
        found = sides_of(self._namer.name(group), group.direction)
        if group.staging_stack or group.staging_label:
            found = self._behind_buffer(found, group)
        is_labelled = found.host and found.host.named_by == "label"
        if group.inspection and not is_labelled and self._is_of_python(group):
            found = self._with_objects(found, group)
        if not is_labelled and self._receivers.inspection_of(group):
            found = self._with_receiver(found, group)
        if not found.host and (frame := self._copying_frame(group)) and not is_users(frame):
            found = replace(found, library=_in_library(frame))
        return found

    def totals_of(self, group: Group, found: Description) -> Totals:
        """Corrects the segments, where the objects or the source know better than the tables."""
        totals = group.totals
        if found.segments:
            return totals._replace(segments=found.segments * totals.copies)
        if (
            found.is_seen
            or group.key.staging
            or not found.host
            or not self._is_of_python(group.key)
        ):
            return totals
        line = group.site and group.site.text
        is_unknown = line and may_have_gaps(line, found.host.text, group.key.direction)
        return totals._replace(segments=None) if is_unknown else totals

    def why_unnamed(self, groups: list[GroupKey]) -> str | None:
        """For the groups of one array that has no name."""
        if not self._is_of_python(groups[0]) or groups[0].direction not in ("HtoD", "DtoH"):
            return None
        if not self._stacks.definitions.is_inspected:
            return _WHY_UNNAMED["not recorded"]
        was_looked_at = any(group.inspection or group.is_of_temporary for group in groups)
        if was_looked_at or not self._stacks.definitions.is_python_before(12):
            return _WHY_UNNAMED["not found"]
        return _WHY_UNNAMED["not reached"]

    def _is_of_python(self, group: GroupKey) -> bool:
        return any(site.position for site in self._stacks.user_path(group.stack)[:1])

    def _copying_frame(self, group: GroupKey) -> Frame | None:
        """The innermost Python frame, unless the user's compiled code made the copy."""
        if any(is_users(s) and not s.position for s in self._stacks.user_path(group.stack)[:1]):
            return None
        return next(filter(None, self._stacks.python_frames(group.stack)), None)

    def _separate_host_copy(self, group: GroupKey) -> Frame | None:
        """The user's line that filled or emptied the pinned buffer, unless it also made the
        copy."""
        own = {site.identity for site in self._stacks.user_path(group.stack)[:1]}
        sites = self._stacks.user_path(group.staging_stack)[:1]
        return next((site for site in sites if site.identity not in own), None)

    def _behind_buffer(self, found: Description, group: GroupKey) -> Description:
        """The copy's own name is that of the pinned buffer, unless one call of a library made both
        the host copy and the transfer. A label on the buffer stays, as the user chose it."""
        if found.host and found.host.named_by == "label" and not group.staging_label:
            return found
        array, doubt = self._namer.name_behind_buffer(group)
        if not array and not self._separate_host_copy(group):
            return found
        own = found.host.text if found.host and found.host != array else None
        buffer = found.staging_buffer or own
        return replace(found, host=array, doubt=doubt or found.doubt, staging_buffer=buffer)

    def _with_objects(self, found: Description, group: GroupKey) -> Description:
        is_on_device = self._objects.is_on_device(group.inspection)
        written = found.device if is_on_device else found.host
        # A file's name is a last resort, and a variable's is better.
        if written and written.named_by != "python":
            written = None
        found = replace(found, is_seen=self._objects.is_on_host(group.inspection))
        live = self._objects.name(group.inspection, written, self._separate_host_copy(group))
        if not live:
            return found
        found = replace(found, part=live.part, segments=live.segments)
        # In `state[key] = value.cpu()`, the target is only the place that the array came from.
        target = found.host if is_on_device and found.host != found.device else None
        if target and not self._objects.leads_to_array(group.inspection, target):
            return _with_live_source(found, live)
        return replace(
            found,
            host=live.name,
            device=live.name if is_on_device else found.device,
            doubt=None,
            form=live.form,
            identity=live.identity,
            library=_library_of(live),
            is_class=live.is_class,
        )

    def _with_receiver(self, found: Description, group: GroupKey) -> Description:
        host = found.host
        is_variable = host and host.named_by == "python" and is_variable_text(host.text)
        written = host if is_variable and not found.is_class else None
        # A variable that is the source's, and not the receiver's, needs nothing more.
        if written and (found.part or found.identity or written != found.device):
            return found
        if not (live := self._receivers.name(group, written)):
            return found
        # An expression says more than a variable that holds its result among other things.
        if host and host.named_by == "python" and not is_variable and not (live.part or live.form):
            return found
        if live.library and (assigned := self._being_assigned(group)):
            live = replace(live, name=assigned, library=None, identity=None)
        return Description(
            live.name,
            live.name,
            part=live.part,
            form=live.form,
            identity=live.identity,
            library=_library_of(live),
        )

    def _being_assigned(self, group: GroupKey) -> Name | None:
        """The variable that was about to receive a model when the recorder looked for it. A
        library may have had a thread of its own make the copies, whose stack does not show that."""
        inspection = self._stacks.definitions.inspections[self._receivers.inspection_of(group)]
        naming = self._namer.name_in_python(inspection.stack, "HtoD")
        return naming.target if naming.source == naming.target else None


def sides_of(naming: Naming, direction: str) -> Description:
    host, other = naming.target, None if direction == "HtoH" else naming.source
    if direction == "HtoD":
        host, other = naming.source, naming.target
    return Description(
        host,
        other,
        naming.doubt,
        staging_buffer=naming.buffer,
        aliases=naming.aliases,
        extent=naming.extent,
    )
