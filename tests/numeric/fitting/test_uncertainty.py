"""The choice between sandwich and bootstrap, sampling weights, and what rests on the covariance."""

import pickle

import joblib
import numpy as np
import pytest
from scipy.stats import binomtest, norm, qmc, t
from sklearn.datasets import load_iris, load_wine
from sklearn.preprocessing import scale

import twomeans as tm
from twomeans_numeric.fitting import bootstrap


def sample_mixture(n, p, delta, rng):
    groups = rng.random(n) < 0.5
    return rng.standard_normal((n, p)) + np.outer(groups - 0.5, delta * np.eye(p)[0]), groups


@pytest.mark.parametrize(
    ("n", "p", "step", "reason"),
    [(1000, 2, 0, None), (40, 4, 0, "few rows"), (1000, 1, 0.5, "coarsely rounded")],
)
def test_method_is_chosen_from_data_and_recorded(n, p, step, reason):
    rows, _ = sample_mixture(n, p, 3, np.random.default_rng(0))
    fit = tm.TwoMeans().fit(np.round(rows / step) * step if step else rows)
    assert fit.covariance_method_ == ("bootstrap" if reason else "sandwich")
    assert (reason or "objective") in fit.summary().title


def test_competing_optima_widen_errors_of_large_sample():
    # Three equal groups on a line: the middle one can join either side.
    rows = np.random.default_rng(0).normal(np.tile([[-9, 0], [0, 0], [9, 0]], (400, 1)))
    fit, sandwich = (tm.TwoMeans(covariance_method=x).fit(rows) for x in ("auto", "sandwich"))
    assert "another optimum" in fit.summary().title
    assert sandwich.standard_errors_.max() < 0.3 < 4.3 < 1.96 * fit.standard_errors_[:, 0].min()
    assert 0.3 < np.median(fit.compute_stability(rows[1::3])) < 0.9


def build_small_case():
    truth = tm.analyze(tm.Mixture(2, p=10)).centers
    return lambda rng: (sample_mixture(50, 10, 2, rng)[0], None), truth


def build_weighted_case():
    truth = tm.analyze(tm.Mixture(3, p=1)).centers
    return lambda rng: (sample_mixture(200, 1, 3, rng)[0], rng.lognormal(-0.5, 1, 200)), truth


def build_wine_case():
    rows = scale(load_wine().data)
    return lambda rng: (rng.choice(rows, len(rows)), None), tm.TwoMeans().fit(rows).cluster_centers_


@pytest.mark.parametrize("build_case", [build_small_case, build_weighted_case, build_wine_case])
def test_default_intervals_cover_hard_cases(build_case):
    (draw_sample, truth), rng, is_covered = build_case(), np.random.default_rng(0), []
    for _ in range(50):
        rows, weights = draw_sample(rng)
        fit = tm.TwoMeans(n_bootstrap=60).fit(rows, sample_weight=weights)
        errors = min((abs(fit.cluster_centers_ - x) for x in (truth, truth[::-1])), key=np.sum)
        is_covered.append(errors <= 1.96 * fit.standard_errors_)
    assert np.mean(is_covered) >= 0.88


@pytest.mark.parametrize(("penalty", "trim", "p"), [("means", 0, 2), ("medoids", 0.1, 1)])
def test_bootstrap_agrees_with_sandwich_on_regular_data(penalty, trim, p):
    rows, _ = sample_mixture(2500, p, 4, np.random.default_rng(1))
    first, second = (
        tm.TwoMeans(penalty, trim, covariance_method=method, n_bootstrap=100).fit(rows)
        for method in ("bootstrap", "sandwich")
    )
    assert first.standard_errors_ == pytest.approx(second.standard_errors_, rel=0.4)


@pytest.mark.parametrize("trim", [0, 0.1])
def test_three_cluster_sandwich_matches_population(trim):
    n, means = 2**16, np.array([[-2, 0], [0.5, 3], [2, -0.5]])
    points = qmc.Sobol(3, rng=0).random(n)
    rows = norm.ppf(points[:, 1:]) + means[(3 * points[:, 0]).astype(int)]
    expected = tm.analyze(tm.NormalMixture(means, ["1/3"] * 3), trim=trim).covariance
    actual = n * tm.RobustKMeans(3, trim=trim, covariance_method="sandwich").fit(rows).covariance_
    units = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert actual / units == pytest.approx(expected / units, abs=0.06)


