"""A job's report: the figures of the analysis, with their sentences."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from xfertrace.analysis.grouping import By
from xfertrace.analysis.job import Job, analyse_job, open_job
from xfertrace.model.report import Report
from xfertrace.naming.stacks import Stacks
from xfertrace.output.report import sentences
from xfertrace.output.report.opening import opening
from xfertrace.output.report.warnings import warnings
from xfertrace.output.report.windows import about_unopened
from xfertrace.trace.database import Database
from xfertrace.trace.jobs import Selection


def _report(job: Job, ending: str | None = None) -> Report:
    processes = sentences.ProcessNames(job.selection.files)
    # In a job of several processes, it is not known which of them ended that way.
    ending = ending if processes.count == 1 else None
    return dataclasses.replace(
        job.figures,
        findings=[sentences.finding(finding, processes) for finding in job.findings],
        remarks=[sentences.remark(note, processes) for note in job.notes],
        failures=[sentences.failure(failure, processes) for failure in job.failures],
        post_mortems=[sentences.post_mortem(found, ending) for found in job.post_mortems],
        warnings=[*about_unopened(job.figures), *warnings(job.selection, job.warnings)],
        overhead=sentences.overhead(job.overhead),
        summary=opening(job.figures),
    )


def build_report(
    selection: Selection,
    source_map: Mapping[str, str] | None = None,
    by: By = By.ARRAY,
    ending: str | None = None,
    scheduler: str | None = None,
) -> Report:
    """`ending` says how the program died, where the caller saw that. `scheduler` is the address
    of a Dask cluster to read the files on."""
    return _report(analyse_job(selection, source_map, by, scheduler), ending)


@dataclass(frozen=True)
class Analysis:
    """A job's report, with the tables of its `OpenJob`."""

    database: Database
    stacks: list[Stacks]
    report: Report
    job: Job


@contextlib.contextmanager
def analyse(
    selection: Selection, source_map: Mapping[str, str] | None = None
) -> Iterator[Analysis]:
    with open_job(selection, source_map) as opened:
        yield Analysis(opened.database, opened.stacks, _report(opened.job), opened.job)
