"""Names of what OpenACC directives copy."""

import dataclasses
import os
from collections.abc import Sequence

from xfertrace.naming.alternatives import Alternative, Alternatives
from xfertrace.naming.by_source import Candidate, Candidates, confirmable_names, disagree
from xfertrace.naming.clauses import variables_of_items
from xfertrace.naming.compiled import CompiledNames, held_in_users_code, names_in
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.frame import Frame, without_nested
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.holders import Evidence, Holders
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import user_path
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.openacc import IS_SCALAR, Directive
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Row

_ARGUMENTS = Name("(kernel arguments)", "directive")
_DESCRIPTORS = Name("(descriptors)", "directive")
_SCALARS = Name("(kernel scalars)", "directive")
# The rows of what the runtime sends for itself.
RUNTIMES_NAMES = (_ARGUMENTS, _DESCRIPTORS, _SCALARS)
_MOST_PACKED = 8
_UNKNOWN_ARRAYS_WARNING = (
    "The OpenACC runtime made some copies from a staging buffer whose arrays could not be told, "
    "so they are shown by their directive."
)


def _together(names: Sequence[Name | None], frames: Sequence[Frame]) -> Name | None:
    """Returns one name for arrays that the runtime packed into a single copy, such as "a, b"."""
    known = sorted({name.text for name in names if name})
    if len(names) == 1 or not known:
        return names[0]
    shown = known[:_MOST_PACKED] + (["..."] if None in names or known[_MOST_PACKED:] else [])
    site = user_path(frames)[0]
    return Name(", ".join(shown), "directive", site.function or "", printable(site.file or ""))


