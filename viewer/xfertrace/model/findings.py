"""A finding as the analysis makes it: figures and a typed fix, with no sentences.

The output layer turns it into the `Finding` of model/report.py, which has the sentences.
"""

import dataclasses
import enum
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xfertrace.model.edits import Scenario
from xfertrace.model.report import Site
from xfertrace.trace.database import Row

_MOST_NAMED = 3
# More bytes than a kernel can take as arguments are an array, and no longer a few values.
LARGEST_VALUE = 4096

FiguresT = TypeVar("FiguresT", bound="Figures")


class Dialect(enum.Enum):
    """The API or framework that the program calls, and in whose terms a fix is given."""

    CUDA = enum.auto()
    CUDA_DRIVER = enum.auto()
    OPENCL = enum.auto()
    OPENACC = enum.auto()
    OPENMP = enum.auto()
    TORCH = enum.auto()
    CUPY = enum.auto()
    NUMBA = enum.auto()
    JAX = enum.auto()
    PYOPENCL = enum.auto()


def total(rows: Iterable[Row], column: str) -> int:
    return round(sum(row[column] or 0 for row in rows))


def leading(names: Sequence[str]) -> Sequence[str]:
    """The first three names, or all of them if there are at most four."""
    return names[:_MOST_NAMED] if len(names) > _MOST_NAMED + 1 else names


@dataclass(frozen=True)
class Figures:
    """What was measured. Each module of analysis/findings defines its own subclasses."""

    @classmethod
    def summed(cls: type[FiguresT], rows: Sequence[Row], /, **given: object) -> FiguresT:
        """Each field that is not given is the total of the column of its name. The field
        `time_ns` is read from the column `time_ns`, or else from `time`."""
        names = (field.name for field in dataclasses.fields(cls) if field.name not in given)
        columns = {n: n if rows and n in rows[0] else n.removesuffix("_ns") for n in names}
        return cls(**{name: total(rows, column) for name, column in columns.items()}, **given)

    @property
    def kind(self) -> str:
        """A finding's kind is the name of the module that defines its figures."""
        return self.__module__.rpartition(".")[2]


@dataclass(frozen=True)
class ArrayNames:
    # Each name once, starting with the array that matters most.
    names: tuple[str, ...]
    # The file and line at which that first array is copied, unless its name says so already.
    place: str | None = None


@dataclass(frozen=True)
class Blocker:
    """The earlier work that a copy waited for. It is unknown if no field is set."""

    kernel: str | None = None
    copy: ArrayNames | None = None
    is_fill: bool = False


@dataclass(frozen=True)
class Finding(Generic[FiguresT]):
    figures: FiguresT
    # A member of the finding's own enum, or a frozen dataclass if the fix has parameters. The
    # findings of two ranks are merged only if their fixes are equal.
    fix: Hashable
    dialect: Dialect
    # Of its first array.
    is_download: bool
    # Such as "in transformers.generation.utils._sample", if that makes the copies for its own ends.
    library: str | None
    arrays: ArrayNames
    array_ids: list[int]
    sites: list[Site]
    saving_ns: int
    # Whether the saving is an upper bound, and not an estimate.
    is_upper_bound: bool
    # Replay could not account for the time in which the fix applies.
    is_rough: bool
    # It is a bound because the thread slept meanwhile, and might only sleep for longer.
    is_paced: bool
    # For a fix that drops copies: the best one for a program that cannot do without them.
    alternative: "Finding[Any] | None" = None
    # The saving is what replay gives for these edits, less this cost, which is paid once.
    edits: Scenario = ()
    cost_ns: int = 0

    @property
    def line(self) -> str:
        """The source line of its first site, if that is known."""
        return (self.sites[0].source or "") if self.sites else ""


def rank_of(finding: Finding[Any]) -> tuple[bool, int]:
    """A key that sorts the finding to act on first. A bound may save nothing, so estimates lead."""
    return finding.is_upper_bound, -finding.saving_ns


@dataclass(frozen=True)
class Note(Generic[FiguresT]):
    """A result that asks for no change, such as that pinning would not pay."""

    figures: FiguresT
    arrays: ArrayNames
