from dataclasses import dataclass


@dataclass(frozen=True)
class Name:
    text: str
    named_by: str
    # What tells equal names apart: the function and file of a local, the file of anything else.
    function: str = ""
    file: str = ""
    # Of a local's declaration, as blocks of one function can each have their own.
    line: int = 0


@dataclass(frozen=True)
class Naming:
    """The names of a copy's two sides. `doubt` says why evidence was not used."""

    source: Name | None = None
    target: Name | None = None
    doubt: str | None = None
