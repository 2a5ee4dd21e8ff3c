"""The further built-in methods, and users' own rules, wherever a method is accepted."""

import csv
import pickle
import subprocess
import sys
from functools import cache

import matplotlib as mpl
import mpmath
import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from scipy import integrate, optimize, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC

import twomeans as tm
from twomeans.paper.report.methods import build_equivalence_table
from twomeans.symbols import delta, label, sigma, x1, x2
from twomeans.verification import verify
from twomeans_derive.propositions.dominance import derive_covariance_gaps
from twomeans_numeric.simulation.rules import MarginFitter, MixtureFitter

TIED = "gaussian-mixture(tied)"
a1, a2, b1, b2, r = sp.symbols("a1 a2 b1 b2 r")
START = {a1: -delta / 2, a2: 0, b1: delta / 2, b2: 0}
BISECTOR = {"direction": [a1 - b1, a2 - b2], "intercept": (b1**2 + b2**2 - a1**2 - a2**2) / 2}
FIRST, SECOND = (x1 - a1) ** 2 + (x2 - a2) ** 2, (x1 - b1) ** 2 + (x2 - b2) ** 2


def restrict(expression, condition):
    return sp.Piecewise((expression, condition), (0, True))


def list_center_equations(in_first, in_second):
    pairs = [(x1 - a1, in_first), (x2 - a2, in_first), (x1 - b1, in_second), (x2 - b2, in_second)]
    return [restrict(*pair) for pair in pairs]


@cache
def build_medians():
    residuals = x1 - a1, x2 - a2, x1 - b1, x2 - b2
    equations = [
        (1 + s * label) * sp.sign(e) for s, e in zip((-1, -1, 1, 1), residuals, strict=True)
    ]
    return tm.EstimatingEquations(equations, START, **BISECTOR, name="medians")


@cache
def build_two_means():
    equations = list_center_equations(FIRST < SECOND, FIRST >= SECOND)
    return tm.EstimatingEquations(equations, START, **BISECTOR)


def build_univariate(equations, start=None):
    return tm.EstimatingEquations(equations, start or {"a": -1, "b": 1}, ["a - b"], "(b^2 - a^2)/2")


def test_reference_values(shared):
    with (shared / "reference" / "other_rules.csv").open() as file:
        for row in csv.DictReader(file):
            loss = tm.a_loss(row["delta"], int(row["p"]), row["method"], pi1=row["pi1"])
            assert loss == pytest.approx(float(row["a_loss"]), rel=1e-8), row


def test_hinge_to_30_digits_equals_its_formula_in_the_root():
    ctx = mpmath.MPContext()
    ctx.dps = 40
    mu = ctx.mpf(3) / 2
    edge = ctx.findroot(lambda c: mu * ctx.ncdf(c) - ctx.npdf(c), -1)
    # With the slope b, the cut-off and each tilt have the variance Φ/φ² at the kink.
    expected = 2 * mu * ctx.npdf(mu) / 2 * ctx.ncdf(edge) / ctx.npdf(edge) ** 2
    assert abs(expected / tm.a_loss(3, 2, "hinge", digits=30) - 1) < 1e-30


@pytest.mark.parametrize(
    ("formula", "method"),
    [("2^(-m)", "exponential"), ("3*max(2 - m, 0)", "hinge"), ("(1 - m)^2", "fisher")],
)
def test_equivalent_margin_loss_has_the_loss_of_the_built_in(formula, method):
    deltas = [0.01, 3, 20]
    actual = tm.a_loss(deltas, 3, tm.MarginLoss(formula), sigma=2)
    np.testing.assert_allclose(actual, tm.a_loss(deltas, 3, method, sigma=2), rtol=1e-9)


