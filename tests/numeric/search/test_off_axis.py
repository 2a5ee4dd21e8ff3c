import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import twomeans as tm
from twomeans.models import resolve_mixture, resolve_two_means
from twomeans_numeric.problems.off_axis_comparison import compare_with_axis, integrate_objective
from twomeans_numeric.problems.results import Results
from twomeans_numeric.problems.two_groups import TwoMeansProblem
from twomeans_numeric.search import off_axis
from twomeans_numeric.search.off_axis_model import build_planar_model, is_moderate_penalty
from twomeans_numeric.search.off_axis_objective import PairObjective

CONTAMINATED = "contaminated-normal(0.01, 30)"
FLAT_TOP = resolve_two_means(tm.Mixture(1, 2, family="power-exponential(2)"), "1 - exp(-4*x^2)")


def build_objective(problem):
    return PairObjective(build_planar_model(problem), off_axis.STAGES[-1].rule)


def compute_objective(problem, centers):
    function, pair = build_objective(problem), np.asarray(centers) @ [1, 1j]
    radius = function.solve_radius(pair, function.scales.trim_radius)
    return function.compute_baseline(radius) + function.evaluate_pairs(pair[None], radius).value[0]


def integrate_on_grid(problem, centers, extent, size):
    """The definition, by the midpoint rule in two coordinates and the norm of the others."""
    line = ((np.arange(size) + 0.5) / size * 2 - 1) * extent
    x, y, rest = np.meshgrid(line, line, line[line > 0] if problem.p > 2 else [0.0], sparse=True)
    generator, mu = (
        problem.family.bind(p=problem.p).compute_log_generator,
        float(problem.half_delta),
    )
    masses = sum(
        float(weight) * np.exp(generator((x - mean) ** 2 + y**2 + rest**2))
        for weight, mean in ((problem.pi1, -mu), (1 - problem.pi1, mu))
    ) * rest ** max(problem.p - 3, 0)
    squares = np.minimum(*((x - a) ** 2 + (y - b) ** 2 + rest**2 for a, b in centers)).ravel()
    order = np.argsort(squares)
    kept = np.minimum(np.cumsum(masses.ravel()[order]) / masses.sum(), float(1 - problem.trim))
    return np.diff(kept, prepend=0) @ problem.penalty.bind().compute_value(np.sqrt(squares[order]))


@pytest.mark.parametrize(
    ("p", "penalty", "trim"),
    [(2, "1 - exp(-4*x^2)", 0), (2, "huber(0.4)", 0.3), (3, "medoids", 0.6), (7, "power(3)", 0.1)],
)
def test_objective_matches_definition(p, penalty, trim):
    problem = resolve_two_means(tm.Mixture(1, p, 0.3, family="power-exponential(2)"), penalty, trim)
    centers = np.array([[-0.2, -0.4], [0.3, 0.5]])
    expected = integrate_on_grid(problem, centers, 3.2, 500 if p == 2 else 90)
    assert compute_objective(problem, centers) == pytest.approx(expected, rel=3e-4)
    if not trim:
        assert integrate_objective(problem, centers, 3, 60) == pytest.approx(expected, rel=1e-5)


@given(
    st.sampled_from([2, 3, 6]),
    st.sampled_from(["log-cosh", "power(3)"]),
    st.floats(0.05, 0.95),
    st.floats(0, math.pi),
    st.floats(0.2, 3),
)
@settings(max_examples=10)
def test_objective_matches_cylindrical_quadrature(p, penalty, pi1, tilt, delta):
    problem = resolve_two_means(tm.Mixture(delta, p, pi1, family="student(12)"), penalty)
    centers = np.outer([-0.7, 1.6], [math.cos(tilt), math.sin(tilt)]) + np.array([0.2, 0.1])
    expected = integrate_objective(problem, centers, 100, 72)
    assert compute_objective(problem, centers) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("p", [2, 3, 40, 10**6])
@pytest.mark.parametrize("trim", [0, 0.2])
def test_gradient_matches_finite_differences(p, trim):
    function = build_objective(
        resolve_two_means(tm.Mixture(2, p, 0.3, family="student(7)"), "power(3)", trim)
    )
    pair, radius = np.array([0.1 - 0.4j, 0.5 + 2j]), function.scales.trim_radius
    steps = 1e-3 * np.array([[1, 0], [1j, 0], [0, 1], [0, 1j]])
    after, before = (function.evaluate_pairs(pair + sign * steps, radius).value for sign in (1, -1))
    gradient = function.evaluate_pairs(pair[None], radius).gradient[0]
    assert gradient.view(float) == pytest.approx((after - before) / 2e-3, rel=1e-3)


def test_asymmetric_pair_is_returned_with_its_objective():
    problem = resolve_two_means(tm.Mixture(10, 2, family=CONTAMINATED), "power(4)")
    better = off_axis.find_better_pair(build_planar_model(problem), [-11.679, 11.679])
    assert abs(better.centers) == pytest.approx(np.array([[0, 4.5], [0, 38.2]]), abs=0.05)
    assert better.objective == pytest.approx(
        integrate_objective(problem, better.centers, 300, 150), rel=1e-8
    )
    assert better.objective == pytest.approx(46054.84, abs=0.01)
    assert better.on_axis_objective == pytest.approx(46430.56, abs=0.01)
    with pytest.raises(tm.NotUniqueError, match="better than any on the axis"):
        tm.a_loss([14, 10], family=CONTAMINATED, penalty="power(4)")


