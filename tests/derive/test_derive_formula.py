"""``tm.derive_formula``, against the numeric engine and against closed forms worked by hand."""

import pickle

import numpy as np
import pytest
import sympy as sp
from sympy.core.function import AppliedUndef

import twomeans as tm
from twomeans.symbols import delta, label, p, pi1, sigma, x1, x2
from twomeans_derive import sensitivity, work_limit
from twomeans_derive.estimators import get_definitions
from twomeans_derive.quantities import ARRAY_QUANTITIES, SCALAR_QUANTITIES

POINT_VALUES = {x1: 1.25, x2: -0.75, label: -1}
MODEL_VALUES = {delta: 3.3, sigma: 1.5}
NAMES = [name for name in (*SCALAR_QUANTITIES, *ARRAY_QUANTITIES) if name != "equations"]


def read_attribute(result, name, dimension):
    value = getattr(result, name)
    point = [POINT_VALUES[x1], POINT_VALUES[x2], 0, 0][:dimension]
    if not callable(value):
        return value
    return value(point) if name == "center_influence" else value(point, POINT_VALUES[label])


def find_unknowns(equations, result, method):
    """Read each value without a closed form from the numeric result."""
    if method != "2-means":
        names = map(str, get_definitions()[method].axial)
        known = dict(zip(names, result.parameters, strict=False))
    else:
        first, second = result.centers[:, 0]
        known = {"tau": second, "center_1": first, "center_2": second, "radius": result.radius}
    return {unknown: known[unknown.name] for unknown in equations}


def compare_with_analysis(
    evaluate_formula, names, method="2-means", dimension=3, constants=None, **options
):
    """``constants`` gives each symbol's number, and ``numeric`` the options with those numbers."""
    numeric = {"penalty": "means", "family": "normal", "trim": 0, "pi1": 0.5, "sampling": "mixture"}
    numeric |= options | options.pop("numeric", {})
    model = tm.Mixture(
        MODEL_VALUES[delta], dimension, numeric["pi1"], MODEL_VALUES[sigma], numeric["family"]
    )
    result = tm.analyze(
        model, numeric["penalty"], numeric["trim"], numeric["sampling"], method=method
    )
    equations = tm.derive_formula("equations", method, dimension, **options)
    values = (
        POINT_VALUES | MODEL_VALUES | (constants or {}) | find_unknowns(equations, result, method)
    )
    for equation in equations.values():
        assert evaluate_formula(equation.lhs, values) == pytest.approx(0, abs=1e-6)
    for name in names:
        try:
            expected = read_attribute(result, name, dimension)
        except ValueError:
            with pytest.raises(ValueError, match=name):
                tm.derive_formula(name, method, dimension, **options)
            continue
        actual = evaluate_formula(tm.derive_formula(name, method, dimension, **options), values)
        assert np.squeeze(actual) == pytest.approx(np.squeeze(expected), rel=1e-5, abs=1e-7), name


def test_every_attribute_of_an_analysis_has_a_formula_or_a_reason():
    result = tm.analyze(tm.Mixture(3))
    settings = {"model", "penalty", "trim", "method", "k", "sampling", "digits"}
    presentations = {"summary", "as_dict", "table", "to_frame"}
    attributes = {name for name in dir(result) if not name.startswith("_")}
    assert attributes - settings - presentations == {*NAMES, "unique"}
    with pytest.raises(ValueError, match="global search"):
        tm.derive_formula("unique")


@pytest.mark.parametrize("method", ["2-means", *get_definitions()])
@pytest.mark.usefixtures("fast_derivation")
def test_every_quantity_matches_the_analysis_under_normal_groups(evaluate_formula, method):
    # The cubature of a Gaussian mixture's many integrals is slow.
    names = ["parameters", "influence2"] if "mixture" in method else NAMES
    compare_with_analysis(evaluate_formula, names, method, sampling="fixed")


