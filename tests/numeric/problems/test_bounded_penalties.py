"""Penalties that become constant, or whose slope returns to 0."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans.verification.formula_checks import build_penalty_checks
from twomeans.verification.runner import run_checks


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        ("tukey(4.685)", 0.3030787891),
        ("hampel(2, 4, 8)", 0.2888835529),
        ("cauchy(2.385)", 0.2986628576),
        ("welsch(2.985)", 0.3015715802),
        ("1 - (1 - min(x/4.685, 1)^2)^3", 0.3030787891),
    ],
)
def test_loss_matches_a_separate_derivation(penalty, expected):
    assert tm.a_loss(3, penalty=penalty) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("penalty", ["tukey(4.685)", "huber(1.345)"])
def test_distant_center_has_the_textbook_efficiency(penalty):
    covariance = tm.analyze(tm.Mixture(40, p=1), penalty).covariance
    assert 2 / covariance[0, 0] == pytest.approx(0.95, abs=1e-5)


@pytest.mark.parametrize("c", [2, 4.685, 1e20])
def test_distant_center_has_the_sensitivity_of_a_location_estimator(c):
    def compute_score(x):
        return x * (1 - (x / c) ** 2) ** 2

    slope, _ = integrate.quad(lambda x: x * compute_score(x) * stats.norm.pdf(x), 0, min(c, 12))
    result = tm.analyze(tm.Mixture(40, p=1), f"tukey({c})")
    assert result.bounded_influence
    assert result.gross_error_sensitivity == pytest.approx(compute_score(c / 5**0.5) / slope)


@pytest.mark.parametrize(
    ("penalty", "delta", "pi1"),
    [
        ("tukey(2)", 12, 0.02),
        ("tukey(2)", 12, 0.4),
        ("tukey(0.5)", 6, 0.4),
        ("welsch(1)", 4, 0.2),
        ("hampel(1, 1, 3)", 8, 0.15),
        ("min(max(x - 1, 0), 1)", 9, 0.1),
    ],
)
def test_optimum_is_that_of_an_exhaustive_search(penalty, delta, pi1):
    x, step = np.linspace(-14, 14, 5601, retstep=True)
    density = pi1 * stats.norm.pdf(x + delta / 2) + (1 - pi1) * stats.norm.pdf(x - delta / 2)
    compute_value, weights = resolve_penalty(penalty).bind().compute_value, step * density

    def compute_objective(centers):
        return compute_value(abs(x[:, None] - centers).min(axis=1)) @ weights

    grid = np.arange(-delta / 2 - 2, delta / 2 + 2, 0.25)
    losses = compute_value(abs(grid[:, None] - x[::4]))
    table = np.array([np.minimum(row, losses) @ weights[::4] for row in losses])
    start = grid[sorted(np.unravel_index(table.argmin(), table.shape))]
    expected = optimize.minimize(compute_objective, start, method="Nelder-Mead", tol=1e-6)
    result = tm.analyze(tm.Mixture(delta, p=1, pi1=pi1), penalty)
    np.testing.assert_allclose(result.centers[:, 0], expected.x, atol=0.01)
    assert result.objective == pytest.approx(expected.fun, rel=1e-4)


@pytest.mark.parametrize("penalty", ["tukey(4)", "cauchy(2)"])
def test_no_moment_is_needed(penalty):
    assert 0 < tm.a_loss(3, p=1, family="student(1/2)", penalty=penalty) < 1


@pytest.mark.parametrize(("penalty", "p"), [("tukey(4.685)", 100), ("max(x - 50, 0)", 2)])
def test_flat_objective_is_refused(penalty, p):
    with pytest.raises(tm.PrecisionError, match="too flat"):
        tm.analyze(tm.Mixture(3, p=p), penalty)


def test_sensitivity_that_overflows_is_not_called_infinite():
    result = tm.analyze(tm.Mixture(100, pi1=0.02), "tukey(2)")
    with pytest.raises(tm.PrecisionError, match="too large for float64"):
        _ = result.gross_error_sensitivity


def test_power_is_scale_free():
    assert resolve_penalty("power(3/2)").degree == 1.5
    assert tm.a_loss(3, penalty="power(2)") == tm.a_loss(3)
    assert tm.find_crossings(penalty="power(2)").certified


def test_logarithm_can_make_a_penalty_of_order_0_finite():
    penalty = "(x^2 - 1)/log(x)"
    assert resolve_penalty(penalty).bind().compute_value(np.array([0.0, 1.0])).tolist() == [0, 2]
    with pytest.raises(ValueError, match="converges only logarithmically"):
        tm.a_loss(3, p=2, penalty=penalty)
    with pytest.raises(tm.MomentError, match="not integrable"):
        tm.a_loss(3, p=1, penalty="x + sqrt(x)")


@pytest.mark.parametrize("penalty", ["tukey(4.685)", "hampel(2, 2, 8)", "max(x - 1, 0)"])
def test_generated_code_passes_verification(penalty):
    outcomes = run_checks(build_penalty_checks(penalty, 20), None, 1, lambda *_: None)
    assert [miss for outcome in outcomes for miss in outcome.misses] == []
