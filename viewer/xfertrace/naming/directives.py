"""Names of what the directives of OpenACC and OpenMP copy."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePosixPath

from xfertrace.naming.alternatives import Alternative, Alternatives
from xfertrace.naming.by_source import Candidate, Candidates, confirmable_names, disagree
from xfertrace.naming.by_value import held_in_users_code
from xfertrace.naming.clauses import variables_if_merged, variables_of_items
from xfertrace.naming.compiled import CompiledNames, names_in
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.frame import Frame, without_nested
from xfertrace.naming.groups import GroupKey
from xfertrace.naming.holders import Evidence, Holders
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import user_path
from xfertrace.naming.scopes import Scope
from xfertrace.naming.source.directives import IS_SCALAR, Directive
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.tokens import is_fortran, tokenize
from xfertrace.naming.source_files import StaleSourceError
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Row

_ARGUMENTS = Name("(kernel arguments)", "directive")
_DESCRIPTORS = Name("(descriptors)", "directive")
_SCALARS = Name("(kernel scalars)", "directive")
_OPENACC_START_UP = Name("(OpenACC start-up)", "symbol")
_OPENMP_START_UP = Name("(OpenMP start-up)", "symbol")
# The rows of what the runtime sends for itself.
RUNTIMES_NAMES = (_ARGUMENTS, _DESCRIPTORS, _SCALARS, _OPENACC_START_UP, _OPENMP_START_UP)
# The variables that libgomp and libomptarget keep in device code for themselves.
_GCCS_GLOBALS = re.compile(r"__nvptx_|__gomp_")
_LLVMS_GLOBALS = re.compile(r"__omp_rtl_|__omp_offloading_|omptarget_|__llvm_rpc_")
_MOST_PACKED = 8
_UNKNOWN_ARRAYS_WARNING = (
    "The OpenACC or OpenMP runtime made some copies, as from a staging buffer, whose arrays could "
    "not be told, so they are shown by their directive."
)


def is_all_openmp(directives: Iterable[Row]) -> bool:
    """Whether a process has directives, and only OpenMP's. libgomp serves OpenACC with the same
    code, so this may be all that tells whose a call of its was."""
    return {bool(directive["is_openmp"]) for directive in directives} == {True}


def _is_outlined(frame: Frame) -> bool:
    """Clang moves a directive with `nowait`, or within a parallel region, to a function of its
    own."""
    return bool(re.search(r"\.omp[_.]", frame.function or ""))


def _variable_in_llvms(name: str) -> str:
    """Clang writes a name as ";variable;file;line;column;;", and Flang puts the file first."""
    start, first, second, *_ = (*name.split(";"), "", "")
    variable = second if is_fortran(first) and not re.search(r"[./]", second) else first
    return "" if start or variable == "unknown" else variable


def _kind_of(text: Directive) -> tuple[bool, str | None]:
    return text.is_openmp, text.construct


def _on_host(name: Name | None, group: GroupKey, warning: str | None = None) -> Naming:
    return Naming(name, None, warning) if group.direction == "HtoD" else Naming(None, name, warning)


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
        self._alternatives: dict[Hashable, Alternatives[Directive]] = {}

    def site(self, directive: Row, path: Sequence[Frame]) -> Frame | None:
        """Returns the directive's location as the compiler or the runtime reported it, if either
        did. The stack may show another line, or none if Clang merged the calls of two directives.
        """
        file, function = (self._text(directive[key]) for key in ("file", "function"))
        if not file or not directive["line"] or not path:
            return None
        frame, line = path[0], directive["line"]
        # Flang gives the name of its own module in place of a file.
        own_files = (PurePosixPath(frame.file).name, "FIRModule") if frame.file else ()
        if frame.line != line and PurePosixPath(file).name not in own_files:
            return Frame(frame.module, frame.address, printable(function) or None, file, line)
        if function and _is_outlined(frame):
            frame = dataclasses.replace(frame, function=printable(function))
        return frame if frame.line == line else self._stacks.at_line(frame, line)

    def start_up(self, device: Name, group: GroupKey) -> Naming | None:
        """Names a copy of a variable in device code, if that is one of the runtime's own."""
        # LLVM has a variable for each kernel, and their names would make a row for each.
        if _LLVMS_GLOBALS.match(device.text):
            return _on_host(_OPENMP_START_UP, group)
        if not _GCCS_GLOBALS.match(device.text):
            return None
        is_openmp = is_all_openmp(self._stacks.definitions.directives.values())
        return Naming(_OPENMP_START_UP if is_openmp else _OPENACC_START_UP, device)

    def name(self, directive: Row, group: GroupKey, frames: Sequence[Frame]) -> Naming:
        if frames and not frames[0].line and (site := self.site(directive, frames)):
            frames = [site, *frames[1:]]
        name, warning = self._host_name(directive, group, frames)
        return _on_host(name, group, warning)

    def _host_name(
        self, directive: Row, group: GroupKey, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        if directive["construct"] == "ANNOUNCED":
            return self._announced(directive), None
        traits, role = directive["item_traits"], group.role
        items = [item for item in group.items if item < len(traits)]
        if not items:
            own = {"ARGUMENTS": _ARGUMENTS, "DESCRIPTOR": _DESCRIPTORS}.get(role)
            return own, None if own else _UNKNOWN_ARRAYS_WARNING
        if role == "DESCRIPTOR" and len(items) > 1:
            return _DESCRIPTORS, None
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

    def _text(self, string: int) -> str:
        return os.fsdecode(self._stacks.definitions.strings.get(string, b""))

    def _announced(self, directive: Row) -> Name | None:
        variable = self._text(directive["variable"])
        # The runtime does not say which array a descriptor belongs to.
        if variable in ("descriptor", ".attach.", ".detach."):
            return _DESCRIPTORS
        return self._as_given(directive, variable)

    def _as_given(self, directive: Row, variable: str) -> Name | None:
        """Returns the name that the runtime was given, for use where the source is not read."""
        subscripts = r"(?<=[\w)])\([^()]*\)|\[[^][]*\]"
        variable = without_nested(subscripts, variable).removeprefix("this->")
        function, file = (printable(self._text(directive[key])) for key in ("function", "file"))
        return Name(printable(variable), "directive", function, file) if variable else None

    def _evidence(self, directive: Row, item: int) -> Evidence:
        return self._holders.of(Pointer(item=item, directive=directive["id"]))

    def _item(
        self, directive: Row, item: int, frames: Sequence[Frame]
    ) -> tuple[Name | None, str | None]:
        evidence = self._evidence(directive, item)
        names = directive["item_names"] or []
        if given := _variable_in_llvms(self._text(names[item])) if item < len(names) else "":
            followed = self._follow_given(given, frames, names_in(evidence))
            if not followed.written:
                return self._as_given(directive, given), None
            name, warning = self._compiled.choose_name(frames, lambda: followed, evidence)
        else:
            name, warning = self._compiled.choose_name(
                frames, lambda: self._read(directive, item, frames, names_in(evidence)), evidence
            )
        if name and name.named_by == "source":
            name = dataclasses.replace(name, named_by="directive")
        return name, warning

    def _follow_given(
        self, given: str, frames: Sequence[Frame], held_names: frozenset[str]
    ) -> Candidates:
        """Follows the variable that LLVM names out through the callers, if the source allows."""
        with contextlib.suppress(StaleSourceError):
            if scope := self._compiled.scopes.of(frames[0]) if frames else None:
                tokens, line = tokenize(given, scope.source.fortran), scope.frame.line or 0
                call = scope.source.as_call(Directive([], [], line, line))
                if variable := scope.variable_in(tokens, is_array=True):
                    return self._compiled.follow(frames, scope, call, variable, held_names)
        return Candidates()

    def _read(
        self, directive: Row, item: int, frames: Sequence[Frame], held_names: frozenset[str]
    ) -> Candidates:
        scope = self._compiled.scopes.of(frames[0]) if frames else None
        text = scope and scope.directive
        # LLVM's items are not in GCC's order, so they have the names that it gives or none.
        if not scope or not text or directive["item_names"]:
            return Candidates()
        if _kind_of(text) != (bool(directive["is_openmp"]), directive["construct"]):
            return Candidates()
        if not (variable := self._variable(directive, item, scope, frames)):
            return Candidates()
        call = scope.source.as_call(text)
        own = self._compiled.follow(frames, scope, call, variable, held_names)
        alternatives: list[Candidate] = []
        others = self._alternatives_of(scope, text).of(
            [call], confirmable_names(scope, held_names), lambda: disagree(alternatives)
        )
        for other in others:
            if path := variables_if_merged(directive, other, scope).get(item):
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
        key = (file, body, _kind_of(text))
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
                if _kind_of(other) == _kind_of(text)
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