def test_loss_with_unbounded_curvature_at_its_kink():
    def integrate_depth(function, slope, power):
        """The mean of function(u) (1 - slope u)**power below the kink, in the second group."""
        options = {"weight": "alg", "wvar": (0, power), "epsabs": 1e-13, "epsrel": 1e-11}
        value = integrate.quad(
            lambda u: function(u) * stats.norm.pdf(u - 1.5), -9, 1 / slope, **options
        )
        return value[0] * slope**power

    slope = optimize.brentq(lambda b: integrate_depth(lambda u: u, b, 0.5), 0.5, 3, xtol=1e-14)
    meat, bread = (integrate_depth(lambda _: 1, slope, power) for power in (1, -0.5))
    expected = 1.5 * stats.norm.pdf(1.5) * 4 * meat / (bread * slope) ** 2
    assert tm.a_loss(3, method=tm.MarginLoss("max(0, 1 - m)^1.5")) == pytest.approx(expected, 1e-10)


def test_squared_hinge_converges_for_distant_groups():
    assert 0.40 < tm.a_loss(50, 3, "squared-hinge") < tm.a_loss(12, 3, "squared-hinge")


def test_mixture_of_close_groups_keeps_its_digits():
    assert tm.a_loss(0.6, 1, TIED) == pytest.approx(
        float(tm.a_loss(0.6, 1, TIED, digits=16)), 1e-10
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("1/(1 + exp(m))", "not convex"),
        ("min(2, max(0, 1 - m))", "not convex"),
        ("max(0, -m)", "does not reward"),
        ("-m", "no minimum"),
        ("1 if m < 0 else 0", "jumps at m = 0"),
        ("-log(m)", "not finite"),
        ("exp(exp(-m))", "nests exponentials"),
        ("exp(-x)", "unknown name 'x'"),
        ("m" + " + m" * 100, "the limit is 300"),
    ],
)
def test_unusable_margin_loss_is_refused(formula, message):
    with pytest.raises(tm.FormulaError, match=message):
        tm.MarginLoss(formula)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"method": "exponential", "family": "student(30)"}, tm.MomentError, "exponential moment"),
        (
            {"method": "exponential", "family": "power-exponential(1/2)", "delta": 8, "p": 1},
            tm.MomentError,
            "variance .* exponential moment",
        ),
        ({"method": "squared-hinge", "family": "student(4)"}, tm.MomentError, "order 4"),
        ({"method": "hinge", "pi1": 0.3}, tm.NotOptimalError, "does not tend to the Bayes rule"),
        ({"method": "hinge", "pi1": 0.2, "delta": 0.5}, ValueError, "has no boundary"),
        ({"method": TIED, "family": "student(5)", "delta": 2}, ValueError, "has no boundary"),
    ],
)
def test_missing_loss_names_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        tm.a_loss(**{"delta": 3} | arguments)


def test_medians_have_half_pi_times_the_loss_of_nearest_centroid():
    ratio = tm.arce(3, versus=build_medians(), method="nearest-centroid", sigma=2)
    assert ratio == pytest.approx(np.pi / 2, rel=1e-12)
    formula = tm.derive_formula("a_loss", build_medians()).subs({delta: 3, sigma: 1})
    assert float(formula) == pytest.approx(tm.a_loss(3, 2, "nearest-centroid") * np.pi / 2)


def test_typed_two_means_equals_the_built_in_where_it_is_not_optimal():
    model = tm.Mixture(3, pi1=0.4, sigma=2, family="student(5)")
    typed, built_in = tm.analyze(model, method=build_two_means()), tm.analyze(model)
    for name in ("parameters", "covariance", "cutoff", "error_rate"):
        np.testing.assert_allclose(getattr(typed, name), getattr(built_in, name), 1e-10, 1e-11)
    assert typed.influence([1, 2]) == pytest.approx(built_in.influence([1, 2]), rel=1e-10)
    with pytest.raises(tm.NotOptimalError, match="does not tend to the Bayes rule"):
        _ = typed.a_loss


def test_typed_trimming_with_moving_circles_equals_the_built_in():
    in_first, in_second = (FIRST < SECOND) & (r**2 > FIRST), (FIRST >= SECOND) & (r**2 > SECOND)
    kept = restrict(1, sp.Min(FIRST, SECOND) < r**2) - 0.9
    equations = [*list_center_equations(in_first, in_second), kept]
    method = tm.EstimatingEquations(equations, START | {r: 2}, **BISECTOR)
    assert tm.arce(3, versus=method, trim="0.1") == pytest.approx(1, rel=1e-10)


