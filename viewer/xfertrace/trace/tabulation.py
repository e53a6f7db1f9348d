"""From trace files to a directory with a Parquet file for each table, by viewer/native/tables."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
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
_POLL_SECONDS = 0.1


def size_of(files: Sequence[TraceFile]) -> int:
    return sum(file.path.stat().st_size for file in files)


def _request(file: TraceFile) -> native.FileRequest:
    request = native.FileRequest(os.fsencode(file.path), *file.filter.window)
    request.snapshot, request.snapshot_size = file.snapshot, len(file.snapshot)
    if (devices := file.filter.devices) is not None:
        request.devices = (ctypes.c_int64 * len(devices))(*devices)
        request.device_count = len(devices)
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


def _tabulate(files: Sequence[TraceFile], directory: Path, has_threads: bool) -> None:
    job = native.Tabulation(
        (native.FileRequest * len(files))(*map(_request, files)),
        len(files),
        os.fsencode(directory),
        os.fsencode(scratch.default_parent()),
        BUFFER_BYTES,
        has_threads,
    )
    _run(job, [size_of([file]) for file in files])
    if job.error_number:
        raise OSError(job.error_number, os.strerror(job.error_number))
    if job.error:
        raise unreadable(files[job.file].path, job.error.decode(errors="replace"))


def no_room(reason: str) -> XfertraceError:
    return shortage_in(reason) or ResourceError(
        f"cannot keep temporary tables ({reason}); set TMPDIR to a larger disk"
    )


@contextlib.contextmanager
def tabulated(
    files: Sequence[TraceFile], has_threads: bool = True, beside: Entry | None = None
) -> Iterator[Path]:
    """`beside` is a cache entry for the same files, whose checksums are then used again."""
    is_long = size_of(files) >= CACHED_FROM_BYTES
    with contextlib.ExitStack() as held:
        try:
            if is_long:
                options = [(file.filter, file.snapshot) for file in files]
                entry = Entry("tables", beside or [file.path for file in files], options)
                filled = entry.files(lambda draft: _tabulate(files, draft, has_threads))
                directory = held.enter_context(filled)
            else:
                directory = held.enter_context(scratch.directory())
                _tabulate(files, directory, has_threads=False)
        except OSError as error:
            raise no_room(error.strerror or str(error)) from None
        yield directory
