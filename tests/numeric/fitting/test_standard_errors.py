"""Standard errors against simulated fits, the population's covariance and a closed form."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import norm, qmc

import twomeans as tm


def sample_mixture(n, p, delta, rng):
    rows = rng.standard_normal((n, p))
    rows[:, 0] += rng.choice([-delta / 2, delta / 2], n)
    return rows


@pytest.mark.parametrize(
    ("penalty", "trim", "p", "delta"),
    [
        ("means", 0, 2, 2),
        ("means", 0, 1, 4),
        ("medoids", 0, 1, 2),
        ("medoids", 0, 1, 4),
        ("means", 0.1, 1, 3),
        ("medoids", 0.1, 1, 4),
    ],
)
def test_95_percent_intervals_cover(penalty, trim, p, delta):
    truth = tm.analyze(tm.Mixture(delta, p=p), penalty, trim=trim).centers
    rng = np.random.default_rng(0)
    create = partial(tm.TwoMeans, penalty, trim, covariance_method="sandwich")
    fits = [create().fit(sample_mixture(1000, p, delta, rng)) for _ in range(700)]
    is_covered = [abs(fit.cluster_centers_ - truth) <= 1.96 * fit.standard_errors_ for fit in fits]
    assert 0.93 <= np.mean(is_covered) <= 0.97


@pytest.mark.parametrize(
    ("penalty", "trim", "delta", "p"),
    [
        ("medoids", 0, 2, 3),
        ("huber(1)", 0, 2, 2),
        ("power(1.5)", 0, 3, 1),
        ("means", 0.1, 2.5, 2),  # the trimming balls meet the hyperplane
        ("means", 0.2, 6, 2),  # they lie apart
        ("medoids", 0.1, 3, 2),
    ],
)
def test_large_sample_matches_population_covariance(penalty, trim, delta, p):
    n = 2**16
    points = qmc.Sobol(p + 1, rng=0).random(n)
    rows = norm.ppf(points[:, 1:])
    rows[:, 0] += np.where(points[:, 0] < 0.4, -delta / 2, delta / 2)
    expected = tm.analyze(tm.Mixture(delta, p=p, pi1=0.4), penalty, trim=trim).covariance
    units = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    actual = n * tm.TwoMeans(penalty, trim).fit(rows).covariance_
    assert actual / units == pytest.approx(expected / units, abs=0.05)


def test_surface_term_matches_closed_form():
    # With ψ = (x − T) on each half line, the centres' midpoint has variance (1 − c)/(1 − c)² / n
    # for c = 2/π, and half their distance has (1 − c)/n. Without the surface term both are 1 − c.
    n, c = 100_000, 2 / np.pi
    covariance = tm.TwoMeans().fit(norm.ppf((np.arange(n) + 0.5) / n)[:, None]).covariance_
    middle, half = np.array([0.5, 0.5]), np.array([-0.5, 0.5])
    assert n * middle @ covariance @ middle == pytest.approx(1 / (1 - c), rel=0.01)
    assert n * half @ covariance @ half == pytest.approx(1 - c, rel=0.01)


def test_separated_groups_have_standard_errors_of_means():
    rows = sample_mixture(60, 3, 100, np.random.default_rng(0))
    fit = tm.TwoMeans().fit(rows)
    groups = rows[rows[:, 0] < 0], rows[rows[:, 0] > 0]
    expected = [group.std(axis=0, ddof=1) / np.sqrt(len(group)) for group in groups]
    assert fit.standard_errors_ == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([[7], [7], [7], [7], [9]], "fewer than two distinct rows"),
        (np.random.default_rng(1).random((20, 2)), "not negative definite"),
        (np.random.default_rng(0).normal(size=(6, 2001)), "limited to 2,000 columns"),
    ],
)
def test_unavailable_standard_errors_name_cause(rows, reason):
    fit = tm.TwoMeans(trim=0.3, covariance_method="sandwich").fit(rows)
    with pytest.raises(ValueError, match=reason):
        _ = fit.standard_errors_
    assert reason in repr(fit.summary())


@pytest.mark.parametrize("penalty", ["huber(1)", "log-cosh"])
@pytest.mark.parametrize("p", [1, 2])
def test_small_scale_penalty_has_standard_errors_of_medoids(penalty, p):
    X = np.random.default_rng(0).normal(size=(400, p)) * 200
    X[::2, 0] += 800
    actual, medoids = (tm.TwoMeans(name).fit(X).standard_errors_ for name in (penalty, "medoids"))
    np.testing.assert_allclose(actual, medoids, rtol=0.1)
