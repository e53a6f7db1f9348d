import contextlib
import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from xfertrace import interruption, progress
from xfertrace.commands import options
from xfertrace.output.export.destination import replacing
from xfertrace.output.report.build import Analysis, analyse
from xfertrace.output.timeline.events import Events
from xfertrace.output.timeline.page import MOST_IN_FILE, render
from xfertrace.output.timeline.server import MOST_IN_ANSWER, Server
from xfertrace.output.units import size
from xfertrace.text import printable


def _draw(analysis: Analysis, most: int, is_served: bool) -> tuple[bytes, Events]:
    with progress.step("Drawing the timeline"):
        events = Events(analysis)
        return render(analysis, events, most, is_served), events


def _open_in_browser(url: str) -> None:
    # The address has been printed, so the server is of use even if this fails.
    with contextlib.suppress(Exception):
        webbrowser.open(url)


def _serve(analysis: Analysis, most: int, port: int, opens: bool) -> None:
    page, events = _draw(analysis, most, is_served=True)
    with Server(page, events, most, port) as server, interruption.expected():
        print(server.url, flush=True)
        print("xfertrace: serving the timeline; press Ctrl+C to stop", file=sys.stderr)
        # Without a display, a text browser would take over the terminal.
        if opens and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
            threading.Thread(target=_open_in_browser, args=[server.url], daemon=True).start()
        server.serve_forever()


def view(
    trace: options.Traces,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PAGE.html", help="Write one offline file."),
    ] = None,
    job: options.Job = None,
    source_map: options.SourceMap = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a display.")] = True,
    max_events: Annotated[
        int | None,
        typer.Option(min=1, help="Summarise where the page would be given more events."),
    ] = None,
    rank: options.Rank = None,
    device: options.Device = None,
    start: options.From = None,
    end: options.To = None,
    mine: options.Mine = None,
    library: options.Library = None,
    nvtx_range: options.Range = None,
) -> None:
    """Open the timeline in a browser, or write it as one file."""
    selection = options.choose(trace, job, rank, device, start, end, mine, library, nvtx_range)
    sources = options.parse_source_map(source_map)
    if not output:
        with analyse(selection, sources) as analysis:
            _serve(analysis, max_events or MOST_IN_ANSWER, port, browser)
        return
    with replacing([output]) as [file], analyse(selection, sources) as analysis:
        page, _ = _draw(analysis, max_events or MOST_IN_FILE, is_served=False)
        file.write(page)
    print(f"xfertrace: wrote {printable(str(output))} ({size(len(page))})", file=sys.stderr)
