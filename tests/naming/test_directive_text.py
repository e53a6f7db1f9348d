"""Reading the directives of OpenACC and OpenMP from source text."""

import pytest

from xfertrace.naming.source.directives import directives_in


def variables_of(directive):
    return [("".join(t.text for t in v.tokens), v.motion) for v in directive.variables]


@pytest.mark.parametrize(
    ("text", "fortran"),
    [
        (
            "!$ACC DATA PCOPYIN(A(1:N, 2), & ! copy(z)\n\n  !$acc & g%b) copyout(zero: c) if(x)",
            True,
        ),
        ("c$acc data copyin(a(1:n, 2),\nc$acc+ g%b)\n*$acc1 present_or_copyout(c)", True),
        (
            (
                "  # pragma acc data copyin(readonly: a[0:n], \\\n g.b[n ? 1 : 2:3]) \\\n"
                " copyout(c) // copy(z)"
            ),
            False,
        ),
        ("!$omp target data map(to: a, &\n!$omp g%b) &\n!$omp& map(always, from: c)", True),
        ("C$OMP TARGET\nC$OMP+DATA MAP(TO: A, G%B)\n*$OMP*MAP(FROM: C)", True),
        (
            (
                "#pragma omp target data map(mapper(m), to: a[0:n], \\\n g.b[n ? 1 : 2:3]) \\\n"
                " map(always from: c) use_device_ptr(p) if(target data: x)"
            ),
            False,
        ),
    ],
)
def test_a_directive_over_several_lines(text, fortran):
    [directive] = directives_in(text.split("\n"), fortran)
    assert (directive.construct, directive.first_line, directive.last_line) == ("DATA", 1, 3)
    assert [(v.tokens[0].text, v.motion) for v in directive.variables] == [
        ("a", 1),
        ("g", 1),
        ("c", 2),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "!$omp target update to(den&\n!$omp&sity)",
        "c$omp target update to(den\nc     comment\nc$omp+sity)",
        "c$omp0targetupdate to(den sity)",
        "c$omp target update to(".ljust(72) + "HEAT0010\nc$omp+density)",
        "c$omp target update to(".ljust(72) + "&\nc$omp&density)",
        "c$omp target update".ljust(70) + "to(density)",
    ],
)
def test_fortrans_ways_to_split_and_join_words(text):
    [directive] = directives_in(text.split("\n"), True)
    assert (directive.construct, variables_of(directive)) == ("UPDATE", [("density", 1)])


@pytest.mark.parametrize(
    ("text", "construct", "variables"),
    [
        ("target enter data map(a) map(alloc: b)", "ENTER_OR_EXIT", [("a", 1), ("b", 0)]),
        ("target exit data map(a) map(release: b)", "ENTER_OR_EXIT", [("a", 2), ("b", 0)]),
        ("target update from(a) to(present: b) depend(in: c)", "UPDATE", [("a", 2), ("b", 1)]),
        ("target teams map(to) defaultmap(to: scalar) private(b)", "COMPUTE", [("to", 3)]),
        ("target", "COMPUTE", []),
    ],
)
def test_openmps_clauses(text, construct, variables):
    [directive] = directives_in([f"#pragma omp {text}"], False)
    assert (directive.construct, variables_of(directive)) == (construct, variables)


def test_openmps_directives_for_the_host_are_left_out():
    lines = ["!$omp parallel do", "!$omp declare target to(a)", "!$omp end parallel do", "!$omp"]
    assert directives_in(lines, True) == []
