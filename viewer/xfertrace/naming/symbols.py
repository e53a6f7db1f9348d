"""The names of functions, as a person would say them."""

import re

_DEEPEST_NESTING = 200
_OPERATOR = re.compile(
    r"\boperator(\(\)|\[\]|<=>|<<=?|>>=?|->\*?|&&|\|\||\+\+|--|[-+*/%^&|~!=<>,]=?| \w+)"
)


def without_nested(brackets: str, text: str) -> str:
    """Removes nested brackets and their contents. `brackets` must match an innermost pair."""
    for _ in range(_DEEPEST_NESTING):
        text, dropped = re.subn(brackets, "", text)
        if not dropped:
            break
    return text


def plain_name(function: str) -> str:
    """Drop a C++ name's return type, template arguments and parameters."""
    name = re.sub(r" \[clone .*|\[abi:\w+\]|\(anonymous namespace\)::", "", function)
    operator = _OPERATOR.search(name)
    name = name.replace(operator[0], "\0") if operator else name
    name = without_nested(r"<[^<>]*>|\([^()]*\)( const)?", name)
    name = name.strip().rpartition(" ")[2]
    return (name.replace("\0", operator[0]) if operator else name) or function
