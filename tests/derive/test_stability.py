"""Formulas that cancel or overflow in float64, against the formula as written at 400 digits."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import twomeans as tm
from twomeans.resolve import parse_family, parse_penalty, resolve_family, resolve_penalty
from twomeans_derive.codegen.stability import regimes
from twomeans_derive.codegen.stability.rounding import RoundingModel
from twomeans_derive.formulas import forms
from twomeans_derive.formulas.expansion import (
    Expander,
    OrderTooLowError,
    find_limit_by_expansion,
    sum_series,
    t,
)
from twomeans_numeric.core.multiprecision import get_mpfr_precision

LOGISTIC = "1-tanh(sqrt(r)/2)^2"
SLASH = "(1-(1+r/2)*exp(-r/2))/r^2"
POINTS = np.r_[1e-40, 1e-12, 1e-5, np.geomspace(0.01, 18, 17), 1 - 1e-9, 1 + 1e-5]


def evaluate_reference(expression, variable, points=POINTS):
    function = sp.lambdify(variable, expression, "mpmath")
    with mpmath.workdps(400):
        return np.array([float(function(mpmath.mpf(point))) for point in points])


@pytest.mark.parametrize(
    "text",
    [
        LOGISTIC,
        SLASH,
        "(1 - r/sqrt(1 + r^2))^2",
        "1 - cos(exp(-r))",
        "(pi/2 - atan(r/p))^p",
        "erfc(sqrt(r))",
        "(r - 1)/(exp(r - 1) - 1)",
    ],
)
def test_generator_is_accurate_in_float64(text):
    code = resolve_family(text, 3).bind(p=3)
    logarithm = sp.log(parse_family(text).pieces.expr.subs(forms.p, 3))
    for function, expression, tolerance in (
        (code.compute_log_generator, logarithm, 1e-13),
        (code.compute_decay, -2 * logarithm.diff(forms.r), 0),
    ):
        expected = evaluate_reference(expression, forms.r)
        np.testing.assert_allclose(function(POINTS), expected, 2e-13, tolerance)
        assert np.isfinite(function(np.array([1e-200, 1.0, 1e30]))).all()


@pytest.mark.parametrize(
    "text",
    [
        "10^18*(x/10^6 - sin(x/10^6))",
        "x^2*log(1 + 1/x)",
        "cosh(x) - 1",
        "x - asinh(x) if x < 2 else x - asinh(2)",
    ],
)
def test_penalty_is_accurate_in_float64(text):
    code, penalty = resolve_penalty(text).bind(), parse_penalty(text).pieces.expr
    value, slope, curvature = (
        evaluate_reference(penalty.diff(forms.x, k), forms.x) for k in range(3)
    )
    np.testing.assert_allclose(code.compute_value(POINTS), value, 2e-13)
    np.testing.assert_allclose(code.compute_slope(POINTS), slope, 2e-13)
    error = abs(code.compute_curvature(POINTS) - curvature)
    assert (error <= 2e-13 * (abs(curvature) + slope / POINTS)).all()
    assert code.compute_value(0.0) == 0


def test_expansion_is_accurate_beyond_float64():
    precision = get_mpfr_precision(80)
    with precision.activate(), mpmath.workdps(400):
        values = resolve_family(SLASH).bind(precision, p=1).compute_log_generator
        for point, value in zip(POINTS, values(precision.to_array(POINTS)), strict=True):
            r = mpmath.mpf(point)
            expected = mpmath.log((1 - (1 + r / 2) * mpmath.exp(-r / 2)) / r**2)
            assert abs(mpmath.mpf(str(value)) - expected) < 1e-70


@pytest.mark.parametrize(
    ("family", "penalty", "expected"),
    [(LOGISTIC, "means", 0.486170295164), (SLASH, "medoids", 0.527910606166)],
)
def test_loss_of_a_cancelling_density(family, penalty, expected):
    assert tm.a_loss(3, 1, family=family, penalty=penalty) == pytest.approx(expected, abs=1e-12)


def test_compiled_fit_evaluates_a_cancelling_penalty():
    """At this scale x - sin(x) is x³/6 to 1e-17, and 0 in plain float64."""
    data = 1e-9 * (np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [4]], 20, 0))
    stable, cubic = (tm.TwoMeans(penalty=text).fit(data) for text in ("x - sin(x)", "power(3)"))
    np.testing.assert_allclose(stable.cluster_centers_, cubic.cluster_centers_, 1e-6)


def test_accurate_formula_is_not_expanded():
    assert "clipped" not in resolve_penalty("sqrt(1 + x^2)").source


def test_cancellation_beyond_the_maximum_order_is_an_error(monkeypatch):
    monkeypatch.setattr(regimes, "MAX_ORDER", 2)
    with pytest.raises(ValueError, match="relative error above 1e-11 in float64"):
        resolve_penalty("exp(x) - 1 - x - x^2/2 - x^3/6")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (t * sp.exp(-(t ** sp.Rational(1, 1000))), 0),
        (t * sp.erfc(t) * sp.exp(t**2), 1 / sp.sqrt(sp.pi)),
        (sp.log(sp.log(t)) - sp.log(t), -sp.oo),
        ((1 + 2 / t) ** t, sp.exp(2)),
        (2 + sp.sin(t), None),
    ],
)
def test_limit_follows_from_the_leading_term(expression, expected):
    assert find_limit_by_expansion(expression) == expected


EXPRESSIONS = st.recursive(
    st.sampled_from([t, 1 / t, 1 / t, 2 / t - 1, t - 3]),
    lambda inner: (
        st.builds(lambda a, b, op: op(a, b), inner, inner, st.sampled_from([sp.Add, sp.Mul]))
        | st.builds(
            lambda z, function: function(z),
            inner,
            st.sampled_from(
                [sp.sin, sp.cos, sp.tanh, sp.atan, sp.asinh, sp.erf, lambda z: sp.log(1 + z**2)]
            ),
        )
    ),
    max_leaves=4,
)


@settings(max_examples=20)
@given(EXPRESSIONS, st.sampled_from([0.7, 5.0, 40.0]))
def test_expansion_equals_the_expression_within_the_rounding_bound(expression, point):
    expander = Expander(3)
    try:
        result = sum_series(expander.expand_expression(expression))
    except OrderTooLowError:
        return
    with np.errstate(all="ignore"):
        model = RoundingModel({t: np.array(point)}, expander.assignments)
        value, error = model.evaluate_with_error(result)
        conditions = [model.evaluate_with_error(c)[0] for c in expander.positivity_conditions]
    if np.isfinite(error) and all(condition > 0 for condition in conditions):
        assert abs(value - evaluate_reference(expression, t, [point])[0]) <= 2 * error + 1e-15
