"""What the tables of `report` and `top` both say of an array."""

from rich.text import Text

from xfertrace.model.report import ArrayRow

BAR_WIDTH = 8
# By a time's basis.
MARKS = {"measured": "", "estimated": "~", "host_only": "*"}
LEGEND = {"~": "~ estimated", "*": "* host time only, waiting included"}


def bar(share: float, is_plain: bool) -> Text:
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return Text("#" * whole if is_plain else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), "cyan")


def place_of(row: ArrayRow) -> str | None:
    """Its costliest call site, unless that is its name."""
    site = row.sites[0] if row.sites and row.named_by != "site" else None
    if not site or not site.file:
        return None
    more = f" +{len(row.sites) - 1}" if row.sites[1:] else ""
    return f"{site.place}{more}"


def memory_of(row: ArrayRow) -> str:
    return row.host_memory or ("device" if row.direction in ("DtoD", "PtoP") else "?")
