"""The page as one file, with its code, its style and the events of the whole run."""

import base64
import json
import re
import secrets
from importlib import resources
from string import Template

from xfertrace.output.report.build import Analysis
from xfertrace.output.timeline.description import describe, describe_periods
from xfertrace.output.timeline.events import Events
from xfertrace.output.timeline.packing import pack

# With more than this, a file would be too large to mail and too slow to open.
MOST_IN_FILE = 1_500_000
MOST_IN_SUMMARY = 200_000
MOST_IN_DETAIL = 50_000

_WEB = resources.files(__package__).joinpath("web")


def _module_map() -> str:
    """A module in a data URL cannot import by a relative path, but can by a name in this map."""
    imports = {}
    for file in sorted(_WEB.iterdir(), key=lambda file: file.name):
        if file.name.endswith(".js"):
            code = re.sub(rb'from "\./', b'from "', file.read_bytes())
            imports[file.name] = f"data:text/javascript;base64,{base64.b64encode(code).decode()}"
    return json.dumps({"imports": imports})


def render(analysis: Analysis, events: Events, most: int, is_served: bool) -> bytes:
    """No text of the trace can become markup, as it is all inside the base64 of the events."""
    size = most if events.count <= most else min(most, MOST_IN_SUMMARY)
    window = events.window(events.start, events.finish, size)
    job = describe(analysis) | describe_periods(analysis, events) | {"is_served": is_served}
    # A summary of a long run would blur the step that the page opens on.
    span = job["steps"] and window.step and job["steps"]["opening"]
    detail = (
        pack(events.window(span["from"], span["to"], min(most, MOST_IN_DETAIL))) if span else b""
    )
    page = Template(_WEB.joinpath("page.html").read_text("utf-8")).substitute(
        nonce=secrets.token_urlsafe(),
        connect="'self'" if is_served else "'none'",
        style=_WEB.joinpath("style.css").read_text("utf-8"),
        modules=_module_map(),
        events=base64.b64encode(pack(window, job)).decode(),
        detail=base64.b64encode(detail).decode(),
    )
    return page.encode()