def test_medians_need_no_moment():
    medians = build_univariate(
        ["(1 - label)*(1 if x1 > a else -1)", "(1 + label)*(1 if x1 > b else -1)"]
    )
    # Half the slope of Cauchy's density at the boundary, times the variance of its median.
    expected = 1.5 / (np.pi * 3.25**2) * np.pi**2 / 4
    assert tm.a_loss(3, 1, medians, family="student(1)") == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("equations", "options", "message"),
    [
        (["x1 - a - b", "2*x1 - 2*a - 2*b"], {}, "M is singular"),
        (["(x1 - a)^2", "x1 - b"], {}, "no root was found"),
        (["(1 - label)*(x1 - a)", "(1 + label)*(x1 - b)"], {"family": "student(2)"}, "order 2"),
        (["(1 - label)*(x1 - a)", "(1 + label)*(x1 - b)"], {"p": 2}, "p must be 1"),
    ],
)
def test_equations_without_a_loss_name_the_cause(equations, options, message):
    with pytest.raises(ValueError, match=message):
        tm.a_loss(3, **{"p": 1, "method": build_univariate(equations)} | options)


@pytest.mark.parametrize("method", ["fisher", "hinge", TIED])
def test_equivariant_method_has_the_same_loss_under_an_affine_image(method):
    root, offset = np.array([[2, 0.75], [-0.25, 0.5]]), np.array([3, -1])
    groups = [tm.Component(offset + root @ [s * 1.5, 0], root @ root.T) for s in (-1, 1)]
    result = tm.analyze(tm.GeneralMixture(groups, [0.5, 0.5]), method=method)
    assert result.a_loss == pytest.approx(tm.a_loss(3, 2, method), rel=1e-9)
    assert method in str(result)


def test_typed_two_means_equals_the_built_in_under_unlike_components():
    first = tm.Component([-1.5, 0], skewness=[3, 1])
    second = tm.Component([1.5, 0.25], [[2, 0.5], [0.5, 0.25]], "student(5)")
    model = tm.GeneralMixture([first, second], [0.4, 0.6])
    actual = tm.analyze(model, method=build_two_means()).influence([1, 1])
    assert actual == pytest.approx(tm.analyze(model).influence([1, 1]), rel=1e-8)


def test_margin_loss_is_verified_by_finite_contamination():
    assert verify(6, method=tm.MarginLoss("exp(-m) if m > 0 else 1 - m"), quick=True).ok


def test_custom_methods_and_their_analyses_pickle():
    for method in (tm.MarginLoss("max(0, 1 - m)^3"), build_medians()):
        assert pickle.loads(pickle.dumps(method)) == method
    result = tm.analyze(tm.Mixture(3), method=tm.MarginLoss("max(0, 1 - m)^3"))
    assert pickle.loads(pickle.dumps(result)).a_loss == result.a_loss


def test_derivation_shows_the_surface_terms():
    text = repr(tm.derivation(build_medians()))
    assert "row 1, column 1 = ∫[Γ" in text and "row 1, column 3" not in text


def test_fitters_agree_with_scikit_learn_on_the_same_samples():
    pairs = {
        "squared-hinge": LinearSVC(C=1e4, tol=1e-8),
        "nearest-centroid": NearestCentroid(),
    }
    methods = [*pairs, *pairs.values(), LinearDiscriminantAnalysis()]
    result = tm.simulate(tm.Mixture(4, sigma=2), 100, 6, methods=methods)
    for name, classifier in pairs.items():
        assert result[name].loss == pytest.approx(result[classifier].loss, rel=1e-2), name
    with pytest.raises(ValueError, match="SVC is not a linear classifier"):
        tm.simulate(tm.Mixture(3), 50, 2, methods=SVC())


