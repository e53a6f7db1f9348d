"""Constructed programs that have loops."""

import contextlib

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine


class Program(Machine):
    """Each array and each kernel has a call site of its own."""

    def __init__(self, **process):
        super().__init__(**process)
        self._site = 0

    def call(self, kind, duration, *arguments, **values):
        stack = self._site if kind == "COPY" else 0
        return super().call(kind, duration, *arguments, stack=stack, **values)

    def copy(self, name, *arguments, **options):
        self._site = self.string(name)
        return super().copy(name, *arguments, **options)

    @contextlib.contextmanager
    def range(self, name, thread=1):
        start = self.time
        yield
        self.add(
            "ranges", name=self.string(name), thread=thread, start=start, duration=self.time - start
        )

    @contextlib.contextmanager
    def lasting(self, duration):
        end = self.time + duration
        yield
        assert self.time <= end
        self.time = end

    def load(self, parts=30):
        """Uploads a model slowly, each part to new memory."""
        for part in range(parts):
            self.copy("weights", MEGABYTE, offsets=(part * MEGABYTE,) * 2)
            self.work(50 * MILLISECOND)

    def step(self, layers=1, batch=25 * MEGABYTE, duration=10 * MILLISECOND, thread=1):
        """Its upload takes 1,008 µs, its kernels 4 ms and its download 4 µs."""
        with self.lasting(duration):
            self.copy("batch", batch, thread=thread)
            for _ in range(layers):
                self.kernel(4000 * MICROSECOND // layers, "layer", thread=thread)
            self.copy("loss", 4, "DtoH", thread=thread)
