"""``GeneralMixture`` as users meet it: arguments, simulation, plots, commands and the export."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import twomeans as tm
from twomeans.export import export_files
from twomeans.paper.table1_limits import compute_table1_limits
from twomeans_derive.calculus.gaussian import unfold_functions
from twomeans_derive.propositions import mixtures as derived
from twomeans_numeric.simulation.populations import PAPER_MODELS

TILTED = [[2, 0.6], [0.6, 0.5]]
PLANAR = tm.GeneralMixture([tm.Component([-1.5, 0]), tm.Component([1.5, 0.5], TILTED)], [0.4, 0.6])
OPTIONS = [
    "--component",
    "-1.5,0",
    "--component",
    "1.5, 0.5; scatter=2,0.6,0.6,0.5",
    "--weights",
    "0.4,0.6",
]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, 0]],), "mean must be a number or have the shape"),
        (([0, np.inf],), "mean must be finite"),
        (([0, 0], 0), "scatter must be positive"),
        (([0, 0], [1, 2]), r"scatter must have the shape \(2, 2\)"),
        (([0, 0], [[1, 0], [0]]), "scatter must be a rectangular"),
        (([0, 0], [[1, 2], [2, 1]]), "scatter must be positive definite"),
        (([0, 0], [[1, 1], [1, 1]]), "scatter must be positive definite"),
        (([0, 0], [[-1, 0], [0, -1]]), "scatter must be positive definite"),
        (([0, 0], [[1, 0.5], [0.4, 1]]), "scatter must be symmetric"),
        ((np.zeros(201), np.eye(201)), "scatter needs p to be at most 200"),
        (([0, 0], 1, "normal", 1), r"skewness must have the shape \(2,\)"),
        (([0, 0], 1, "student(4)", [1, 0]), "skewness needs the family normal"),
        ((0, 1, "normal", 1e4), "skewness must lie"),
    ],
)
def test_bad_components(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tm.Component(*arguments)


@pytest.mark.parametrize(
    ("components", "weights", "cause"),
    [
        ([], [], "components must be a sequence"),
        ([[0, 0]], [1], "components must be a sequence"),
        ([tm.Component(0), tm.Component([0, 1])], [0.5, 0.5], "components must have one dimension"),
        ([tm.Component(0), tm.Component("0", [[1]])], [0.5, 0.5], "components must differ"),
        ([tm.Component(0), tm.Component(1)], [1], "weights must hold one number"),
        ([tm.Component(0), tm.Component(1, 1e9)], [0.5, 0.5], "scatter: the eigenvalues"),
    ],
)
def test_bad_mixtures(components, weights, cause):
    with pytest.raises(ValueError, match=cause):
        tm.GeneralMixture(components, weights)


def test_models_and_results_are_values():
    model = tm.GeneralMixture.from_paper("SN", "2.1", 3)
    restored = pickle.loads(pickle.dumps(tm.analyze(model)))
    assert restored.model == model != PLANAR
    assert hash(restored.model) == hash(model)
    summary = json.loads(json.dumps(restored.as_dict(), allow_nan=False))
    assert summary["model"]["components"][1]["skewness"] == [1, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        PLANAR.components[1].scatter[0, 0] = 1


def test_the_limits_of_table_1():
    rows = {(name, delta): rates for name, delta, *rates in compute_table1_limits().rows}
    for (name, delta), (bayes, two_means, fisher, logistic) in rows.items():
        assert bayes == pytest.approx(
            PAPER_MODELS[name].compute_bayes_error_rate(delta, 5), rel=1e-9
        )
        assert (two_means == pytest.approx(bayes, rel=1e-9)) == (name in ("IN", "T"))
        assert (fisher == pytest.approx(bayes, rel=1e-9)) == (name != "SN")
        assert (logistic == pytest.approx(bayes, rel=1e-9)) == (name != "SN")
    # Under SN, Fisher's rule cuts midway between the means, and logistic regression does not.
    noise, x = stats.skewnorm(1, -(np.pi**-0.5)), np.linspace(-9, 9, 2001)

    def compute_deviance(beta):
        margins = beta[0] + beta[1] * x
        return noise.pdf(x + 1.5) @ np.logaddexp(0, margins) + noise.pdf(x - 1.5) @ np.logaddexp(
            0, -margins
        )

    beta = optimize.minimize(compute_deviance, [0, 4]).x
    expected = [(noise.sf(c + 1.5) + noise.cdf(c - 1.5)) / 2 for c in (0, -beta[0] / beta[1])]
    assert_allclose(rows["SN", 3][2:], expected, 1e-6)


def test_the_derived_skew_moments_equal_quadrature():
    values = {derived.level: 0.4, derived.slant_along: -1.5, derived.slant_across: 2}
    for order, formula in enumerate(derived.derive_skew_slices().values()):
        expected = stats.norm.expect(lambda y, n=order: y**n * stats.norm.cdf(2 * y - 0.6))
        actual = float(unfold_functions(formula).subs(values))
        assert actual == pytest.approx(2 * stats.norm.pdf(0.4) * expected, rel=1e-8)


def test_the_derived_proposition_2_equals_the_influence():
    result, x = tm.analyze(PLANAR), [1.25, -0.75]
    (first, second), direction = result.centers, result.direction_influence(x)
    origin, axis = (first + second) / 2, (second - first) / np.linalg.norm(second - first)
    across = axis[::-1] * [-1, 1]
    values = {
        "IF(b)": result.intercept_influence(x) + direction @ origin,
        "IF(A₂)": direction @ across,
        "α₁": (first - second) @ axis,
    }
    for index, mean, scatter, weight in zip(
        "₁₂", ([-1.5, 0], [1.5, 0.5]), (1, TILTED), (0.4, 0.6), strict=True
    ):
        density = stats.multivariate_normal(mean, scatter).pdf
        mass, moment = integrate.quad_vec(
            lambda y, f=density: f(origin + y * across) * y ** np.arange(2), -12, 12
        )[0]
        values |= {f"D{index}": mass, f"E{index}": moment / mass, f"π{index}": weight}
    formula = tm.derivation("mixtures").expr
    named = {symbol: values[derived.TABLE.texts[symbol]] for symbol in formula.atoms(sp.Symbol)}
    assert float(formula.subs(named)) == pytest.approx(result.influence(x), rel=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        tm.GeneralMixture(
            [
                tm.Component([-2, 0, 0], np.diag([1, 2, 3]), skewness=[3, -1, 0]),
                tm.Component([2, 1, 0], 2, "student(6)"),
            ],
            [0.4, 0.6],
        ),
        tm.NormalMixture([[0, 0, 0], [4, 0, 0], [1, 4, 1]], [0.3, 0.3, 0.4], 1.5),
    ],
)
def test_simulation_tends_to_the_analysis(model):
    rates = tm.simulate(model, 4000, 24, methods="2-means", sampling="fixed", threads=1)["2-means"]
    assert rates.mean == pytest.approx(tm.analyze(model).error_rate, abs=4 * rates.se + 3e-4)


def test_simulation_of_a_paper_model_agrees_with_its_own_sampler():
    general = tm.simulate(tm.GeneralMixture.from_paper("SN"), replicates=400, methods="fisher")
    named = tm.simulate("SN", delta=3, replicates=400, methods="fisher")
    assert general.bayes_error_rate == pytest.approx(named.bayes_error_rate, rel=1e-10)
    assert general["fisher"].mean == pytest.approx(named["fisher"].mean, abs=5 * named["fisher"].se)
    with pytest.raises(ValueError, match="2-means alone"):
        tm.simulate(tm.NormalMixture([0, 3, 6], ["1/3"] * 3), methods="fisher")


def test_plots_show_the_influence_and_its_jumps():
    ax = tm.plots.influence_curves(PLANAR, Figure().add_subplot(), trim=0.1)
    x, y = ax.lines[1].get_data()
    drawn = ~np.isnan(x)
    assert (~drawn).sum() == 3  # into the first ball, across the boundary, and out of the second
    expected = tm.analyze(PLANAR, trim=0.1).influence(np.stack([x[drawn], 0 * x[drawn]], axis=1))
    assert_allclose(y[drawn], expected)
    surface = tm.plots.influence_surface(PLANAR, Figure().add_subplot(projection="3d"))
    assert surface.get_zlabel() == "IF"


def test_commands(cli):
    assert "0.091665276" in cli("analyze", "dn").out
    summary = json.loads(cli("analyze", *OPTIONS, "--at", "1.25,-0.75", "--json").out)
    assert summary["influence"] == pytest.approx([-0.2278351], abs=5e-8)
    laplace = ["--component", "0; family=power-exponential(1/2)", "-k", "2", "--matrices"]
    assert "M is singular" in cli("analyze", *laplace).err
    simulated = json.loads(cli("simulate", *OPTIONS, "--replicates", "10", "--json").out)
    assert simulated["bayes_error_rate"] == pytest.approx(summary["bayes_error_rate"])


def test_an_export_analyses_a_mixture_without_twomeans(tmp_path):
    for name, text in export_files("means", "normal").items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text, "utf-8")
    program = (
        "import sys, mine;"
        f"result = mine.analyze_mixture([[-1.5, 0], [1.5, 0.5]], [0.4, 0.6], [1, {TILTED}]);"
        "print(result.error_rate);"
        "assert not any(name.startswith(('twomeans', 'mpmath')) for name in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert float(output) == pytest.approx(0.1424947936, abs=5e-11)
