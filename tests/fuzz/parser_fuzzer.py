"""The reader of calls in C, C++ and Fortran, on any bytes. `./dev fuzz parser` runs it."""

import gc
import inspect
import sys

from xfertrace.naming.source.calls import Source
from xfertrace.naming.source.expansion import definitions_in
from xfertrace.naming.source.expressions import variable_in
from xfertrace.naming.source.tokens import decoded, includes_in


def _is_number(name):
    """Each answer, for names of different lengths."""
    return (None, False, True)[len(name) % 3]


def _check_argument(tokens, fortran):
    if path := variable_in(tokens, _is_number, fortran):
        # A name is never made up: it is some of the argument's tokens, in their order.
        letters = iter("".join(token.text for token in tokens).replace("->", "->."))
        assert all(letter in letters for letter in str(path)), (path, tokens)


def _check_calls(source, span):
    calls = source.calls_in(span)[:8]
    for call in calls:
        assert source.tokens[call.start].text == call.name
        assert call.start < call.end < len(source.tokens)
        assert source.covers(call, source.tokens[call.start].line)
        for argument in (*call.arguments, call.receiver[:-1]):
            _check_argument(argument, source.fortran)
        source.is_assigned(call.name, source.before(call, span))
        assert source.are_alternatives(call, calls[0]) == source.are_alternatives(calls[0], call)


def check(content):
    """It is Fortran if it starts with a comment of that language."""
    text = decoded(content)
    includes_in(text)
    last_line = text.count("\n") + 1
    file = {b"!": "any.f90", b"*": "any.f"}.get(content[:1], "any.cpp")
    source = Source(file, content, {name: [macro] for name, macro in definitions_in(file, text)})
    assert all(1 <= token.line <= last_line for token in source.tokens)
    spans = {range(len(source.tokens))}
    for line in (1, last_line // 2, last_line):
        spans |= {source.statements_at(line), source.function_from(line)}
    for directive in source.directives[:4]:
        assert source.directive_at(directive.last_line)
        spans.add(source.region_of(directive))
        source.are_alternatives(source.as_call(directive), source.as_call(source.directives[0]))
        for variable in directive.variables:
            _check_argument(variable.tokens, source.fortran)
    for span in spans:
        assert not span or 0 <= span.start <= span.stop <= len(source.tokens)
        _check_calls(source, span)
        for binding in source.bindings_in(span):
            assert 0 <= binding.span.start <= binding.span.stop <= len(source.tokens)
            _check_argument(source.tokens_of(binding.value), source.fortran)
    _check_argument(source.tokens, source.fortran)


def _fuzz():
    import atheris

    # Its import hook does not see through an editable installation.
    for function in gc.get_objects():
        if inspect.isfunction(function) and "naming.source." in (function.__module__ or ""):
            function.__code__ = atheris.patch_code(function.__code__, False)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()


if __name__ == "__main__":
    _fuzz()