@pytest.mark.parametrize("trim", [0, 0.1])
def test_independent_sampling_weights_multiply_variance_by_design_effect(trim):
    rng = np.random.default_rng(0)
    rows, weights = sample_mixture(40_000, 2, 3, rng)[0], rng.exponential(size=40_000)
    plain, weighted = (tm.TwoMeans(trim=trim).fit(rows, sample_weight=w) for w in (None, weights))
    assert weighted.standard_errors_ == pytest.approx(np.sqrt(2) * plain.standard_errors_, rel=0.08)


@pytest.mark.parametrize("method", ["sandwich", "bootstrap"])
def test_scale_of_sampling_weights_does_not_matter(method):
    rng = np.random.default_rng(0)
    rows, counts = sample_mixture(101, 2, 5, rng)[0], rng.integers(1, 9, 101)
    declared = tm.TwoMeans(trim=0.1, weight_type="sampling", covariance_method=method)
    expected = declared.fit(rows, sample_weight=100 * counts).covariance_
    fit = tm.TwoMeans(trim=0.1, covariance_method=method).fit(rows, sample_weight=counts / 1024)
    assert fit.covariance_ == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ValueError, match="must hold integers"):
        tm.TwoMeans(weight_type="frequency").fit(rows, sample_weight=counts / 1024)


def test_separated_groups_have_textbook_intervals():
    rows, groups = sample_mixture(30, 1, 100, np.random.default_rng(0))
    fit, first = tm.TwoMeans().fit(rows), rows[~groups, 0]
    expected = t.interval(0.9, len(first) - 1, first.mean(), first.std(ddof=1) / len(first) ** 0.5)
    assert fit.compute_intervals(0.9)[0, 0] == pytest.approx(expected)
    groups[:4] ^= True
    wilson = binomtest(4, 30).proportion_ci(0.9, "wilson")
    assert fit.estimate_error_rate(rows, groups, level=0.9) == pytest.approx((4 / 30, *wilson))


def test_stability_is_probability_that_cutoff_stays_on_its_side():
    fit = tm.TwoMeans().fit(sample_mixture(2000, 1, 3, np.random.default_rng(0))[0])
    cutoff, error = fit.cluster_centers_.mean(), np.sqrt(fit.covariance_.sum()) / 2
    steps = np.array([-5, -1, 0.1, 1.5])
    stability = fit.compute_stability((cutoff + error * steps)[:, None])
    assert stability == pytest.approx(norm.cdf(abs(steps)), abs=0.05)


def test_rounded_median_has_positive_standard_error():
    rows = np.repeat([1, 2, 3, 7, 8, 9], [20, 160, 20, 20, 160, 20])[:, None]
    assert tm.TwoMeans("medoids").fit(rows).standard_errors_.min() > 0


def test_bootstrap_is_independent_of_row_order_tasks_and_pickling(monkeypatch):
    rows, _ = sample_mixture(60, 2, 2, np.random.default_rng(0))
    expected = pickle.loads(pickle.dumps(tm.RobustKMeans(3).fit(rows)))
    monkeypatch.setattr(bootstrap, "_TASK_WORK", 10_000)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        actual = tm.RobustKMeans(3).fit(rows[::-1])
        assert actual.covariance_ == pytest.approx(expected.covariance_, rel=1e-9)
    assert actual.compute_stability(rows).tolist() == expected.compute_stability(rows).tolist()


def test_a_trimmed_outlier_does_not_inflate_the_standard_errors():
    rows = load_iris().data
    clean = tm.RobustKMeans(3, trim=0.02).fit(rows).standard_errors_
    rows[20, 0] *= 10
    assert (tm.RobustKMeans(3, trim=0.02).fit(rows).standard_errors_ < 2 * clean).all()