def test_sample_fits_reach_independent_optima():
    rng = np.random.default_rng(0)
    is_first = rng.random(200) < 0.5
    points = rng.normal(size=(3, 200)) + np.outer([1, 0, 0], np.where(is_first, -1.5, 1.5))
    signed = np.vstack([np.ones(200), points]).T * np.where(is_first, 1, -1)[:, None]
    bounds = [(None, None)] * 4 + [(0, None)] * 200
    program = optimize.linprog(
        [0] * 4 + [1] * 200, -np.hstack([signed, np.eye(200)]), -np.ones(200), bounds=bounds
    )
    rule = MarginFitter("hinge").fit_rule(points, is_first)
    assert np.maximum(0, 1 - signed @ rule).sum() == pytest.approx(program.fun, rel=1e-7)

    start = [[-1.5, 0, 0], [1.5, 0, 0]]
    options = {"tol": 1e-14, "reg_covar": 0, "max_iter": 1000, "random_state": 0}
    mixture = GaussianMixture(2, covariance_type="tied", means_init=start, **options).fit(points.T)
    rule = MixtureFitter(is_spherical=False).fit_rule(points, is_first)
    np.testing.assert_allclose(
        rule[1:], mixture.precisions_ @ -np.diff(mixture.means_.T)[:, 0], atol=1e-5
    )


@pytest.mark.parametrize("name", ["exponential", "gaussian-mixture(spherical)", "medians"])
def test_simulated_loss_approaches_the_asymptotic_loss(name):
    method = build_medians() if name == "medians" else name
    rates = tm.simulate(tm.Mixture(2.5), 400, 60, methods=method)[method]
    assert abs(rates.loss - tm.a_loss(2.5, method=method)) < 3.5 * rates.loss_se < rates.loss * 0.8


def test_equations_that_jump_are_fitted_to_small_samples():
    assert tm.simulate(tm.Mixture(3), 20, 30, methods=build_medians())["medians"].mean < 0.12


def test_figures_take_other_methods():
    mpl.use("agg")
    methods = ["fisher", tm.MarginLoss("(1 - m)^2"), "logistic"]
    model = tm.Mixture(3, pi1=0.3)
    ax = tm.plots.loss_curves(model, Figure().add_subplot(), deltas=[2, 3], methods=methods)
    # Least squares has Fisher's direction, but not its cut-off at unequal priors.
    assert [line.get_label() for line in ax.lines] == ["Fisher", "logistic"]
    ax = tm.plots.influence_curves(model, Figure().add_subplot(), method="hinge", label=-1)
    (b0, b1, _), jumps = tm.analyze(model, method="hinge").parameters, ax.lines[-1].get_xdata()
    np.testing.assert_allclose(jumps, (-1 - b0) / b1, atol=1e-5)


def test_commands_take_a_margin_loss(cli):
    run = cli("curve", "--methods", "fisher,margin(max(0, 1 - m))", "--delta", "3", "--csv")
    assert float(run.out.split(",")[-1]) == pytest.approx(0.518942759 / 0.280621457)
    assert cli("analyze", "--method", "margin(m^3)").code == 2
    assert "moving boundary" in cli("derive", "margin(max(0, 1 - m))").out


def test_exported_equations_run_without_twomeans(tmp_path):
    build_medians().export(tmp_path / "mine")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['twomeans', 'sympy', 'mpmath', 'gmpy2']));"
        "import mine; print(mine.arce(3, versus='nearest-centroid'))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert float(output) == pytest.approx(2 / np.pi, rel=1e-12)


def test_dominance_rests_on_an_identity_that_fails_for_another_rule():
    assert list(derive_covariance_gaps().values()) == [0, 0]
    assert all(derive_covariance_gaps("fisher").values())
    assert np.min(build_equivalence_table().rows, axis=0)[1:].min() > 1
    for sampling in ("mixture", "fixed"):
        for p in (1, 2, 1000):
            ratios = tm.arce(np.geomspace(0.01, 10), p, "nearest-centroid", sampling=sampling)
            assert (ratios < 1).all()
