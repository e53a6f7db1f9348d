import re

from support.tracing import PROGRAMS

NAMED_PROGRAMS = PROGRAMS / "names"


def claimed_names(source):
    """What the comments in a program say that its arrays are called, by size."""
    claims = re.findall(r"(?://|!|#) (\d+): (\S+) (\S+)$", source.read_text(), re.MULTILINE)
    return {
        int(size): (host, None if device == "None" else device) for size, host, device in claims
    }


def names_by_size(report):
    """A row that mixes two sizes is two arrays taken for one, and matches no claim."""
    return {
        row["bytes"] / row["copies"]: (row["name"], row["device_name"]) for row in report["arrays"]
    }
