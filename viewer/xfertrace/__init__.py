"""Find the arrays that cost a CUDA or OpenCL program its transfer time."""

import sys
from typing import TYPE_CHECKING

from xfertrace.errors import XfertraceError
from xfertrace.labels import label
from xfertrace.moved_modules import MovedModules

sys.meta_path.append(MovedModules())

# `import *` should neither hide the built-in `open` nor load the viewer.
__all__ = ["XfertraceError", "label"]

if TYPE_CHECKING:
    from xfertrace.api import diff as diff
    from xfertrace.api import open as open
else:

    def __getattr__(name: str) -> object:
        # Traced programs import this package for `label`, and must not pay for DuckDB and Arrow.
        if name not in ("diff", "open"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from xfertrace import api

        return getattr(api, name)
