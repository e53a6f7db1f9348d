"""Names the copies that Thrust makes. They come from assignments, constructors and iterators, so
the user's text has no pointer argument to read."""

from collections.abc import Collection, Sequence

from xfertrace.naming.alternatives import Lines
from xfertrace.naming.by_source import Candidates, Reader
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users
from xfertrace.naming.results import assignment_in
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.tokens import Token


def entry_into_thrust(frames: Sequence[Frame]) -> tuple[int, str] | None:
    """If the user's code called Thrust, returns the depth of that frame and the function's name."""
    depth = next((index for index, frame in enumerate(frames) if is_users(frame)), 0)
    if not depth or "/thrust/" not in (frames[depth - 1].file or ""):
        return None
    return depth, frames[depth - 1].own_name


def _operands(scope: Scope, entered: str) -> list[tuple[list[Token], list[Token]]]:
    """Returns the source and the target of each expression in the frame's statements that may have
    called the Thrust function `entered`."""
    source, span = scope.source, scope.statements
    tokens = source.tokens[span.start : span.stop]
    if entered in ("copy", "copy_n"):
        calls = [call for call in source.calls_in(span) if call.name == entered]
        return [(call.arguments[-3], call.arguments[-1]) for call in calls if call.arguments[2:]]
    if entered == "operator=" and (assignment := assignment_in(scope)):
        return [(source.tokens_of(assignment.value), source.tokens_of(assignment.target))]
    # Converting or printing an element of a device vector downloads it.
    if entered == "operator<<" or entered.startswith("operator "):
        starts = [
            i for i, token in enumerate(tokens[1:]) if token.text == "[" and tokens[i].is_name
        ]
        if all(tokens[i - 1].text not in (".", "->") for i in starts):
            return [([Token(name, 0)], []) for name in {tokens[i].text for i in starts}]
    return []


def read_thrust(
    frames: Sequence[Frame],
    side: str,
    scopes: Scopes,
    lines_run: Lines,
    held_names: Collection[str] = (),
) -> Candidates:
    reader = Reader(frames, scopes, lines_run, held_names)
    entry = entry_into_thrust(frames)
    scope = scopes.of(frames[entry[0]]) if entry else None
    operands = _operands(scope, entry[1]) if entry and scope else []
    path = scope and len(operands) == 1 and scope.variable_in(operands[0][side == "TARGET"])
    if entry and scope and path:
        reader.follow(entry[0], scope, scope.whole_call, path, (), False)
    return reader.found
