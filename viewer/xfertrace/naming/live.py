"""Places and names for the notify lines of a running program.

interpose/record/live_names.cpp makes the requests. Each is a line with a call's id, followed by
trace records: the definitions since the last request, and then the call. An answer has a line for
the call's place, and one for the variable of each of its copies.
"""

from pathlib import PurePosixPath

from xfertrace.naming.definitions import TABLES, Definitions, Pointer
from xfertrace.naming.description import sides_of
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.last_resorts import with_last_resort_replaced
from xfertrace.naming.namer import Namer
from xfertrace.naming.side_file import SideFile
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Row
from xfertrace.trace.decoding import RecordDecoder

_BUFFER = ("source", "target", "source_memory", "target_memory")


def _value(text: object) -> str:
    """The text without spaces, as scripts split the line at those."""
    return str(text).replace(", ", ",").replace(" ", "_") if text else "?"


class LiveNames:
    def __init__(self, started: int) -> None:
        self._decoder = RecordDecoder()
        self._definitions = Definitions()
        self._stacks = Stacks(self._definitions, SideFile(None), started, SourceFiles({}))
        self._namer = Namer(self._stacks)
        # By stack and buffer: the call at which the recorder searched for the buffer's pointers,
        # and the copy's index if that call was a batch.
        self._searched: dict[tuple[int, ...], tuple[int, int | None]] = {}

    def answer(self, request: bytes) -> bytes:
        number, _, records = request.partition(b"\n")
        decoded = self._decoder.decode(records, int(number))
        tables = {name: decoded[name].to_pylist() for name in (*TABLES, "calls", "copies")}
        self._definitions.add(tables)
        self._stacks.resolve_new()
        [call], copies = tables["calls"], tables["copies"]
        groups = [self._group(call, copy, len(copies) > 1) for copy in copies]
        # A graph's copies may come from many places, so with several the call's own place is given.
        place = (groups[0].stack, groups[0].directive) if len(groups) == 1 else (call["stack"], 0)
        path = self._namer.path(*place)
        file, function, line = (
            (path[0].file, path[0].function, path[0].line) if path else (None,) * 3
        )
        name = file and printable(PurePosixPath(file).name)
        first = f"file={_value(name)} function={_value(function)} line={_value(line)}"
        return "".join(f"{line}\n" for line in (first, *map(self._variable, groups))).encode()

    def _group(self, call: Row, copy: Row, is_batch: bool) -> GroupKey:
        stack = copy["node_stack"] or call["stack"]
        buffer = (stack, *(copy[key] for key in _BUFFER))
        pointers = (Pointer(call["id"], side, copy["position"]) for side in ("SOURCE", "TARGET"))
        if any(pointer in self._definitions.sightings for pointer in pointers):
            self._searched.setdefault(buffer, (call["id"], copy["position"] if is_batch else None))
        searched_call, searched_item = self._searched.get(buffer, (0, None))
        mapping = self._definitions.file_mappings.get(copy["file_mapping"])
        derived = {
            "stack": stack,
            **dict.fromkeys(("allocation_stack", "device_slot", "host_buffer"), 0),
            "searched_call": searched_call,
            "searched_item": searched_item,
            "mapped_file": mapping and mapping["path"],
            "device_global": None,
            "staging": None,
            **dict.fromkeys(("staging_stack", "staging_search", "staging_label"), 0),
            **dict.fromkeys(("inspection", "receiver"), 0),
        }
        return GroupKey.of(copy | derived)

    def _variable(self, group: GroupKey) -> str:
        found = sides_of(self._namer.name(group), group.direction)
        name = with_last_resort_replaced(found, group, self._stacks).host
        return _value(name and name.text)
