"""From trace files to a directory with a Parquet file for each table, by viewer/native/tables."""

import contextlib
import ctypes
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from xfertrace import native, progress, scratch
from xfertrace.cache import Entry
from xfertrace.errors import ResourceError, XfertraceError, shortage_in
from xfertrace.trace.decoding import unreadable
from xfertrace.trace.jobs import TraceFile

# How much each sort keeps in memory before it spills to disk.
BUFFER_BYTES = 8 << 20
# For a shorter trace, making the tables again is quicker than verifying cached ones.
CACHED_FROM_BYTES = 8 << 20
_BATCH_BYTES = 32 << 20
_POLL_SECONDS = 0.1

# Files that are read into one set of tables, each by its position in the job.
Batch = dict[int, TraceFile]


def size_of(files: Iterable[TraceFile]) -> int:
    return sum(file.size for file in files)


def batches_of(files: Sequence[TraceFile]) -> list[Batch]:
    """Large batches share the fixed cost of each query, and many batches keep many cores busy. So a
    batch has the square root of the job's number of files, or fewer if they are long."""
    batches: list[Batch] = []
    for number, file in enumerate(files):
        is_full = not batches or len(batches[-1]) >= math.isqrt(len(files))
        if is_full or size_of([*batches[-1].values(), file]) > _BATCH_BYTES:
            batches.append({})
        batches[-1][number] = file
    return batches


def _request(number: int, file: TraceFile) -> native.FileRequest:
    request = native.FileRequest(os.fsencode(file.path), number, *file.filter.window)
    request.snapshot, request.snapshot_size = file.snapshot, len(file.snapshot)
    if (devices := file.filter.devices) is not None:
        request.devices = (ctypes.c_int64 * len(devices))(*devices)
        request.device_count = len(devices)
    if (ranges := file.filter.ranges) is not None:
        request.ranges = (ctypes.c_int64 * len(ranges))(*ranges)
        request.range_count = len(ranges)
    return request


def _run(job: native.Tabulation, sizes: Sequence[int]) -> None:
    """Runs the job on another thread, so that this one can show progress and take a Ctrl-C."""
    with progress.step("Reading calls", sum(sizes)) as step, ThreadPoolExecutor(1) as pool:
        running = pool.submit(native.library().xft_tabulate, job)
        try:
            while wait([running], _POLL_SECONDS).not_done:
                step.done = sum(sizes[: job.file]) + job.share_of_file * sizes[job.file]
        finally:
            job.is_cancelled = True
    running.result()


def _tabulate(batch: Batch, directory: Path, has_threads: bool) -> None:
    files = list(batch.values())
    job = native.Tabulation(
        (native.FileRequest * len(files))(*map(_request, batch, files)),
        len(files),
        os.fsencode(directory),
        os.fsencode(scratch.default_parent()),
        BUFFER_BYTES,
        has_threads,
    )
    _run(job, [file.size for file in files])
    if job.error_number:
        raise OSError(job.error_number, os.strerror(job.error_number))
    if job.error:
        raise unreadable(files[job.file].path, job.error.decode(errors="replace"))


def no_room(reason: str) -> XfertraceError:
    return shortage_in(reason) or ResourceError(
        f"cannot keep temporary tables ({reason}); set TMPDIR to a larger disk"
    )


@contextlib.contextmanager
def tabulated(batch: Batch, has_threads: bool = True) -> Iterator[Path]:
    with contextlib.ExitStack() as held:
        try:
            if size_of(batch.values()) >= CACHED_FROM_BYTES:
                options = [(number, file.filter, file.snapshot) for number, file in batch.items()]
                entry = Entry("tables", batch.values(), options)
                filled = entry.files(lambda draft: _tabulate(batch, draft, has_threads))
                directory = held.enter_context(filled)
            else:
                directory = held.enter_context(scratch.directory())
                _tabulate(batch, directory, has_threads=False)
        except OSError as error:
            raise no_room(error.strerror or str(error)) from None
        yield directory
