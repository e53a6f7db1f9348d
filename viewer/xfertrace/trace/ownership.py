"""What --mine and --library say about whose code a file is."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from xfertrace.errors import XfertraceError


@dataclass(frozen=True)
class Claim:
    """One use of either flag."""

    given: str
    is_mine: bool
    # A regular expression for a path, up to the end of the directory or package that is meant.
    pattern: str

    @property
    def flag(self) -> str:
        return f"--{'mine' if self.is_mine else 'library'}={self.given}"

    @classmethod
    def of(cls, given: str, is_mine: bool) -> "Claim":
        if not given:
            raise XfertraceError("--mine and --library take a directory, a file or a package")
        if "/" in given or given in (".", ".."):
            # A trace has a path as the compiler or Python had it, which may pass through a link.
            paths = (os.path.normpath(Path(given).absolute()), os.path.realpath(given))
            starts = [f"^{re.escape(path.rstrip('/'))}" for path in paths]
        else:
            starts = [re.escape(f"/{name}") for name in (given, given.replace(".", "/"))]
        return cls(given, is_mine, rf"(?:{'|'.join(starts)})(?=/|$|\.py$)")


@dataclass(frozen=True)
class Ownership:
    claims: tuple[Claim, ...] = ()

    @property
    def flags(self) -> list[str]:
        return [claim.flag for claim in self.claims]

    @classmethod
    def of(cls, mine: Iterable[str], library: Iterable[str]) -> "Ownership":
        claims = [Claim.of(path, True) for path in mine]
        claims += [Claim.of(path, False) for path in library]
        for claim in claims:
            if Claim.of(claim.given, not claim.is_mine) in claims:
                raise XfertraceError(f"{claim.given} is given to both --mine and --library")
        return cls(tuple(claims))

    def claims_on(self, path: str) -> list[tuple[Claim, str]]:
        """The claims that cover a file, each with the rest of the path. The one on the innermost
        directory comes first."""
        path = os.path.normpath(path)
        rests = {c: path[m.end() :] for c in self.claims for m in re.finditer(c.pattern, path)}
        return sorted(rests.items(), key=lambda pair: len(pair[1]))
