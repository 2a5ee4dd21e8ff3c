"""The reference against known values, and its independent methods against each other."""

import csv
import math
from functools import partial

import gmpy2
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from twomeans_numeric.reference import (
    Fisher,
    KMeans,
    Logistic,
    Mixture,
    NormalGroups,
    Penalized,
    Penalty,
    Solution,
    TwoMeans,
)
from twomeans_numeric.reference.arithmetic import Arithmetic, exp, sqrt
from twomeans_numeric.reference.quadrature import build_panels, integrate_to_convergence
from twomeans_numeric.reference.spherical import SphericalDistribution

PENALTIES = {
    "means": Penalty(lambda x: x * x, lambda x: 2 * x),
    "medoids": Penalty(lambda x: x, lambda x: 0 * x + 1),
    "huber(1.5)": Penalty(None, lambda x: np.minimum(x, 1.5), ["1.5"]),
}
POINT = [1.25, -0.75]


def make_student_generator(nu, p):
    return lambda r: 1 / sqrt(1 + r / nu) ** (nu + p)


def solve_problem(problem, model, digits=None, **options):
    return Solution(partial(problem, model=model, **options), digits)


def compute_relative_error(value, expected):
    return abs(gmpy2.mpq(value) / gmpy2.mpq(expected) - 1)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_loss_matches_reference_values_to_38_digits(shared):
    for row in read_rows(shared / "reference" / "a_loss_normal.csv"):
        model = Mixture(row["delta"], int(row["p"]))
        for method, problem in {
            "2-means": TwoMeans,
            "fisher": Fisher,
            "logistic": Logistic,
        }.items():
            assert (
                compute_relative_error(
                    solve_problem(problem, model).compute_asymptotics()["a_loss"], row[method]
                )
                < 1e-9
            )
            if method != "logistic" or row["p"] == "5":
                assert (
                    compute_relative_error(
                        solve_problem(problem, model, 38).compute_asymptotics()["a_loss"],
                        row[method],
                    )
                    < 1e-38
                )


def test_population_results_match_reference_values(shared):
    for row in read_rows(shared / "reference" / "population.csv"):
        p = int(row["p"])
        generator = (
            None if row["family"] == "normal" else make_student_generator(int(row["family"][8]), p)
        )
        model = Mixture(row["delta"], p, row["pi1"], generator=generator)
        solution = solve_problem(Penalized, model, penalty=PENALTIES[row["penalty"]])
        first, second = solution.compute_influence(POINT)
        actual = dict(zip(("t1", "t2"), solution.values["centers"][:, 0], strict=True))
        actual["influence"] = first["error_rate"]
        if row["a_loss"]:
            actual |= {
                "influence2": second["error_rate"],
                "a_loss": solution.compute_asymptotics()["a_loss"],
            }
        assert actual == pytest.approx({name: float(row[name]) for name in actual}, rel=5e-8)


def test_results_match_known_values():
    trimmed = solve_problem(Penalized, Mixture(4, 1, "0.4"), penalty=PENALTIES["means"], trim="0.1")
    assert trimmed.compute_influence([1.25])[0]["error_rate"] == pytest.approx(-0.0141032, abs=5e-8)
    means = [[-3], [0], [4]]
    three = solve_problem(KMeans, NormalGroups(means, ["0.3", "0.3", "0.4"]), centers=means)
    assert three.compute_influence([1.25])[0]["error_rate"] == pytest.approx(0.0363573, abs=5e-8)
    levels = solve_problem(KMeans, NormalGroups([[0]], [1]), centers=[[-1.5], [-0.5], [0.5], [1.5]])
    assert levels.values["centers"][2:, 0] == pytest.approx([0.45278, 1.51042], abs=5e-6)
    assert solve_problem(TwoMeans, Mixture(3, 2)).compute_matrix()[0, 0] == pytest.approx(
        -0.7981321156, abs=1e-9
    )
    fixed = solve_problem(TwoMeans, Mixture(2, 1)).compute_asymptotics("fixed")
    assert fixed["a_loss"] == pytest.approx(0.38132, abs=5e-6)


def test_asymmetric_optimum_under_contaminated_normal():
    model = Mixture(2, generator=lambda r: 0.9 * exp(-r / 2) + 0.01 * exp(-r / 200))
    solution = solve_problem(Penalized, model, penalty=PENALTIES["means"], centers=[-0.3, 12])
    assert solution.values["centers"][:, 0] == pytest.approx([-0.3477223115, 12.09367903])
    assert solution.values["error_rate"] == pytest.approx(0.49664595, abs=5e-9)
    objective = solution.integrate(lambda problem: problem.compute_objective(solution.parameters))
    assert objective == pytest.approx(7.694757971, abs=5e-10)
    assert model.compute_bayes_error_rate() == pytest.approx(0.18880694, abs=5e-9)


