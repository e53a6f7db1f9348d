"""The arguments and options that the commands which read traces have in common."""

import re
from pathlib import Path
from typing import Annotated

import typer

from xfertrace.errors import XfertraceError
from xfertrace.trace.filter_options import FilterOptions, apply_filter
from xfertrace.trace.jobs import Selection, select

Traces = Annotated[
    list[Path], typer.Argument(help="A trace file, several, or a directory.", readable=False)
]
Job = Annotated[
    str | None, typer.Option(metavar="ID|all", help="Which run. Default: a directory's newest.")
]
SourceMap = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Look for the sources of directory OLD in NEW."),
]
Mine = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="This directory, file or package is your own code."),
]
Library = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="This directory, file or package is a library's code."),
]
_FILTER_PANEL = "Narrowing"
Rank = Annotated[
    list[str] | None,
    typer.Option(metavar="0,4-7", help="Only these ranks.", rich_help_panel=_FILTER_PANEL),
]
Device = Annotated[
    list[str] | None,
    typer.Option(
        metavar="N|UUID",
        help="Only this device, by its number or the start of its UUID.",
        rich_help_panel=_FILTER_PANEL,
    ),
]
From = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="TIME",
        help="Only calls from this long after the job's start, such as 2.5 (seconds) or 300ms.",
        rich_help_panel=_FILTER_PANEL,
    ),
]
To = Annotated[
    str | None,
    typer.Option(
        "--to", metavar="TIME", help="Only calls before this time.", rich_help_panel=_FILTER_PANEL
    ),
]
Range = Annotated[
    str | None,
    typer.Option(
        "--range",
        metavar="NAME",
        help="Only calls within this NVTX range.",
        rich_help_panel=_FILTER_PANEL,
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Read the files on this Dask cluster.")
]

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}


def _items(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or () for item in value.split(",")]


def _ranks(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
    if not found or not (ranks := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise XfertraceError(f"--rank takes numbers and ranges, such as 0,4-7, and not '{text}'")
    return ranks


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(rf"([0-9]+\.?[0-9]*|\.[0-9]+) ?({'|'.join(_SECONDS)})?", text)
    if not found:
        raise XfertraceError(
            f"'{text}' is no time: give seconds, or a number with us, ms, min or h"
        )
    return float(found[1]) * _SECONDS[found[2] or "s"]


def narrowing(
    rank: Rank, device: Device, nvtx_range: Range, start: From = None, end: To = None
) -> FilterOptions:
    ranks = list(map(_ranks, _items(rank)))
    return FilterOptions(ranks, _items(device), _seconds(start), _seconds(end), nvtx_range)


def choose(
    traces: list[Path],
    job: Job,
    rank: Rank,
    device: Device,
    start: From,
    end: To,
    mine: Mine = None,
    library: Library = None,
    nvtx_range: Range = None,
) -> Selection:
    options = narrowing(rank, device, nvtx_range, start, end)
    return apply_filter(select(traces, job), options).with_ownership(mine or (), library or ())


def parse_source_map(source_map: list[str] | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in source_map or ()]
    if not all(map(all, pairs)):
        raise XfertraceError("--source-map takes two directories, as OLD=NEW")
    return {old: new for old, _, new in pairs}
