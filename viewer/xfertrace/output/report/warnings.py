"""The sentences for what the report's numbers leave out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from xfertrace.analysis.warnings import Defect, Defects, Gaps, StaleBinary, Warnings
from xfertrace.output.units import duration
from xfertrace.text import copies_counted, counted, printable, some_of, spans
from xfertrace.trace.jobs import Selection

_MOST_FILES_NAMED = 4


def _defect(defect: Defect, causes: Sequence[str], count: int) -> tuple[str, str]:
    """The words that follow one file's name, and those that follow "5 processes"."""
    if defect is Defect.NO_EXIT:
        how = "still running, or ended without exit() (a crash, a signal, _exit or exec)."
        return f": the process is {how}", f"are {how}"
    if defect is Defect.CUT_SHORT:
        rest = "cut short. What came before the cut is reported."
        return f" is {rest}", f"have files that are {rest}"
    if defect is Defect.DAMAGED_PARTS:
        parts = counted(count, "damaged part")
        return f" has {parts}, left out here.", "have files with damaged parts, left out here."
    if defect is Defect.OUT_OF_MEMORY:
        rest = "Later calls were neither recorded nor counted."
        return (
            f": the recorder ran out of memory. {rest}",
            f"ran out of memory to record in. {rest}",
        )
    known = "; ".join(causes)
    why = "could not be written" + (f": {known}." if known else ". The trace does not say why.")
    return f": {counted(count, 'call')} {why}", f"made calls that {why}"


def _about_files(defects: Defects) -> Iterator[str]:
    for (defect, causes), files in defects.items():
        if len(files) <= _MOST_FILES_NAMED:
            for file, count in files:
                yield printable(file.path.name) + _defect(defect, causes, count)[0]
            continue
        ranks = [file.rank for file, _ in files if file.rank is not None]
        names = some_of([printable(file.path.name) for file, _ in files], 2)
        which = f"ranks {spans(ranks)}" if len(ranks) == len(files) else names
        yield f"{len(files):,} processes ({which}) {_defect(defect, causes, 0)[1]}"


def _why_untimed(gaps: Gaps) -> Iterator[str]:
    for (api, detail), times in sorted(gaps.host_spans.items()):
        earliest = " at the earliest" if len(times) > 1 else ""
        when = f", from {duration(min(times))} into the run{earliest}" if times else ""
        yield f"{printable(detail)} ({api}{when})"
    for old in gaps.details_of("CUPTI_TOO_OLD"):
        yield f"{old}, so set XFERTRACE_CUPTI to a newer one"
    if causes := gaps.details_of("WRITE_FAILURE"):
        yield f"they may be among the records that could not be written ({'; '.join(causes)})"


def _about_timing(counts: Counter[str], reasons: Iterator[str]) -> Iterator[str]:
    if counts["unsampled"]:
        yield (
            f"Device timing was sampled: the times of {copies_counted(counts['unsampled'])} are"
            " estimated from like copies that were timed, and savings from the samples."
        )
    if counts["untimed"]:
        yield (
            f"No device times for {copies_counted(counts['untimed'])}: "
            f"{'; '.join(reasons) or 'the device had reported none by the end of the trace'}. "
            "Their times include any waiting, and asynchronous ones are estimated from their bytes."
        )
    if counts["checking"] and counts["unsampled"] + counts["untimed"]:
        yield "Without its device time, --check cannot tell whether a copy was still in flight."


