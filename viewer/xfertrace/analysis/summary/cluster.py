"""Summarising files on a Dask cluster whose workers see the same file system."""

import contextlib
import functools
import logging
import socket
import time
import uuid
import warnings
from asyncio import CancelledError
from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import Any

from xfertrace.analysis.summary.model import Request
from xfertrace.analysis.summary.workers import Outcome, Outcomes, attempt
from xfertrace.errors import XfertraceError
from xfertrace.trace.tabulation import Batch

try:
    import dask
    import distributed
except ImportError:
    raise XfertraceError("--scheduler needs Dask: pip install 'xfertrace[cluster]'") from None

_POLL_SECONDS = 1


def _task(batch: Batch, request: Request, version: str, reading: uuid.UUID) -> Outcome:
    host, own = socket.gethostname(), metadata.version("xfertrace")
    if own != version:
        raise XfertraceError(f"a worker on {host} has xfertrace {own}, and this is {version}")
    # A worker runs as many tasks at once as it has threads.
    return {
        number: f"{own}, for a worker on {host}" if isinstance(own, str) else own
        for number, own in attempt(batch, request, threads=1, reading=reading).items()
    }


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Dask would log each failure over many lines, and we name it in one."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
            yield
    finally:
        logger.setLevel(level)


def _reason(error: BaseException) -> str:
    cause = error.__cause__ or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


def _completed(client: Any, futures: Sequence[Any], patience: float) -> Iterator[Any]:
    """Dask itself would wait for ever for a cluster that has no workers."""
    pending, last_seen = set(futures), time.monotonic()
    while pending:
        with contextlib.suppress(TimeoutError, distributed.TimeoutError):
            distributed.wait(pending, _POLL_SECONDS)
        done = {future for future in pending if future.done()}
        pending -= done
        yield from done
        if done or client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > patience:
            raise XfertraceError(f"it has had no worker for {patience:g} s")


def _outcomes(client: Any, task: Any, batches: Sequence[Batch], patience: float) -> Outcomes:
    futures = client.map(task, batches, key="summarise", pure=False)
    batch_of, singly = dict(zip(futures, batches, strict=True)), []
    for future in _completed(client, futures, patience):
        try:
            yield future.result()
        except distributed.KilledWorker:
            # One fatal file must not take the others of its batch with it.
            if len(batch := batch_of[future]) > 1:
                singly += [{number: file} for number, file in batch.items()]
            else:
                yield dict.fromkeys(batch, "each worker that read it died")
    if singly:
        yield from _outcomes(client, task, singly, patience)


def on_cluster(address: str, batches: Sequence[Batch], request: Request) -> Outcomes:
    """The scheduler gives a dead worker's batches to the others."""
    if not address.strip():
        raise XfertraceError("--scheduler takes an address, such as tcp://node0:8786")
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with _quiet():
        try:
            client = distributed.Client(address, name="xfertrace")
        except Exception as error:
            raise XfertraceError(
                f"cannot reach the Dask scheduler at {address}: {_reason(error)}"
            ) from None
        with client:
            try:
                version = metadata.version("xfertrace")
                task = functools.partial(
                    _task, request=request, version=version, reading=uuid.uuid4()
                )
                yield from _outcomes(client, task, batches, patience)
            # A lost scheduler, or one without xfertrace, shows as any of many kinds of exception.
            except (Exception, CancelledError) as error:
                raise XfertraceError(
                    f"the Dask cluster at {address} failed: {_reason(error)}"
                ) from None
