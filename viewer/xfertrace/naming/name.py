from dataclasses import dataclass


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


@dataclass(frozen=True)
class Naming:
    """The names of a copy's source and target.

    `doubt` is a warning for the user that says why evidence was not used. The fields of this class
    and of `Name` are the keys of the side file, so renaming one changes that format.
    """

    source: Name | None = None
    target: Name | None = None
    doubt: str | None = None