@settings(max_examples=4)
@given(st.floats(1.5, 6), st.integers(1, 9), st.floats(0.35, 0.65), st.sampled_from([None, 7]))
def test_polar_quadrature_agrees_with_projection(delta, p, pi1, nu):
    model = Mixture(delta, p, pi1, 0.8, nu and make_student_generator(nu, p))
    polar, projected = (
        solve_problem(Penalized, model, penalty=PENALTIES["means"]),
        solve_problem(TwoMeans, model),
    )
    for a, b in zip(
        polar.compute_influence(POINT[:p]), projected.compute_influence(POINT[:p]), strict=True
    ):
        assert a["centers"] == pytest.approx(b["centers"], abs=1e-7, rel=1e-7)
    assert polar.compute_asymptotics()["covariance"] == pytest.approx(
        projected.compute_asymptotics()["covariance"], abs=1e-8
    )


def test_polygons_agree_with_half_spaces_to_30_digits():
    """The pair is rotated by the 3-4-5 angle, and the point lies off the plane of the means."""
    means = [["-0.9", "-1.2"], ["0.9", "1.2"]]
    cells = solve_problem(KMeans, NormalGroups(means, ["0.5", "0.5"], 5), 30, centers=means)
    halves = solve_problem(TwoMeans, Mixture(3, 5), 30)
    influence2 = cells.compute_influence(["0.6", "0.8", "-0.75"])[1]["error_rate"]
    assert (
        compute_relative_error(influence2, halves.compute_influence([1, "-0.75"])[1]["error_rate"])
        < 1e-30
    )
    assert (
        compute_relative_error(
            cells.compute_asymptotics()["a_loss"], halves.compute_asymptotics()["a_loss"]
        )
        < 1e-30
    )


@pytest.mark.parametrize("problem", [TwoMeans, Fisher, Logistic])
def test_generator_agrees_with_closed_form_normal(problem):
    loss = solve_problem(
        problem, Mixture(3, 4, generator=lambda r: exp(-r / 2))
    ).compute_asymptotics("fixed")["a_loss"]
    assert loss == pytest.approx(
        solve_problem(problem, Mixture(3, 4)).compute_asymptotics("fixed")["a_loss"], rel=1e-9
    )


def test_bayes_error_rate_with_a_curved_boundary():
    """Under Student's law the rarer group wins only within a bounded region."""
    line = Mixture(3, 1, "0.3", generator=make_student_generator(4, 1)).compute_bayes_error_rate()
    x = np.sinh(np.linspace(-9, 9, 400_001))
    minimum_density = np.minimum(0.3 * stats.t.pdf(x + 1.5, 4), 0.7 * stats.t.pdf(x - 1.5, 4))
    assert line == pytest.approx(integrate.trapezoid(minimum_density, x), rel=1e-7)

    plane = Mixture(3, 2, "0.3", generator=make_student_generator(4, 2)).compute_bayes_error_rate()
    x, y = np.sinh(np.linspace(-6, 6, 3001)), np.sinh(np.linspace(0, 6, 1001))[:, None]
    left, right = (make_student_generator(4, 2)((x - m) ** 2 + y**2) / np.pi for m in (-1.5, 1.5))
    minimum_density = np.minimum(0.3 * left, 0.7 * right)
    assert plane == pytest.approx(
        integrate.trapezoid(integrate.trapezoid(minimum_density, x), y[:, 0]), 1e-4
    )


def test_global_precisions_are_unchanged():
    before = mpmath.mp.prec, gmpy2.get_context().precision
    solve_problem(TwoMeans, Mixture(3, 2), 40).compute_influence(POINT)
    assert (mpmath.mp.prec, gmpy2.get_context().precision) == before


def test_singular_integrand_falls_back_to_tanh_sinh_panels():
    """With a cusp, E x² = 2^(4/3) Γ(2)/Γ(2/3) under the generator exp(−r^(3/4)/2)."""

    def compute_variance(arithmetic):
        family = SphericalDistribution(arithmetic, 1, lambda r: exp(-(r**0.75) / 2), (), 0)
        return family.compute_moment(2)

    def integrate_singular_power(arithmetic):
        x, weights = build_panels(arithmetic, arithmetic(0), arithmetic(1), (), 1)
        return weights @ x**-0.25

    assert (
        compute_relative_error(
            integrate_to_convergence(integrate_singular_power, Arithmetic(30)), "4/3"
        )
        < 1e-30
    )
    variance = integrate_to_convergence(compute_variance, Arithmetic())
    assert variance == pytest.approx(2 ** (4 / 3) / math.gamma(2 / 3), rel=1e-10)