class DirectiveNames:
    def __init__(self, stacks: Stacks, compiled: CompiledNames, holders: Holders) -> None:
        self._stacks = stacks
        self._compiled = compiled
        self._holders = holders
        self._variables: dict[int, list[AccessPath | None]] = {}
        # For a directive's first execution and an item: how many executions have been tried without
        # finding the item's variable. This keeps them from being tried again for each copy.
        self._runs_tried: dict[tuple[int, int], int] = {}
        self._alternatives: dict[tuple[str | None, range, str], Alternatives[Directive]] = {}

    def site(self, directive: Row, path: Sequence[Frame]) -> Frame | None:
        """Returns the directive's location as the runtime's profiling interface reported it, if it
        did. The stack's own frame is used where the two have the same line."""
        file, function = (self._text(directive, key) for key in ("file", "function"))
        if not file or not directive["line"] or not path:
            return None
        if path[0].line == directive["line"]:
            return path[0]
        return Frame(
            path[0].module, path[0].address, printable(function) or None, file, directive["line"]
        )

    def name(self, directive: Row, group: GroupKey, frames: Sequence[Frame]) -> Naming:
        name, warning = self._host_name(directive, group, frames)
        return (
            Naming(name, None, warning)
            if group.direction == "HtoD"
            else Naming(None, name, warning)
        )

    def _host_name(
        self, directive: Row, group: GroupKey, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        if directive["construct"] == "ANNOUNCED":
            return self._announced(directive), None
        traits, role = directive["item_traits"], group.role
        items = [item for item in group.items if item < len(traits)]
        if not items:
            return (_ARGUMENTS, None) if role == "ARGUMENTS" else (None, _UNKNOWN_ARRAYS_WARNING)
        # Every launch uploads its scalars as arguments, so they are left out of the name.
        is_launch = directive["construct"] == "COMPUTE"
        arrays = [item for item in items if not is_launch or not traits[item] & IS_SCALAR]
        if not arrays and group.direction == "HtoD":
            return _ARGUMENTS, None
        names, warnings = zip(
            *(self._item(directive, item, frames) for item in arrays or items), strict=True
        )
        if not any(names) and not arrays:
            return _SCALARS, None
        return _together(names, frames), next(filter(None, warnings), None)

    def _text(self, directive: Row, key: str) -> str:
        strings = self._stacks.definitions.strings
        return os.fsdecode(strings.get(directive[key], b""))

    def _announced(self, directive: Row) -> Name | None:
        variable = self._text(directive, "variable")
        # The runtime does not say which array a descriptor belongs to.
        if variable in ("descriptor", ".attach.", ".detach."):
            return _DESCRIPTORS
        variable = without_nested(r"\([^()]*\)|\[[^][]*\]", variable)
        function, file = (printable(self._text(directive, key)) for key in ("function", "file"))
        return Name(printable(variable), "directive", function, file) if variable else None

    def _evidence(self, directive: Row, item: int) -> Evidence:
        return self._holders.of(Pointer(item=item, directive=directive["id"]))

    def _item(
        self, directive: Row, item: int, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        evidence = self._evidence(directive, item)
        name, warning = self._compiled.choose_name(
            frames, lambda: self._read(directive, item, frames, names_in(evidence)), evidence
        )
        if name and name.named_by == "source":
            name = dataclasses.replace(name, named_by="directive")
        return name, warning

    def _read(
        self, directive: Row, item: int, frames: Sequence[Frame], held_names: frozenset[str]
    ) -> Candidates:
        scope = self._compiled.scopes.of(frames[0]) if frames else None
        text = scope and scope.directive
        if not scope or not text or text.construct != directive["construct"]:
            return Candidates()
        if not (variable := self._variable(directive, item, scope, frames)):
            return Candidates()
        call = scope.source.as_call(text)
        own = self._compiled.follow(frames, scope, call, variable, held_names)
        if text.construct == "COMPUTE":
            return own
        alternatives: list[Candidate] = []
        others = self._alternatives_of(scope, text).of(
            [call], confirmable_names(scope, held_names), lambda: disagree(alternatives)
        )
        for other in others:
            if path := variables_of_items(directive, other, scope, frames, self._compiled)[item]:
                alternatives += self._compiled.follow(
                    frames, scope, scope.source.as_call(other), path
                ).written
        return dataclasses.replace(own, alternatives=own.alternatives + alternatives)

    def _variable(
        self, directive: Row, item: int, scope: Scope, frames: Sequence[Frame]
    ) -> AccessPath | None:
        """Returns an item's variable. It is the same at every execution of the directive, so if
        this execution gives no evidence, another one may."""
        if own := self._variables_of(directive, scope, frames)[item]:
            return own
        runs = self._stacks.definitions.runs_like(directive)
        key = (runs[0]["id"], item)
        for index in range(self._runs_tried.get(key, 0), len(runs)):
            if variable := self._variables_of(runs[index], scope, frames)[item]:
                return variable
            self._runs_tried[key] = index + 1
        return None

    def _alternatives_of(self, scope: Scope, text: Directive) -> Alternatives[Directive]:
        """Returns the function's directives of the same kind, as the compiler may have
        merged them."""
        source, body, file = scope.source, scope.body, scope.frame.file
        key = (file, body, text.words[0])
        if key not in self._alternatives:
            others = (
                Alternative(
                    other,
                    source.as_call(other),
                    range(other.first_line, other.last_line + 1),
                    [variable.tokens for variable in other.variables],
                    tuple(variable.motion for variable in other.variables),
                )
                for other in source.directives_in(body)
                if other.words[0] == text.words[0]
            )
            self._alternatives[key] = Alternatives(
                others, source, body, file, self._compiled.lines_run
            )
        return self._alternatives[key]

    def _variables_of(
        self, run: Row, scope: Scope, frames: Sequence[Frame]
    ) -> list[AccessPath | None]:
        key = run["id"]
        if key not in self._variables and scope.directive:
            items = range(len(run["item_traits"]))
            held = [held_in_users_code(frames, self._evidence(run, item)) for item in items]
            self._variables[key] = variables_of_items(
                run, scope.directive, scope, frames, self._compiled, held
            )
        return self._variables[key]
