import enum
from dataclasses import dataclass, field


class Rank(enum.IntEnum):
    """Of several true names for a buffer, that with the lowest rank says most."""

    OWN = 0
    COLLECTION = 1
    PARTIAL = 2
    LAST_RESORT = 3
    NONE = 4


@dataclass(frozen=True)
class Name:
    text: str
    named_by: str
    # These tell apart variables with the same name. A local has a function and a file, and any
    # other variable has only a file.
    function: str = ""
    file: str = ""
    # The line on which a local is declared, since two blocks of a function can use the same name.
    line: int = 0
    # It stands for one array after another, as a helper's parameter or a loop's variable does.
    is_last_resort: bool = field(default=False, compare=False)
    # It names the array, but not the object that owns that, as a parameter's member does.
    is_partial: bool = field(default=False, compare=False)
    # It is a collection, or has a subscript that varies.
    is_collection: bool = field(default=False, compare=False)
    # Which of its buffers is meant, such as "[2]", if that is known.
    part: str = field(default="", compare=False)

    @property
    def rank(self) -> Rank:
        if self.is_last_resort or self.is_partial:
            return Rank.LAST_RESORT if self.is_last_resort else Rank.PARTIAL
        return Rank.COLLECTION if self.is_collection else Rank.OWN


def rank_of(name: Name | None) -> Rank:
    return name.rank if name else Rank.NONE


@dataclass(frozen=True)
class Naming:
    """The names of a copy's source and target.

    `doubt` is a warning for the user that says why evidence was not used. The fields of this class
    and of `Name` are the keys of the side file, so renaming one changes that format.
    """

    source: Name | None = None
    target: Name | None = None
    doubt: str | None = None
    # The rest are about the side on the host. Other variables that held its pointer:
    aliases: tuple[str, ...] = ()
    # How many bytes the named array has from the pointer on, if its type says.
    extent: int = 0
    # The buffer that a helper copied the array through, if the source shows one.
    buffer: str | None = None
    # False if it was stored by a release whose rules were weaker.
    is_current: bool = True
