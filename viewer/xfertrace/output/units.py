"""Numbers to three figures, with decimal prefixes throughout, as in GB/s."""

from collections.abc import Sequence


def three_figures(value: float) -> str:
    decimals = 0 if value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f}"


def _scaled(value: float, units: Sequence[str]) -> str:
    if value < 999.5:
        return f"{value:.0f} {units[0]}"
    for unit in units[1:]:
        value /= 1000
        if value < 999.5 or unit == units[-1]:
            break
    return f"{three_figures(value)} {unit}"


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "µs", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB", "PB"))


def number(count: float) -> str:
    """A count, or a mean of counts."""
    return f"{count:,.0f}" if count == round(count) or count >= 999.5 else f"{count:.3g}"


def rate(count: int, nanoseconds: int) -> str:
    """In GB/s."""
    if not nanoseconds:
        return "?"
    return "<0.01" if count / nanoseconds < 0.005 else three_figures(count / nanoseconds)


def percent(part: int, whole: int | None) -> str:
    if not whole:
        return "?"
    share = 100 * part / whole
    return "<0.1%" if 0 < share < 0.05 else f"{share:.1f}%" if share < 9.95 else f"{share:.0f}%"