def solve_on_axis(model, penalty="means", trim=0):
    method = resolve_two_means(model, penalty, trim).method
    return Results(TwoMeansProblem(resolve_mixture(model), method), "mixture")


def test_search_covers_more_than_20_dimensions():
    model = tm.Mixture(0.7, 21, 0.49, family="power-exponential(50)")
    with pytest.raises(tm.NotUniqueError, match=r"0\.2343\).*0\.71049.* against 0\.71415"):
        solve_on_axis(model, trim=0.9)
    across = integrate_on_grid(
        resolve_two_means(model, trim=0.9), [[0, -0.234], [0, 0.234]], 1.45, 120
    )
    assert across == pytest.approx(0.07105, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "penalty", "pi1", "trim", "inside", "outside"),
    [
        (CONTAMINATED, "power(4)", 0.5, 0, 10.29, 10.31),
        ("power-exponential(4)", "means", 0.4, 0.6, 1.36, 1.37),
    ],
)
def test_refusal_ends_where_objectives_cross(family, penalty, pi1, trim, inside, outside):
    """On both sides of the edge the pair on the axis is a local minimum, and far from the other."""
    first, second = (tm.Mixture(delta, 2, pi1, family=family) for delta in (inside, outside))
    with pytest.raises(tm.NotUniqueError, match="better than any on the axis"):
        solve_on_axis(first, penalty, trim)
    assert tm.analyze(second, penalty, trim).unique
    for model, sign in ((first, -1), (second, 1)):
        problem = resolve_two_means(model, penalty, trim)
        comparison = compare_with_axis(problem)
        on_axis, tilted = (
            integrate_on_grid(problem, pair, 2.3, 600)
            if trim
            else integrate_objective(problem, pair, 300, 150)
            for pair in (comparison.on_axis, comparison.tilted)
        )
        assert 0 < sign * (tilted / on_axis - 1) < 0.01


def test_search_agrees_with_stability_check_where_tilt_starts_from_zero():
    unstable, stable = (tm.Mixture(delta, family="power-exponential(2)") for delta in (1.22, 1.23))
    with pytest.raises(tm.NotUniqueError, match="tilting"):
        solve_on_axis(unstable, FLAT_TOP.penalty.name)
    assert compare_with_axis(resolve_two_means(unstable, FLAT_TOP.penalty.name)).margin < 0
    assert tm.analyze(stable, FLAT_TOP.penalty.name).unique


def test_unconstrained_descents_find_no_better_pair():
    lowest = min(
        optimize.minimize(
            lambda t: integrate_objective(FLAT_TOP, t.reshape(2, 2), 3, 40), start
        ).fun
        for start in np.random.default_rng(0).normal(0, 0.5, (2, 4))
    )
    tilted = compare_with_axis(FLAT_TOP).tilted
    assert integrate_objective(FLAT_TOP, tilted, 3, 40) == pytest.approx(lowest, rel=1e-6)


@pytest.mark.parametrize("sigma", [1e-60, 7, 1e60])
def test_power_penalty_gives_the_same_pair_at_any_sigma(sigma):
    problem = resolve_two_means(
        tm.Mixture(10 * sigma, 2, sigma=sigma, family=CONTAMINATED), "power(4)"
    )
    better = off_axis.find_better_pair(build_planar_model(problem), [-11.679, 11.679])
    assert better.objective / sigma**4 == pytest.approx(46054.84, abs=0.01)


def test_node_count_does_not_grow_with_p(monkeypatch):
    def count_nodes(p):
        model = build_planar_model(
            resolve_two_means(tm.Mixture(3, p, family="student(9)"), "power(3)")
        )
        scales, sizes = model.get_radial_scales(), []
        original = scales.compute_penalty
        monkeypatch.setattr(
            scales, "compute_penalty", lambda d: sizes.append(d.size) or original(d)
        )
        centers = tm.analyze(tm.Mixture(3, p, family="student(9)"), "power(3)").centers[:, 0]
        sizes.clear()
        assert off_axis.find_better_pair(model, centers) is None
        return sum(sizes)

    assert count_nodes(10**5) < 2 * count_nodes(5)


@pytest.mark.parametrize(
    ("p", "family", "penalty", "trim", "expected"),
    [
        (2, "normal", "power(4)", 0.1, False),
        (2, "student(9)", "huber(1)", 0, False),
        (1, "student(9)", "power(4)", 0, False),
        (2, "student(9)", "huber(1)", 0.1, True),
        (1000, "student(9)", "power(4)", 0, True),
        (2, "student(9)", "power(0.5)", 0, True),
    ],
)
def test_only_supported_classes_skip_the_search(p, family, penalty, trim, expected):
    model = build_planar_model(resolve_two_means(tm.Mixture(2, p, family=family), penalty, trim))
    assert off_axis.needs_search(model) == expected


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        *((name, True) for name in ("means", "medoids", "huber(1)", "log-cosh", "power(1.5)")),
        *((name, False) for name in ("power(2.01)", "power(0.5)", "x^2 + x^4/10^20")),
        ("x^2 if x < 1 else 3*x - 2", False),
    ],
)
def test_moderate_penalty_is_convex_and_no_steeper_than_square(penalty, expected):
    assert is_moderate_penalty(resolve_two_means(tm.Mixture(1), penalty).penalty) == expected