def _about_losses(losses: Counter[tuple[str, bytes]], unmatched: int) -> Iterator[str]:
    if unmatched:
        yield f"The device reported {copies_counted(unmatched)} that no recorded call explains."
    for (kind, detail), count in sorted(losses.items()):
        if kind == "DEVICE_RECORDS":
            yield f"CUPTI dropped {counted(count, 'record')}."
        elif kind == "UNHOOKED_FUNCTION":
            yield f"The program looked up {printable(detail)}, which is not recorded."
        elif kind == "UNKNOWN_SIZE":
            yield f"{copies_counted(count)} of an unknown element format count as 0 bytes."
        elif kind == "BATCH_NODES":
            yield f"The copies of {counted(count, 'batch copy node')} in graphs are not recorded."
        elif kind == "TOO_MANY_NAMES":
            yield (
                "The program made more labels and registered NVTX strings than the recorder keeps. "
                "Later new labels are left out, and ranges with later new strings are called ?."
            )
        elif kind == "SKIPPED_INSPECTION":
            yield (
                "The recorder reached its limit on searches of Python's objects, so some later"
                " copies may lack their array's name or part."
            )
        elif kind == "TOO_MANY_OPEN_RANGES":
            yield "Too many NVTX ranges were open at once, and the oldest were forgotten."


def _about_unseen_traffic(counts: Counter[str]) -> Iterator[str]:
    commands = "map, unmap or migrate command"
    if counts["inferred"]:
        yield (
            f"For {counted(counts['inferred'], commands)} the time is measured, but the bytes are "
            "inferred from the request: OpenCL does not say what moved."
        )
    if counts["idle"]:
        yield (
            f"Not counted: {counted(counts['idle'], commands)} inferred to have moved nothing, by "
            "the flags, the speed, or a device that shares the host's memory."
        )
    if counts["deferred"]:
        yield (
            f"For {counted(counts['deferred'], 'CL_MEM_COPY_HOST_PTR object')} the time is that of "
            "creation. The driver may put off the upload until first use, which is not measured."
        )
    if counts["borrowed"]:
        yield (
            f"The driver moves {counted(counts['borrowed'], 'CL_MEM_USE_HOST_PTR object')} by "
            "itself when kernels need them, which is not measured."
        )
    if counts["host_backed"]:
        yield (
            f"DtoD includes {copies_counted(counts['host_backed'])} of buffers that were made in"
            " host memory. OpenCL does not say whether they crossed the link."
        )
    if counts["exposed"]:
        yield (
            f"Kernels can reach {counted(counts['exposed'], 'block')} of host memory directly. "
            "That zero-copy traffic is not measured."
        )
    nouns = {"managed": "managed allocation", "managed_variables": "__managed__ variable"}
    if managed := [counted(counts[key], noun) for key, noun in nouns.items() if counts[key]]:
        yield (
            f"The driver moves {' and '.join(managed)} by page faults and prefetches, which are "
            "not measured."
        )


def _about_names(found: Warnings) -> Iterator[str]:
    for own in found.naming:
        if isinstance(own, StaleBinary):
            yield f"{printable(own.path)} {own.problem}, so places in it are shown as addresses."
        else:
            yield own
    for claim in found.idle_claims:
        yield f"{printable(claim.flag)} matches no source file or binary of any stack."
    for reason in found.gaps.details_of("PYTHON_FRAMES"):
        yield f"No Python names or lines: {reason}."
    if found.rows_without_user_code:
        yield (
            f"For {counted(found.rows_without_user_code, 'row')} the stack has none of your code,"
            " as on a framework's worker thread, so the library's own function is shown."
        )
    if names := found.binaries_without_lines:
        yield f"Build {', '.join(names)} with -g to see names, files and lines."


def warnings(selection: Selection, found: Warnings) -> Iterator[str]:
    if selection.narrowed_to:
        yield f"Narrowed to: {selection.narrowed_to}."
    yield from selection.notes
    yield from (f"Left out {printable(problem)}." for problem in selection.unreadable)
    yield from _about_files(found.defects)
    if len(found.lost_calls) > 1:
        yield f"In all, {counted(sum(found.lost_calls), 'call')} were lost."
    counts = found.gaps.counts
    yield from _about_timing(counts, _why_untimed(found.gaps))
    yield from _about_losses(found.gaps.losses, counts["unmatched"])
    yield from _about_unseen_traffic(counts)
    yield from _about_names(found)
