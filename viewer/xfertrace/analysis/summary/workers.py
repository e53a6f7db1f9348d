"""Summarising a job's files side by side, on this machine's cores or on a cluster."""

import contextlib
import dataclasses
import functools
import threading
import uuid
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from pathlib import Path

from xfertrace import imports, progress
from xfertrace.analysis.summary.model import Part, Request, Summary
from xfertrace.analysis.summary.reduce import summarise
from xfertrace.errors import ResourceError, XfertraceError, shortage_in
from xfertrace.naming.binary import Binary, Opener
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.tabulation import Batch, batches_of

# Threads start at once but share Python's lock. From about this many files, processes are faster.
_FILES_FOR_PROCESSES = 16

# For each file of a batch, its summary or why there is none.
Outcome = Mapping[int, Summary | str]
Outcomes = Generator[Outcome, None, None]

_own = threading.local()


def _opener(reading: uuid.UUID) -> Opener:
    """Ranks run the same binaries, so a worker indexes each only once. The cache is for one thread,
    as the DWARF reader is not thread-safe, and for one command, as binaries may be rebuilt."""
    if getattr(_own, "reading", None) != reading:
        _own.reading, _own.opener = reading, functools.cache(Binary)
    opener: Opener = _own.opener
    return opener


def attempt(batch: Batch, request: Request, threads: int, reading: uuid.UUID) -> Outcome:
    """`reading` identifies the command."""
    try:
        return summarise(batch, request, threads, _opener(reading))
    except ResourceError:
        raise
    except OSError as error:
        reason = error.strerror or str(error)
        if shortage := shortage_in(reason):
            raise shortage from None
    except XfertraceError as error:
        reason = str(error).removeprefix(f"{batch[min(batch)].path}: ")
    if len(batch) == 1:
        return dict.fromkeys(batch, reason)
    # One bad file must not take the others with it.
    return {n: attempt({n: file}, request, threads, reading)[n] for n, file in batch.items()}


def _on_cores(batches: Sequence[Batch], request: Request) -> Outcomes:
    import loky

    from xfertrace.analysis.summary.processes import process_pool

    # Unlike the standard library, loky counts only the cores that the control group allows, and
    # its workers do not run the caller's script again.
    cores = loky.cpu_count()
    workers = min(cores, len(batches))
    needs_processes = sum(map(len, batches)) >= _FILES_FOR_PROCESSES and workers > 1
    reading = uuid.uuid4()
    with process_pool(workers) if needs_processes else ThreadPoolExecutor(workers) as pool:
        futures = [
            pool.submit(attempt, batch, request, cores // workers, reading) for batch in batches
        ]
        try:
            for future in as_completed(futures):
                yield future.result()
        except BrokenExecutor:
            raise ResourceError(
                "a worker process was killed, perhaps for lack of memory; what was done is "
                "kept, so try again, on fewer cores with taskset"
            ) from None
        finally:
            for future in futures:
                future.cancel()


def _outcomes(files: Sequence[TraceFile], request: Request, scheduler: str | None) -> Outcomes:
    # A worker may have another working directory.
    files = [dataclasses.replace(file, path=file.path.absolute()) for file in files]
    sources = {old: str(Path(new).absolute()) for old, new in request.source_map.items()}
    request = dataclasses.replace(request, source_map=sources)
    if scheduler is None:
        return _on_cores(batches_of(files), request)
    imports.allow_all()
    from xfertrace.analysis.summary.cluster import on_cluster

    return on_cluster(scheduler, batches_of(files), request)


def summarise_all(
    files: Sequence[TraceFile], request: Request, scheduler: str | None = None
) -> tuple[list[Part], list[str]]:
    """The summaries of the files that could be read, in order, and the errors of the others."""
    if len(files) == 1 and scheduler is None:
        return [Part(files[0], summarise({0: files[0]}, request)[0])], []
    found: dict[int, Summary | str] = {}
    with (
        progress.step("Reading files", len(files)) as step,
        contextlib.closing(_outcomes(files, request, scheduler)) as outcomes,
    ):
        for outcome in outcomes:
            found |= outcome
            step.done = len(found)
    pairs = [(file, found[index]) for index, file in enumerate(files)]
    parts = [Part(file, outcome) for file, outcome in pairs if isinstance(outcome, Summary)]
    problems = [f"{file.path}: {outcome}" for file, outcome in pairs if isinstance(outcome, str)]
    if not parts:
        raise XfertraceError(problems[0])
    return parts, problems
