"""Names the copies that a program asks of SYCL's queue or handler.

DPC++ may make a copy later than it was asked for, and makes others for its buffers unasked. So the
user's text is read only if the runtime's frames show that the copy is that call's own.
"""

from collections.abc import Collection, Sequence

from xfertrace.naming.alternatives import Lines
from xfertrace.naming.by_source import Candidates, Reader
from xfertrace.naming.frame import Frame
from xfertrace.naming.places import is_users
from xfertrace.naming.scopes import Scope, Scopes
from xfertrace.naming.source.calls import Call, Source
from xfertrace.naming.source.expressions import AccessPath
from xfertrace.naming.source.signatures import SYCL_COPIES
from xfertrace.naming.source.tokens import Token


def _is_calls_own(functions: Sequence[str]) -> bool:
    def count(part: str) -> int:
        return sum(part in function for function in functions)

    if not (commands := count("GraphProcessor::enqueueCommand")):
        return count("MemoryManager::copy_usm") > 0
    # The scheduler enqueues the commands that a new one depends on by recursion.
    return commands == 1 and count("Scheduler::addCG") > 0 and count("ExecCGCommand::") > 0


def entry_into_sycl(frames: Sequence[Frame]) -> tuple[int, str] | None:
    """If the copy is one that the user's code has just asked SYCL for, returns the depth of that
    frame and the name of the method that it called."""
    depth = next((index for index, frame in enumerate(frames) if is_users(frame)), 0)
    functions = [frame.function or "" for frame in frames[:depth]]
    return (depth, functions[-1].rpartition("::")[2]) if _is_calls_own(functions) else None


def _only_copy_in(source: Source, submit: Call) -> Call | None:
    """Returns the handler's call in a command group that is written as a lambda. The lambda has
    returned by the time of the copy, so with several calls there is no telling which one ran."""
    texts = [token.text for token in submit.arguments[0]] if submit.arguments else []
    if texts[:1] != ["["] or "{" not in texts:
        return None
    head = texts[: texts.index("{")]
    if ")" not in head:
        return None
    handler = head[head.index(")") - 1]
    calls = [
        call
        for call in source.calls_in(range(submit.start + 1, submit.end))
        if call.name in SYCL_COPIES and [token.text for token in call.receiver] == [handler, "."]
    ]
    return calls[0] if len(calls) == 1 else None


def _is_set_in(source: Source, submit: Call, variable: str) -> bool:
    texts = [token.text for token in source.tokens[submit.start : submit.end + 1]]
    return any(
        text == variable and texts[i + 1] in ("=", "(", "{") for i, text in enumerate(texts[:-1])
    )


class _SideOfSyclCopy:
    """The source or the target in a call of `method`, or in the command group that it submits."""

    def __init__(self, side: str, method: str) -> None:
        self.key = (side, method)
        self._side, self._method = side, method

    def calls_in(self, source: Source, span: range) -> Sequence[Call]:
        return source.calls_to(self._method, span)

    def tokens_in(self, source: Source, call: Call) -> list[Token] | None:
        if call.name != self._method or not call.receiver:
            return None
        copy = _only_copy_in(source, call) if call.name == "submit" else call
        if not copy or copy.name not in SYCL_COPIES or len(copy.arguments) < 2:
            return None
        return copy.arguments[SYCL_COPIES[copy.name][self._side == "TARGET"]]

    def is_called_by(self, scope: Scope, call: Call) -> bool:
        return self.tokens_in(scope.source, call) is not None

    def __call__(self, scope: Scope, call: Call) -> AccessPath | None:
        tokens = self.tokens_in(scope.source, call)
        path = scope.variable_in(tokens) if tokens else None
        # The lambda's own variables, such as its accessors, are not those of the frame.
        if path and call.name == "submit" and _is_set_in(scope.source, call, path.root):
            return None
        return path


def read_sycl(
    frames: Sequence[Frame],
    side: str,
    scopes: Scopes,
    lines_run: Lines,
    held_names: Collection[str] = (),
) -> Candidates:
    reader = Reader(frames, scopes, lines_run, held_names)
    if entry := entry_into_sycl(frames):
        reader.read(entry[0], _SideOfSyclCopy(side, entry[1]), (), False)
    return reader.found
