"""The regions of typed equations, against the equations themselves."""

import numpy as np
import pytest
import sympy as sp

import twomeans as tm
from twomeans_derive.estimators.region_finder import find_regions
from twomeans_derive.formulas.parser import parse_formula
from twomeans_numeric.estimators.generated import evaluate_piecewise

x1, x2, label, a, b = SYMBOLS = sp.symbols("x1 x2 label a b")


def draw_switch(rng):
    k, n = map(int, rng.integers(1, 4, 2))
    distance = sp.sqrt((x1 - a) ** 2 + x2**2)
    return rng.choice(
        [
            x1 - a,
            k * a - k * x1 + n - 2,
            (x2 - b) / a,
            label * (a * x1 + b * x2) - 1,
            (x1 - a) ** 2 - b**2,
            (x1 - b) * (x2 - k),
            x1**2 - k * x2**2 - b,
            distance - k * b,
            1 - b / distance,
            distance - sp.sqrt((x1 - b) ** 2 + (x2 - 1) ** 2),
            a - b,
        ]
    )


def draw_score(rng):
    first, second = draw_switch(rng), draw_switch(rng)
    return rng.choice(
        [
            sp.sign(first) * x2 + sp.Abs(second),
            sp.Max(first, 0) - sp.Heaviside(second),
            sp.Max(-1, sp.Min(1, x1 - a)) * sp.sign(first),
            sp.Piecewise((x1, (first < 0) & (second > 0)), (b, sp.Eq(label, 1)), (0, True)),
            sp.Piecewise((1, (first < 0) | (second <= 0)), (x2, True)),
        ]
    )


@pytest.mark.parametrize("seed", range(2, 7))
def test_generated_scores_equal_the_typed_equations_at_any_parameters(seed):
    rng = np.random.default_rng(seed)
    equations = [draw_score(rng) + a, sp.sign(draw_switch(rng)) - b]
    method = tm.EstimatingEquations(equations, {a: 1, b: 2}, [a, b], 0)
    evaluate = np.vectorize(sp.lambdify(SYMBOLS, tuple(equations), "math"), [float, float])
    points, labels = rng.normal(0, 2, (2, 200)), rng.choice([-1.0, 1.0], 200)
    for values in rng.normal(0, 2, (6, 2)):
        actual = evaluate_piecewise(method.code, "score", [*points, 0], labels, values, 2)
        expected = evaluate(*points, labels, *values)
        np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_sign_and_heaviside_in_text_equal_their_sympy_forms():
    expression = sp.sign(x1 - a) + sp.Heaviside(x1 - 2 * a, 0)
    for equation in ("sign(x1 - a) + Heaviside(x1 - 2*a)", expression):
        code = tm.EstimatingEquations([equation], {a: 1}, [1], a).code
        (scores,) = evaluate_piecewise(code, "score", [np.array([0, 1.5, 3]), 0, 0], 1, [1.0], 1)
        assert scores.tolist() == [-1, 1, 2]


def test_parallel_boundaries_leave_no_region_that_is_always_empty():
    score = parse_formula("max(-1, min(1, x1 - a)) + (3 if 2*x1 < 2*a + 6 else 0)", SYMBOLS)
    assert len(find_regions([score], [x1])) == 4


def test_root_of_a_square_is_a_kink():
    method = tm.EstimatingEquations(["(x1 - a)/sqrt((x1 - a)^2)"], {"a": 0}, [1], "a")
    assert {term.score[0] for term in method.definition.terms} == {-1, 1}


def test_a_point_on_a_boundary_belongs_to_exactly_one_region():
    method = tm.EstimatingEquations(["max(-1, min(1, x1 - a))"], {"a": 0}, [1], "a")
    (scores,) = evaluate_piecewise(method.code, "score", [np.array([-1.0, 1]), 0, 0], 1, [0.0], 1)
    assert scores.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        (sp.sign(x1**3 - a * x2 - 1), r"boundary .*x1\*\*3.* is neither a line nor a conic"),
        (sp.sign(sp.exp(x1) - a), "neither a line nor a conic"),
        (a + sum(sp.sign(x1 + k * x2) for k in range(6)), "limit of 48 regions"),
        (sp.Piecewise((a, sp.And(*(x1 < k * x2 for k in range(9)))), (0, True)), "limit of 8"),
        (sp.atan(1 / (x1 - a)), "may have a pole"),
        (sp.gamma(x1) - a, "unknown name 'gamma'"),
        (x1 - b, "unknown name 'b'"),
        (x1, "M is singular: no equation depends on the parameter a"),
        (sp.exp(sp.exp(x1)) - a, "nests exponentials"),
        (sum(x1**k for k in range(60)) - a, "the limit is 300"),
        ("__import__('os').getcwd()", "is not allowed"),
        (None, "must be a number, a string or a SymPy expression"),
    ],
)
def test_unsupported_equation_is_refused_with_its_cause(equation, message):
    with pytest.raises(tm.FormulaError, match=message):
        tm.EstimatingEquations([equation], {a: 1}, [1, 0], a)