K, NU = sp.symbols("k nu", positive=True)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["influence", "optimal", "a_loss"], {"pi1": 0.4}),
        (["a_loss", "error_rate"], {"method": "fisher", "pi1": 0.4, "dimension": 1}),
        (["a_loss"], {"method": "fisher", "family": "student(5)"}),
        (["a_loss"], {"method": "logistic", "family": "student(5)", "dimension": 2}),
        (["matrix", "gross_error_sensitivity"], {"penalty": "medoids", "dimension": 1}),
        (["a_loss", "matrix", "objective"], {"trim": 0.1}),
        (["gross_error_sensitivity"], {"trim": 0.1, "dimension": 1}),
        (
            ["influence2"],
            {
                "penalty": "huber(k)",
                "family": "student(nu)",
                "dimension": 1,
                "constants": {K: 1.5, NU: 4},
                "numeric": {"penalty": "huber(1.5)", "family": "student(4)"},
            },
        ),
    ],
    ids=str,
)
@pytest.mark.usefixtures("fast_derivation")
def test_other_models_match_the_analysis(evaluate_formula, names, options):
    compare_with_analysis(evaluate_formula, names, **options)


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.usefixtures("fast_derivation")
def test_balanced_normal_formulas_equal_those_worked_by_hand(side):
    mu = delta / 2
    density, mass = sp.exp(-(mu**2) / 2) / sp.sqrt(2 * sp.pi), sp.erf(mu / sp.sqrt(2))
    tau, axial = 2 * density + mu * mass, side * sp.Symbol("magnitude", positive=True)
    intercept = 2 * tau * (axial - side * tau) / (1 - 2 * tau * density)
    direction = -2 * side * x2 / (1 - 2 * density / tau)
    second_order = mu * density * (intercept**2 + direction**2) / (4 * tau**2)
    for formula, expected in [
        (tm.derive_formula("intercept_influence"), intercept),
        (tm.derive_formula("direction_influence")[1], direction),
        (tm.derive_formula("influence2"), second_order),
    ]:
        assert formula.free_symbols <= {delta, sigma, x1, x2} and sp.count_ops(formula) < 120
        difference = formula.subs({sigma: 1, x1: axial}) - expected
        assert sp.cancel(difference.subs({mass: sp.Dummy(), sp.exp(-(mu**2) / 2): sp.Dummy()})) == 0


