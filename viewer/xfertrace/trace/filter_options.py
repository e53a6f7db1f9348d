"""Applies the narrowing flags, by choosing files and giving each its filter."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xfertrace import progress
from xfertrace.cache import Entry
from xfertrace.errors import XfertraceError
from xfertrace.text import counted, printable, range_text, ranks_named, some_of, spans
from xfertrace.trace.decoding import decode
from xfertrace.trace.devices import Device
from xfertrace.trace.filter import FileFilter
from xfertrace.trace.jobs import Selection, TraceFile
from xfertrace.trace.ranges import ranges_named

# A UUID prefix needs this many characters, so that it cannot be taken for a device number.
_SHORTEST_UUID = 4
_LONGEST_SECONDS = 10**9


@dataclass(frozen=True)
class FilterOptions:
    """What the user asked for. A field that is empty or None sets no limit."""

    ranks: Sequence[range] = ()
    # Each is a number as the program knew it, or the start of a UUID.
    devices: Sequence[str] = ()
    # In seconds from the job's start.
    start: float | None = None
    end: float | None = None
    nvtx_range: str | None = None

    def __post_init__(self) -> None:
        for time in (self.start, self.end):
            if time is not None and not 0 <= time <= _LONGEST_SECONDS:
                raise XfertraceError(f"{time:g} s is no time of a run, which starts at 0")
        if (self.start or 0) >= (math.inf if self.end is None else self.end):
            raise XfertraceError("the time window must end after it starts")


def _of_ranks(files: Sequence[TraceFile], wanted: Sequence[range]) -> list[TraceFile]:
    ranks = {file.rank for file in files if file.rank is not None}
    for span in wanted:
        if not any(rank in span for rank in ranks):
            known = f"its ranks are {spans(ranks)}" if ranks else "no launcher gave it ranks"
            raise XfertraceError(f"this job has no trace of rank {range_text(span)}; {known}")
    chosen = {rank for rank in ranks if any(rank in span for span in wanted)}
    return [file for file in files if file.rank in chosen]


def _decode_devices(file: TraceFile) -> dict[int, Device]:
    batches = decode(file.path, file.snapshot)
    rows = (row for tables, _ in batches for row in tables["devices"].to_pylist())
    return {row["id"]: Device.of(row) for row in rows}


def _devices_in(file: TraceFile) -> dict[int, Device]:
    """Returns a file's devices by id. Their records can be anywhere in it, so the whole file is
    decoded, and the result is cached."""
    entry = Entry("devices", [file], file.snapshot)
    if stored := entry.load():
        return {key: Device(*fields) for key, fields in json.loads(stored)}
    devices = _decode_devices(file)
    entry.store(json.dumps([(key, dataclasses.astuple(d)) for key, d in devices.items()]).encode())
    return devices


def _devices_by_file(files: Sequence[TraceFile]) -> dict[TraceFile, dict[int, Device]]:
    found = {}
    with progress.step("Finding devices", len(files)) as step:
        for file in files:
            found[file] = _devices_in(file)
            step.advance()
    return found


def _is_meant(wanted: str, device: Device) -> bool:
    if re.fullmatch(rf"[0-9]{{1,{_SHORTEST_UUID - 1}}}", wanted):
        return device.ordinal == int(wanted)
    start = re.sub(r"^(gpu|mig)-|-", "", wanted.lower())
    return len(start) >= _SHORTEST_UUID and (device.uuid or "").replace("-", "").startswith(start)


def devices_meant(file: TraceFile, wanted: Sequence[str]) -> frozenset[int]:
    """For a job that is still growing. A number is each process's own, and need not exist yet."""
    devices = _decode_devices(file).items()
    return frozenset(key for key, own in devices if any(_is_meant(name, own) for name in wanted))


def _listed(devices: Iterable[Device]) -> str:
    return some_of(list(dict.fromkeys(map(str, devices))), 8) or "none"


def _resolve(wanted: str, devices: Sequence[Device]) -> set[Device]:
    """Returns every process's record of the one device that `wanted` refers to."""
    meant = [device for device in devices if _is_meant(wanted, device)]
    if not meant:
        raise XfertraceError(f"this job has no device {wanted}; it has {_listed(devices)}")
    uuids = {device.uuid for device in meant if device.uuid}
    if len(uuids) > 1:
        raise XfertraceError(
            f"device {wanted} stands for {counted(len(uuids), 'device')} in this job; give the "
            f"start of one's UUID: {_listed(meant)}"
        )
    return {*meant, *(device for device in devices if device.uuid in uuids)}


def _on_devices(
    own: Mapping[TraceFile, Mapping[int, Device]], chosen: set[Device]
) -> list[TraceFile]:
    return [
        dataclasses.replace(file, filter=FileFilter(ids))
        for file, devices in own.items()
        if (ids := frozenset(key for key, device in devices.items() if device in chosen))
    ]


def _in_window(file: TraceFile, options: FilterOptions) -> TraceFile:
    if file.origin is None:
        raise XfertraceError(f"{file.path}: its start is lost, so no time window applies to it")
    start, end = (
        None if time is None else file.origin + round(time * 1e9)
        for time in (options.start, options.end)
    )
    return dataclasses.replace(file, filter=FileFilter(file.filter.devices, start, end))


def _leaves_names_unsaved(every: Sequence[TraceFile], chosen: Sequence[TraceFile]) -> bool:
    """Returns whether a trace that has no side file yet is read only in part, or not at all. A side
    file gets names only for the copies that were read, so a rebuild would lose the others."""
    whole = {file.path for file in chosen if not file.filter}
    return any(
        not os.access(file.side_file, os.F_OK) and os.access(file.path.parent, os.W_OK)
        for file in every
        if file.path not in whole
    )


def apply_filter(selection: Selection, options: FilterOptions) -> Selection:
    files, limits = selection.files, []
    if options.ranks:
        files = _of_ranks(files, options.ranks)
        ranks = {file.rank for file in files if file.rank is not None}
        limits.append(ranks_named(ranks))
    if options.devices:
        own = _devices_by_file(files)
        devices = list(dict.fromkeys(device for each in own.values() for device in each.values()))
        chosen = {device for wanted in options.devices for device in _resolve(wanted, devices)}
        files = _on_devices(own, chosen)
        limits.append(_listed(device for device in devices if device in chosen))
    if options.start is not None or options.end is not None:
        files = [_in_window(file, options) for file in files]
        end = "the end" if options.end is None else f"{options.end:.9g} s"
        limits.append(f"from {options.start or 0:.9g} s to {end}")
    if options.nvtx_range is not None:
        files = [
            dataclasses.replace(file, filter=dataclasses.replace(file.filter, ranges=ids))
            for file, ids in ranges_named(files, options.nvtx_range).items()
        ]
        limits.append(f"range '{printable(options.nvtx_range)}'")
    notes = list(selection.notes)
    if _leaves_names_unsaved(selection.files, files):
        notes.append(
            "Names are kept only for the part that is shown. Before you edit or rebuild the "
            "program, run one report without --rank, --device, --from, --to or --range."
        )
    narrowed_to = "; ".join(limits) or None
    return dataclasses.replace(selection, files=files, notes=notes, narrowed_to=narrowed_to)
