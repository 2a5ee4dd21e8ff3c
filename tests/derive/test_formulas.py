import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erfc

import twomeans as tm
from twomeans.resolve import resolve_family, resolve_penalty

X = np.array([0.3, 1.7, 4.2])
x = sp.Symbol("x")
SYMPY_VALUES = np.array([0.3, 2.4, 9.6]) + abs(X - 1) / 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2/2 + x", X**2 / 2 + X),
        ("  x ** 1.5 ", X**1.5),
        ("2×x² − x/(1 + x) + x", 2 * X**2 - X / (1 + X) + X),
        ("1e-3*x + max(x, 2)", 1e-3 * X + np.maximum(X, 2)),
        ("x^2 if x < 1 else 2*x - 1", np.where(X < 1, X**2, 2 * X - 1)),
        (sp.sqrt(1 + sp.Symbol("x") ** 2), np.hypot(1, X)),
        ("x^2 if x^2 + x < 1 else 2*x^2 + x - 1", np.maximum(X**2, 2 * X**2 + X - 1)),
        ("x if x < 1 else 2*x - 1 if 1 <= x < 2 else 3*x - 3", [0.3, 2.4, 9.6]),
        ("2*x - 1 if 2 > x > 1 else x if x <= 1 else x + 1", [0.3, 2.4, 5.2]),
        ("2*x - 1 if x > 1 and x < 2 else x if x <= 1 or x < 0.5 else x + 1", [0.3, 2.4, 5.2]),
        ("ln(1 + x) + arctan(x) + arcsinh(x)", np.log1p(X) + np.arctan(X) + np.arcsinh(X)),
        ("2*x + Abs(x - 1) + Max(1, x, 3)", 2 * X + abs(X - 1) + np.maximum(X, 3)),
        ("2*x + sech(x) + erfc(x)/2", 2 * X + 1 / np.cosh(X) + erfc(X) / 2),
        (sp.Max(x, 2 * x - 1, 3 * x - 3) + sp.Abs(x - 1) / 2, SYMPY_VALUES),
        (sp.Piecewise((2 * x - 1, (x > 1) & (x < 2)), (x, x <= 1), (x + 1, True)), [0.3, 2.4, 5.2]),
        ("+".join(f"x^{k}" for k in range(1, 26)), sum(X**k for k in range(1, 26))),
        ("x" + "*2/2" * 25, X),
        ("Huber(k = 1/2)", np.where(X < 0.5, X**2 / 2, X / 2 - 1 / 8)),
    ],
)
def test_formula_syntax_is_accepted(text, expected):
    np.testing.assert_allclose(resolve_penalty(text).bind().compute_value(X), expected, 1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + x", "unknown name 'y'"),
        ("hubber(1)", "The built-ins are"),
        ("x.real", "not allowed"),
        ("__import__('os')", "unknown name"),
        ("[x for x in ()]", "not allowed"),
        ("9**9**9 * x", "exponent is too large: the limit is 100"),
        ("exp(exp(exp(99))) * x", "limits 1e-40 to 1e40"),
        ("x" + " + x" * 200, "801 characters, and the limit is 300"),
        ("sqrt(" * 25 + "x" + ")" * 25, "limit of 20 levels"),
        ("x^1.00001", "denominator 100,000, and the limit is 10,000"),
        ("1e99999*x", "limits 1e-40 to 1e40"),
        ("x*1.2345^30", "limit of 100 digits"),
        ("+".join(f"max(x,{k})" for k in range(10)), "9 kinks, and the limit is 8"),
        ("x if x == 1 else x", "'x == 1' is not allowed"),
        ("max(x)", "at least 2 arguments"),
        ("log(x, 2)", "takes 1 argument; got 2"),
        ("", "cannot be used"),
        ("2x", "cannot be used"),
        ("-x", "must not decrease"),
        ("x + 2*sin(x)", "decreases at x = 2.09"),
        ("3", "it is constant"),
        ("cosh(x)^2 - cosh(2*x)/2", "it is constant"),
        ("hampel(2, 8, 4)", "b of the penalty hampel must be below c = 4; got 8"),
        ("hampel(3, 2, 4)", "a of the penalty hampel must be at most b = 2; got 3"),
        ("tukey(1e50)", "between 1e-40 and 1e40"),
        ("-1/x", "finite at x = 0"),
        ("x + (1 if x > 1 else 0)", "jumps at x = 1"),
        ("log(x)", "finite at x = 0"),
        ("sqrt(x - 1)", "not a real number"),
    ],
)
def test_invalid_formula_error_names_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        resolve_penalty(text)


def test_chained_comparison_gives_the_loss_of_the_nested_conditions():
    chained = tm.a_loss(3, penalty="x^2/2 if x<=2 else 2*x-2 if 2<x<=4 else x+2")
    assert chained == pytest.approx(0.289069797712, abs=1e-12)
    assert chained == tm.a_loss(3, penalty="x^2/2 if x<=2 else 2*x-2 if x<=4 else x+2")


@pytest.mark.parametrize("text", ["-1", "-exp(-r)", "(exp(-r) - 1)/r"])
def test_negative_generator_is_rejected(text):
    with pytest.raises(ValueError, match="positive"):
        resolve_family(text, 1)


def test_a_formula_is_never_executed(tmp_path):
    with pytest.raises(tm.FormulaError):
        resolve_penalty(f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


TOKENS = [
    *"xr()+-*/^,.<[]'\\\0\n ",
    "**",
    "1",
    "0",
    "2.5",
    "1e999",
    "exp(",
    " if ",
    " else ",
    " and ",
    " or ",
    "<=",
    "Max(",
    "ln(",
    "1j",
    "é",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_text_is_a_formula_or_a_value_error(text):
    for resolve in (resolve_penalty, lambda spec: resolve_family(spec, 2)):
        try:
            formula = resolve(text)
        except ValueError as error:
            assert "penalty" in str(error) or "family" in str(error)
        else:
            assert formula.source.startswith("# Written by")


TREES = st.recursive(
    st.sampled_from(["x", "x", "2", "0.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds(
            "{}({})".format, st.sampled_from(["sqrt", "exp", "log1p", "tanh", "erf", "abs"]), inner
        )
    ),
    max_leaves=4,
)


@settings(max_examples=20)
@given(TREES)
def test_an_accepted_penalty_increases_and_its_slope_is_its_derivative(tree):
    try:
        code = resolve_penalty(f"x + {tree}").bind()
    except ValueError:
        return
    x = np.array([0.37, 0.81])
    with np.errstate(all="ignore"):
        difference = (code.compute_value(x + 1e-6) - code.compute_value(x - 1e-6)) / 2e-6
        np.testing.assert_allclose(code.compute_slope(x), difference, 1e-5, 1e-6)
    assert (difference > -1e-9).all()


@pytest.mark.parametrize("spec", ["tukey(3)", "x^2/(1 + x^2)"])
def test_resolved_penalty_pickles_to_the_same_module(spec):
    penalty = resolve_penalty(spec)
    assert pickle.loads(pickle.dumps(penalty)) == penalty
