"""Finds the calls that a compiler may have merged with the one that a stack shows.

An optimiser can turn these two calls into one instruction, which the DWARF gives to only one line:

    if (is_fine) cudaMemcpy(d, fine, n, kind);
    else         cudaMemcpy(d, coarse, n, kind);

A stack that shows the first line may then belong to a copy of `coarse`. So a call's alternatives
are the calls on other arms of a branch whose lines appear in no recorded stack. A large `switch`
can give each of a thousand calls hundreds of alternatives, of which few affect the name. They are
indexed here so that those few are found without a pass over the rest.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.tokens import Token

_Item = TypeVar("_Item")

Lines = Container[tuple[str | None, int | None]]


@dataclass(frozen=True)
class Alternative(Generic[_Item]):
    """`item` is a call or an OpenACC directive, and `call` gives its position among the tokens."""

    item: _Item
    call: Call
    lines: range
    # The expressions that its variable is read from.
    expressions: Sequence[Sequence[Token]]
    # Whatever else decides which variable is read from it, such as the name of the called function.
    form: Hashable


class _OnOtherArms(Generic[_Item]):
    """Finds the items that have a call on another branch arm than a given call.

    Such a call either starts after the given call's arm has ended, or is on an arm that ends before
    the given call starts. The items are sorted once for each case, so a search can stop at the
    first item that does not qualify.
    """

    def __init__(self, source: Source, items: Sequence[tuple[_Item, Sequence[Call]]]) -> None:
        self._source = source
        # The item that is an alternative to the most calls comes last, where it is cheap to drop.
        self._by_start = [(item, max(calls, key=lambda c: c.start)) for item, calls in items]
        self._by_start.sort(key=lambda entry: entry[1].start)
        self._by_arm = [(item, min(calls, key=source.next_arm)) for item, calls in items]
        self._by_arm.sort(key=lambda entry: -source.next_arm(entry[1]))

    def __bool__(self) -> bool:
        return bool(self._by_start and self._by_arm)

    def than(self, call: Call, is_gone: Callable[[_Item], bool]) -> Iterator[_Item]:
        """Yields the items that are alternatives to `call`, some perhaps twice. An item for which
        `is_gone` holds is skipped, and removed so that later searches do not pay for it."""
        for entries in (self._by_start, self._by_arm):
            for index in reversed(range(len(entries))):
                item, own = entries[index]
                if not self._source.are_alternatives(call, own):
                    break
                if is_gone(item):
                    del entries[index]
                else:
                    yield item


def _last_names(tokens: Sequence[Token]) -> Iterator[str]:
    """Yields the identifiers in which an access path in the expression can end. For `grid.rho` that
    is `rho` and not `grid`. A name before a method call counts, as `values` does in
    `values.data()`."""
    for index, token in enumerate(tokens):
        after = [following.text for following in tokens[index + 1 : index + 4]]
        has_member = after[1:] and after[0] in (".", "->", "%") and after[2:] not in (["("], ["<"])
        if token.is_name and not has_member:
            yield token.text


def _equivalence_key(alternative: Alternative[_Item], source: Source, function: range) -> Hashable:
    """Returns a key that is equal for alternatives which name the same variable. Names do not
    include offsets, so all number literals are treated as equal."""
    before = source.before(alternative.call, function)
    return alternative.form, *(
        tuple(
            "0" if token.text[0].isdigit() else (token.text, source.is_assigned(token.text, before))
            for token in expression
        )
        for expression in alternative.expressions
    )


class Alternatives(Generic[_Item]):
    """An index of one function's calls that pass a pointer in the same way.

    `lines_run` may grow while the index is in use, as it does when a running program is named for
    its notify lines.
    """

    def __init__(
        self,
        alternatives: Iterable[Alternative[_Item]],
        source: Source,
        function: range,
        file: str | None,
        lines_run: Lines,
    ) -> None:
        self._file, self._lines_run = file, lines_run
        by_key: dict[Hashable, list[Alternative[_Item]]] = {}
        for alternative in alternatives:
            if not self._has_run(alternative):
                key = _equivalence_key(alternative, source, function)
                by_key.setdefault(key, []).append(alternative)
        # Equivalent alternatives form a group, and only one of each group needs to be read.
        self._by_last_name: dict[str, list[_OnOtherArms[Alternative[_Item]]]] = {}
        groups = []
        for equivalent in by_key.values():
            group = _OnOtherArms(source, [(each, [each.call]) for each in equivalent])
            groups.append((group, [alternative.call for alternative in equivalent]))
            names = {name for tokens in equivalent[0].expressions for name in _last_names(tokens)}
            # A method that is called without an object is called on `this`.
            for name in names or {"this"}:
                self._by_last_name.setdefault(name, []).append(group)
        self._groups = _OnOtherArms(source, groups)

    def _has_run(self, alternative: Alternative[_Item]) -> bool:
        return any((self._file, line) in self._lines_run for line in alternative.lines)

    def of(
        self, written: Sequence[Call], names: Iterable[str], is_enough: Callable[[], bool]
    ) -> Iterator[_Item]:
        """Yields alternatives to `written[0]` that are not themselves in `written`. Those whose
        variable can end in one of `names` come first. Others follow until `is_enough` returns true.
        """
        starts = {call.start for call in written}
        seen = set()

        def one_of(group: _OnOtherArms[Alternative[_Item]]) -> list[_Item]:
            if group in seen:
                return []
            seen.add(group)
            alternatives = group.than(written[0], self._has_run)
            return next(([r.item] for r in alternatives if r.call.start not in starts), [])

        for name in sorted(names):
            for group in self._by_last_name.get(name, ()):
                yield from one_of(group)
        for group in self._groups.than(written[0], lambda group: not group):
            if is_enough():
                return
            yield from one_of(group)
