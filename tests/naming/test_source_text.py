"""Reading macros, fixed-form Fortran and bindings."""

import pytest

from xfertrace.naming.source.calls import Source
from xfertrace.naming.source.expansion import definitions_in


def source_of(file, text):
    macros = {}
    for name, macro in definitions_in(file, text):
        macros.setdefault(name, []).append(macro)
    return Source(file, text.encode(), macros)


def text_of(tokens):
    return " ".join(token.text for token in tokens)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("#define UP(x) put(d_##x, x, #x)\nUP(rho)", 'put ( d_rho , rho , "rho" )'),
        ("#define UP(...) put(0, __VA_ARGS__)\nUP(a, f(b, c))", "put ( 0 , a , f ( b , c ) )"),
        ("#define UP(x, ...) put(x, ##__VA_ARGS__)\nUP(a)", "put ( a )"),
        ("#define gpuMemcpy cudaMemcpy\ngpuMemcpy(a, b)", "cudaMemcpy ( a , b )"),
        ("#define A(x) B(x)\n#define B(x) put(x)\nA(rho)", "put ( rho )"),
        ("#define put(x) put(0, x)\nput(rho)", "put ( 0 , rho )"),
        ("#define DENSITY 0\nput(f[DENSITY])", "put ( f [ DENSITY ] )"),
        ("UP(a)\n#define UP(x) put(x)", "UP ( a )"),
        ("#define UP(x) put(x)\n#define UP(x) other(x)\nUP(a)", "UP ( a )"),
        ("#define UP(x) put(x)\nUP(a, b)", "UP ( a , b )"),
    ],
)
def test_what_a_macro_expands_to(text, expanded):
    assert text_of(source_of("a.c", text).tokens) == expanded


def test_a_macro_that_would_explode_is_left_as_it_is():
    lines = [f"#define M{i}(x) M{i + 1}(x) M{i + 1}(x) M{i + 1}(x)" for i in range(15)]
    assert text_of(source_of("a.c", "\n".join([*lines, "M0(a)"])).tokens) == "M0 ( a )"


FIXED = [
    "      call upload(d_field,",
    "c     call upload(d_field, old)",
    "*  another comment",
    "     &            salt, ! the array",
    "     1            100)".ljust(72) + "OCN00040",
    "   10 call other(heat)",
    "\tcall third(a,",
    "\t1 b)",
]


def test_fixed_form_has_comments_continuations_and_card_numbers():
    source = source_of("ocean.F", "\n".join(FIXED))
    calls = source.calls_in(range(len(source.tokens)))
    assert [(call.name, *map(text_of, call.arguments)) for call in calls] == [
        ("upload", "d_field", "salt", "100"),
        ("other", "heat"),
        ("third", "a", "b"),
    ]
    assert (
        text_of(source.tokens_of(source.statements_at(4)))
        == "call upload ( d_field , salt , 100 ) ;"
    )


def test_free_form_under_a_fixed_form_suffix():
    source = source_of("ocean.f", "program ocean\ncall upload(a, &\n  b)\nend")
    assert [call.name for call in source.calls_in(range(len(source.tokens)))] == ["upload"]


@pytest.mark.parametrize(
    ("text", "bindings"),
    [
        (
            "void f() { Field a(n), *b = make(1); }",
            [("DECLARATION", "a", "n"), ("DECLARATION", "b", "make ( 1 )")],
        ),
        ("struct S { Field x{1}; S() : y(2) {} };", [("MEMBER", "x", "1"), ("MEMBER", "y", "2")]),
        (
            "void f() { for (auto& t : g.tiles) v.push_back(t); }",
            [("LOOP", "t", "g . tiles"), ("ELEMENT", "v", "t")],
        ),
        (
            "T f() { k<<<1, 2>>>(a); s->x = y; return z; }",
            [("ASSIGNMENT", "s -> x", "y"), ("RETURN", "", "z")],
        ),
        ("UNKNOWN_MACRO void f() { a = b; }", [("ASSIGNMENT", "a", "b")]),
    ],
)
def test_where_values_go(text, bindings):
    source = source_of("a.cu", text)
    found = source.bindings_in(range(len(source.tokens)))
    own = [
        (b.kind.name, *(text_of(source.tokens_of(s)) for s in (b.target, b.value))) for b in found
    ]
    assert own == bindings