def test_formulas_work_with_sympy():
    loss = tm.derive_formula("a_loss").subs(sigma, 1)
    slope = sp.lambdify((delta, p), loss.diff(sp.Symbol("delta", positive=True)))
    expected = (tm.a_loss(3 + 1e-6, 5) - tm.a_loss(3 - 1e-6, 5)) / 2e-6
    assert slope(3.0, 5) == pytest.approx(expected, rel=1e-8)
    leading = loss.subs(p, 2).series(delta, 0, 0).removeO()
    assert float(leading.subs(delta, 1e-5)) == pytest.approx(tm.a_loss(1e-5), rel=1e-8)
    assert "erf" in sp.latex(loss) and pickle.loads(pickle.dumps(loss)) == loss


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("error_rate", {"method": "nearest-centroid", "family": "student(nu)"}),
        ("gross_error_sensitivity", {"trim": 0.1, "p": 1}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("fast_derivation")
def test_a_formula_equals_itself_after_pickling_and_substitution(name, options):
    formula = tm.derive_formula(name, **options)
    assert pickle.loads(pickle.dumps(formula)) == formula
    assert formula.subs(sigma, 1).free_symbols == formula.free_symbols - {sigma}


def test_the_unevaluated_maximum_works_with_sympy():
    maximum = sensitivity.Max(delta, delta**2, 1)
    points = sp.Rational(1, 2), 3
    assert [maximum.subs(delta, point) for point in points] == [1, 9]
    assert [maximum.diff(delta).subs(delta, point) for point in points] == [0, 6]
    assert sp.lambdify(delta, maximum)(3.0) == 9 and sp.latex(maximum).startswith(r"\max")


def test_a_derivation_stops_at_the_call_limit(monkeypatch):
    monkeypatch.setattr(work_limit, "MAX_CALLS", 1000)
    with pytest.raises(tm.FormulaError, match="deriving a_loss exceeds the limit of 1,000"):
        tm.derive_formula("a_loss", "gaussian-mixture(spherical)", pi1=0.4)
    with pytest.raises(tm.FormulaError, match="deriving influence exceeds the limit of 1,000"):
        tm.derivation("influence", "medoids")


def test_a_point_on_the_cutoff_belongs_to_the_second_cluster():
    function = sp.lambdify((x1, x2), tm.derive_formula("influence2").subs({delta: 3, sigma: 1}))
    axial, transverse = np.array([-2, 0, 0.5]), np.array([1, 1, -3])
    expected = tm.analyze(tm.Mixture(3)).influence2(np.stack([axial, transverse], axis=1))
    assert function(axial, transverse) == pytest.approx(expected, rel=1e-12)


def test_a_value_without_a_closed_form_keeps_its_dependence_on_the_model():
    (tau,) = tm.derive_formula("equations", penalty="medoids")
    assert isinstance(tau, AppliedUndef) and tau.args == (delta, sigma, p)
    assert tm.derive_formula("centers", penalty="medoids").diff(delta).has(sp.Derivative)
    assert tm.derive_formula("equations") == {}


@pytest.mark.parametrize("penalty", ["tukey(c)", "hampel(a, 2, c)"])
def test_equal_weights_give_symmetric_centers_for_a_piecewise_penalty(penalty):
    assert tm.derive_formula("cutoff", p=2, penalty=penalty) == 0


@pytest.mark.usefixtures("fast_derivation")
def test_a_symbolic_dimension_may_be_set_to_one(evaluate_formula):
    result = tm.analyze(tm.Mixture(3, p=1), "medoids")
    formula = tm.derive_formula("a_loss", penalty="medoids").subs(p, 1)
    (tau,) = formula.atoms(AppliedUndef)
    value = evaluate_formula(formula, {delta: 3, sigma: 1, tau: result.centers[1, 0]})
    assert value == pytest.approx(result.a_loss, rel=1e-6)


def test_constants_are_the_users_own_symbols():
    scale, x = sp.symbols("scale x")
    formula = tm.derive_formula("cutoff", p=1, penalty=sp.sqrt(scale**2 + x**2), pi1=pi1)
    assert formula.free_symbols == {delta, sigma, scale, pi1}
    is_bounded = tm.derive_formula("bounded_influence", penalty="power(q)")
    (q,) = is_bounded.free_symbols
    assert [bool(is_bounded.subs(q, value)) for value in (0.5, 1, 2)] == [False, True, False]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (["loss"], {}, ValueError, "name must be one of"),
        (["a_loss", "svm"], {}, ValueError, "method must be one of"),
        (["a_loss"], {"sampling": "random"}, ValueError, "sampling must be one of"),
        (["a_loss"], {"p": 0}, ValueError, "p must"),
        (["matrix"], {"p": 10**6}, ValueError, "p must be at most 50"),
        (["a_loss"], {"trim": 1}, ValueError, "trim must"),
        (["a_loss"], {"pi1": 0}, ValueError, "pi1 must"),
        (["a_loss"], {"penalty": "huber(delta)"}, ValueError, "cannot be called delta"),
        (["a_loss"], {"penalty": "huber(k, m)"}, ValueError, "must be written"),
        (["a_loss"], {"penalty": "hampel(3, 2, c)"}, ValueError, "must be at most b"),
        (["a_loss"], {"penalty": "x + k"}, tm.FormulaError, "unknown name"),
        (["a_loss", "fisher"], {"trim": 0.1}, ValueError, "belong to the method 2-means"),
        (["a_loss"], {"pi1": pi1}, tm.NotOptimalError, "need the Bayes rule"),
        (["centers"], {"family": "student(2)"}, tm.MomentError, "order 2"),
        (["a_loss", "fisher"], {"family": "student(4)"}, tm.MomentError, "order 4"),
    ],
)
def test_invalid_requests_name_their_cause(arguments, options, error, message):
    with pytest.raises(error, match=message):
        tm.derive_formula(*arguments, **options)
