"""Names of what OpenACC directives copy."""

import dataclasses
import os
from collections.abc import Sequence

from xfertrace.naming.by_source import Reading, Readings, confirmable_names, disagree
from xfertrace.naming.clauses import variables_of_items
from xfertrace.naming.compiled import CompiledNames, held_in_users_code, names_in
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.frame import Frame, without_nested
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.holders import Evidence, Holders
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import user_path
from xfertrace.naming.rivals import Rival, Rivals
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.expressions import Path
from xfertrace.naming.source.openacc import IS_SCALAR, Directive
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Row

_ARGUMENTS = Name("(kernel arguments)", "directive")
_DESCRIPTORS = Name("(descriptors)", "directive")
_SCALARS = Name("(kernel scalars)", "directive")
_MOST_PACKED = 8
_UNTOLD = (
    "The OpenACC runtime made some copies from a staging buffer whose arrays could not be told, "
    "so they are shown by their directive."
)


def _together(names: Sequence[Name | None], frames: Sequence[Frame]) -> Name | None:
    """For arrays that were packed into one copy."""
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
        self._variables: dict[tuple[int, int], list[Path | None]] = {}
        # By a directive's first run and an item: how many runs in a row did not show its variable.
        self._runs_tried: dict[tuple[int, int, int], int] = {}
        self._rivals: dict[tuple[str | None, range, str], Rivals[Directive]] = {}

    def site(self, directive: Row, path: Sequence[Frame]) -> Frame | None:
        """Where an announcement says that the directive is, if the stack does not."""
        file, function = (self._text(directive, key) for key in ("file", "function"))
        if not file or not directive["line"] or not path:
            return None
        if path[0].line == directive["line"]:
            return path[0]
        return Frame(
            path[0].module, path[0].address, printable(function) or None, file, directive["line"]
        )

    def name(self, directive: Row, group: GroupKey, frames: Sequence[Frame]) -> Naming:
        name, doubt = self._host_name(directive, group, frames)
        return Naming(name, None, doubt) if group.direction == "HtoD" else Naming(None, name, doubt)

    def _host_name(
        self, directive: Row, group: GroupKey, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        if directive["construct"] == "ANNOUNCED":
            return self._announced(directive), None
        traits, role = directive["item_traits"], group.role
        items = [item for item in group.items if item < len(traits)]
        if not items:
            return (_ARGUMENTS, None) if role == "ARGUMENTS" else (None, _UNTOLD)
        # Each launch uploads its scalars.
        is_launch = directive["construct"] == "COMPUTE"
        arrays = [item for item in items if not is_launch or not traits[item] & IS_SCALAR]
        if not arrays and group.direction == "HtoD":
            return _ARGUMENTS, None
        names, doubts = zip(
            *(self._item(directive, item, frames) for item in arrays or items), strict=True
        )
        if not any(names) and not arrays:
            return _SCALARS, None
        return _together(names, frames), next(filter(None, doubts), None)

    def _text(self, directive: Row, key: str) -> str:
        strings = self._stacks.definitions.strings
        return os.fsdecode(strings.get((directive["process"], directive[key]), b""))

    def _announced(self, directive: Row) -> Name | None:
        variable = self._text(directive, "variable")
        # Its announcement does not say whose descriptor it is.
        if variable in ("descriptor", ".attach.", ".detach."):
            return _DESCRIPTORS
        variable = without_nested(r"\([^()]*\)|\[[^][]*\]", variable)
        function, file = (printable(self._text(directive, key)) for key in ("function", "file"))
        return Name(printable(variable), "directive", function, file) if variable else None

    def _evidence(self, directive: Row, item: int) -> Evidence:
        return self._holders.of(Pointer(directive["process"], item=item, directive=directive["id"]))

    def _item(
        self, directive: Row, item: int, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        evidence = self._evidence(directive, item)
        name, doubt = self._compiled.weigh(
            frames, lambda: self._read(directive, item, frames, names_in(evidence)), evidence
        )
        if name and name.named_by == "source":
            name = dataclasses.replace(name, named_by="directive")
        return name, doubt

    def _read(
        self, directive: Row, item: int, frames: Sequence[Frame], held_names: frozenset[str]
    ) -> Readings:
        scope = self._compiled.scopes.of(frames[0]) if frames else None
        text = scope and scope.directive
        if not scope or not text or text.construct != directive["construct"]:
            return Readings()
        if not (variable := self._variable(directive, item, scope, frames)):
            return Readings()
        call = scope.source.as_call(text)
        own = self._compiled.follow(frames, scope, call, variable, held_names)
        if text.construct == "COMPUTE":
            return own
        rivals: list[Reading] = []
        others = self._rivals_of(scope, text).of(
            [call], confirmable_names(scope, held_names), lambda: disagree(rivals)
        )
        for other in others:
            if rival := variables_of_items(directive, other, scope, frames, self._compiled)[item]:
                rivals += self._compiled.follow(
                    frames, scope, scope.source.as_call(other), rival
                ).written
        return dataclasses.replace(own, rivals=own.rivals + rivals)

    def _variable(
        self, directive: Row, item: int, scope: Scope, frames: Sequence[Frame]
    ) -> Path | None:
        """An item is the same variable at every run of the directive, whatever its address."""
        if own := self._variables_of(directive, scope, frames)[item]:
            return own
        runs = self._stacks.definitions.runs_like(directive)
        key = (runs[0]["process"], runs[0]["id"], item)
        for index in range(self._runs_tried.get(key, 0), len(runs)):
            if variable := self._variables_of(runs[index], scope, frames)[item]:
                return variable
            self._runs_tried[key] = index + 1
        return None

    def _rivals_of(self, scope: Scope, text: Directive) -> Rivals[Directive]:
        """The function's directives of the same kind, which the compiler may have merged."""
        source, body, file = scope.source, scope.body, scope.frame.file
        key = (file, body, text.words[0])
        if key not in self._rivals:
            rivals = (
                Rival(
                    other,
                    source.as_call(other),
                    range(other.first_line, other.last_line + 1),
                    [variable.tokens for variable in other.variables],
                    tuple(variable.motion for variable in other.variables),
                )
                for other in source.directives_in(body)
                if other.words[0] == text.words[0]
            )
            self._rivals[key] = Rivals(rivals, source, body, file, self._compiled.lines_run)
        return self._rivals[key]

    def _variables_of(self, run: Row, scope: Scope, frames: Sequence[Frame]) -> list[Path | None]:
        key = (run["process"], run["id"])
        if key not in self._variables and scope.directive:
            items = range(len(run["item_traits"]))
            held = [held_in_users_code(frames, self._evidence(run, item)) for item in items]
            self._variables[key] = variables_of_items(
                run, scope.directive, scope, frames, self._compiled, held
            )
        return self._variables[key]
