"""Arrow and DuckDB import NumPy and pandas wherever those are installed, which takes longer than a
small report. Our own processes use neither. A script that imports this package is left alone."""

import sys

_UNUSED = ("numpy", "pandas")


def decline_unused() -> None:
    # It is too late once NumPy is loaded: Arrow would then mistake the None below for the pandas
    # module, and fail.
    if sys.modules.get("numpy"):
        return
    for name in _UNUSED:
        # Python takes None as a module that is not installed.
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def allow_all() -> None:
    """Undoes `decline_unused`, because Dask expects every entry of `sys.modules` to be a module."""
    for name in _UNUSED:
        if sys.modules.get(name) is None:
            sys.modules.pop(name, None)
