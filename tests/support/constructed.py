"""Traces of a made-up machine, whose times are exact. They are written by the official protobuf."""

import contextlib
import struct
from collections import Counter

from support.protobuf import MARKER, trace_message
from support.tracing import Recording

MICROSECOND, MILLISECOND, MEGABYTE = 1000, 1_000_000, 1_000_000
# Bytes a nanosecond, and what a blocking copy takes beyond its transfer.
PINNED_RATE, PAGEABLE_RATE, LATENCY = 25, 10, 8 * MICROSECOND
CALL = 4 * MICROSECOND
# What the viewer takes device timing to have added to each CUDA call that queues work.
TIMING = 0.3 * CALL


class Machine:
    def __init__(self, api="CUDA", uuid=b"u" * 16, **process):
        self.chunk = trace_message()().chunks.add()
        self.time = 10**9
        self.busy_until = Counter()
        self._previous, self._strings, self._arrays = Counter(), {}, {}
        # Fields for the `Return` of the next call.
        self.next_return = {}
        usual = {"pid": 1, "job": b"job", "start_time": self.time, "measures_overhead": True}
        self.add("processes", **usual | process)
        self.add(
            "devices",
            id=1,
            api=api,
            name=b"Made-up",
            uuid=uuid,
            memory_bytes=10**10,
            processors=100,
        )
        for stream in (1, 2):
            self.add("streams", id=stream, device=1)

    def add(self, table, parent=None, **values):
        record = getattr(parent or self.chunk, table).add()
        for field in record.DESCRIPTOR.fields:
            name = field.name.removesuffix("_delta")
            if name != field.name:
                value = values.get(name, 0)
                setattr(record, field.name, value - self._previous[field])
                self._previous[field] = value
            elif isinstance(value := values.get(name), list):
                getattr(record, name).extend(value)
            elif value is not None:
                setattr(record, name, value)
        return record

    def string(self, text):
        if text not in self._strings:
            self._strings[text] = self.add(
                "strings", id=len(self._strings) + 1, text=text.encode()
            ).id
        return self._strings[text]

    def call(self, kind, duration, function="cuCall", copy=None, returned=None, **values):
        """Returns the call's id, which is also its correlation."""
        number = len(self.chunk.calls) + 1
        values = {"thread": 1, "device": 1, "function": self.string(function)} | values
        call = self.add("calls", time=self.time, kind=kind, **values)
        if copy:
            self.add("copies", call, **copy)
        returned, self.next_return = self.next_return | (returned or {}), {}
        self.add("returns", call=number, duration=duration, correlation=number, **returned)
        self.time += duration
        return number

    @contextlib.contextmanager
    def window(self):
        """Of the calls that are made outside such a block, a recorder writes only allocations."""
        self.chunk.processes[0].is_armed = True
        start = self.add("windows", start=self.time).start
        yield
        self.add("windows", start=start, finish=self.time)

    def work(self, duration):
        self.time += duration

    def spend(self, duration, field):
        """The next call's `overhead`, or its time `asleep`."""
        self.time += duration
        self.next_return[field] = duration

    def on_device(self, number, start, duration, stream, **values):
        self.busy_until[stream] = start + duration
        self.add("device_work", correlation=number, start=start, duration=duration, **values)

    def kernel(self, duration=MICROSECOND, name="step", stream=1, blocks=None, thread=1):
        number = self.call("KERNEL", CALL, stream=stream, kernel=self.string(name), thread=thread)
        start = max(self.time, self.busy_until[stream])
        self.on_device(number, start, duration, stream, kind="KERNEL", blocks=blocks)

    def wait(self, stream=0, **options):
        ends = [end for own, end in self.busy_until.items() if stream in (0, own)]
        self.call(
            "WAIT", max(max(ends, default=0) - self.time, MICROSECOND), stream=stream, **options
        )

    def allocate(self, kind, size, duration, address=None, **values):
        """Returns the block's id and address."""
        number = len(self.chunk.memory) + 1
        address = address or number << 36
        call_kind = "PIN" if kind in ("PINNED", "REGISTERED") else "ALLOCATE"
        call = self.call(call_kind, duration, bytes=size, **values)
        self.add("memory", id=number, call=call, kind=kind, address=address, bytes=size, device=1)
        return number, address

    def carry(self, kind, size, **values):
        """An allocation between windows."""
        block = self.allocate(kind, size, 0, thread=0, **values)
        self.work(MICROSECOND)
        return block

    def free(self, block, duration, kind="FREE", **values):
        self.call(kind, duration, address=block[1], **values)
        self.add("releases", memory=block[0], time=self.time)

    def link(self, generation, width, node=None):
        state = {"generation": generation, "width": width, "best_generation": 4, "best_width": 16}
        self.add(
            "link_samples",
            device=1,
            time=self.time,
            node_plus_one=0 if node is None else node + 1,
            **state,
        )

    def copy(
        self,
        name,
        size,
        direction="HtoD",
        *,
        pinned=True,
        blocking=True,
        stream=1,
        thread=1,
        rate=None,
        host=None,
        device=None,
        offsets=(0, 0),
        shape=None,
        delay=0,
        **returned,
    ):
        """`host` and `device` are blocks. `delay` holds the call before its transfer. Returns the
        call's id."""
        if name not in self._arrays:
            self._arrays[name] = (
                (0, (100 + len(self._arrays)) << 40),
                self.allocate("DEVICE", size, 0),
            )
        blocks = (host or self._arrays[name][0], device or self._arrays[name][1])
        copy = {
            "direction": direction,
            "bytes": size,
            "host_memory": "PINNED" if pinned else "PAGEABLE",
        }
        sides = ("source", "target")[:: 1 if direction == "HtoD" else -1]
        for side, block, offset in zip(sides, blocks, offsets, strict=True):
            copy |= {
                side: block[1] + offset,
                f"{side}_memory": block[0],
                f"{side}_label": self.string(name),
            }
        start = max(self.time + CALL + delay, self.busy_until[stream])
        transfer = round(size / (rate or (PINNED_RATE if pinned else PAGEABLE_RATE)))
        held = start + transfer + LATENCY - CALL - self.time if blocking or not pinned else CALL
        returned |= {"usage_counted": size >= 1 << 16}
        number = self.call(
            "COPY",
            held,
            "cuMemcpy",
            copy | (shape or {}),
            returned,
            stream=stream,
            thread=thread,
            blocking=blocking,
        )
        self.on_device(number, start, transfer, stream, direction=direction, bytes=size)
        return number

    def report(self, directory, has_exited=True):
        self.write(directory / "made-up.xft", has_exited)
        return Recording(directory).report()

    def write(self, path, has_exited=True, lost_calls=0):
        records = self.chunk.SerializeToString()
        chunk = struct.pack("<B8sBQBIBQ", 9, MARKER, 17, 1, 29, len(records), 33, 0) + records
        length = bytes((len(chunk) >> shift & 127) | 128 * (shift < 21) for shift in (0, 7, 14, 21))
        end, size = self.time * has_exited, 46 + 5 + len(chunk)
        header = struct.pack(
            "<B8sBIBIBQBQBQ", 9, b"XFTRACE\n", 21, 1, 29, 1, 33, lost_calls, 41, end, 49, size
        )
        path.write_bytes(header + b"\x3a" + length + chunk)
