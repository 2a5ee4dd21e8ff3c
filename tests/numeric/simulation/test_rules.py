"""The three sample rules, each against an independent fit or its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from twomeans_numeric.simulation.discriminants import fit_fisher_rules, fit_logistic_rules
from twomeans_numeric.simulation.hartigan import fit_local_optimum, run_hartigan_wong

seeds = st.integers(0, 2**32)


def draw_sample(seed, n, p, delta, n1=None):
    rng = np.random.default_rng(seed)
    in_first = rng.permutation(n) < (n1 or n // 2)
    x = rng.standard_normal((n, p))
    x[:, 0] += np.where(in_first, -delta / 2, delta / 2)
    return x, in_first


def build_batch(x, in_first):
    return np.ascontiguousarray(x.T[None]), in_first[None]


def is_separable(x, in_first):
    signed = np.column_stack([np.ones(len(x)), x]) * np.where(in_first, 1, -1)[:, None]
    return linprog(
        np.zeros(signed.shape[1]), -signed, -np.ones(len(x)), bounds=(None, None)
    ).success


@given(seeds, st.integers(1, 6), st.integers(5, 35))
def test_fisher_matches_scikit_learn(seed, p, n1):
    x, in_first = draw_sample(seed, 40, p, 2, n1)
    rule = fit_fisher_rules(*build_batch(x, in_first))[0]
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(x, in_first)
    # scikit-learn divides the pooled covariance by n, and we by n - 2.
    prior = np.log(n1 / (40 - n1))
    assert rule[1:] == pytest.approx(peer.coef_[0] * 38 / 40, abs=1e-10)
    assert rule[0] - prior == pytest.approx((peer.intercept_[0] - prior) * 38 / 40, abs=1e-10)


@given(seeds, st.integers(1, 6), st.sampled_from([150, 1300]))
def test_logistic_matches_scikit_learn(seed, p, n):
    x, in_first = draw_sample(seed, n, p, 1.5, n // 3)
    rules, separable = fit_logistic_rules(*build_batch(x, in_first))
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(x, in_first)
    assert rules[0] == pytest.approx(np.append(peer.intercept_, peer.coef_), abs=1e-6)
    assert not separable[0]


def test_separability_matches_linear_program():
    samples = [draw_sample(seed, 40, 3, 3) for seed in range(100)]
    actual = [fit_logistic_rules(*build_batch(*pair))[1][0] for pair in samples]
    assert actual == [is_separable(*pair) for pair in samples]
    assert 20 < sum(actual) < 80


def run_glm(x, y):
    """Iteratively reweighted least squares, with the start and the stopping rule of R's glm."""
    design, eta, previous = np.column_stack([np.ones(len(x)), x]), np.log(3) * (2 * y - 1), np.inf
    for _ in range(25):
        root = np.sqrt(expit(eta) * expit(-eta))
        response = eta * root + np.where(y, expit(-eta), -expit(eta)) / root
        beta = np.linalg.lstsq(design * root[:, None], response)[0]
        eta = design @ beta
        deviance = 2 * np.logaddexp(0, np.where(y, -eta, eta)).sum()
        if abs(deviance - previous) < 1e-8 * (deviance + 0.1):
            break
        previous = deviance
    return beta


def test_quasi_separable_samples_get_the_iterate_at_which_glm_stops():
    for seed in range(40):
        x, y = draw_sample(seed, 20, 5, 7)
        # The separating hyperplane passes through equal rows that have both labels.
        x[:3], y[:3] = [0, 1, 0, 0, 0], [False, False, True]
        rules, separable = fit_logistic_rules(*build_batch(x, y))
        assert not separable[0]
        assert rules[0] == pytest.approx(run_glm(x, y), rel=1e-4, abs=1e-4)


def test_separable_samples_get_the_iterate_at_which_glm_stops():
    for seed in range(20):
        x, y = draw_sample(seed, 100, 5, 7)
        rules, separable = fit_logistic_rules(*build_batch(x, y))
        assert separable[0]
        assert rules[0] == pytest.approx(run_glm(x, y), rel=1e-6, abs=1e-6)


@given(seeds, st.sampled_from([1e3, 1e6, 1e8]))
def test_correctly_classified_distant_outlier_does_not_change_logistic(seed, distance):
    x, in_first = draw_sample(seed, 100, 3, 1.5)
    clean = fit_logistic_rules(*build_batch(x, in_first))[0][0]
    far = build_batch(np.vstack([x, distance * clean[1:]]), np.append(in_first, True))
    assert fit_logistic_rules(*far)[0][0] == pytest.approx(clean, abs=1e-5)


@given(seeds)
def test_fisher_is_rotation_equivariant_with_distant_outlier(seed):
    x, in_first = draw_sample(seed, 50, 3, 2)
    x[0] = (0, 1e8, 0)
    rotation = np.linalg.qr(np.random.default_rng(seed).standard_normal((3, 3)))[0]
    rule, rotated = (
        fit_fisher_rules(*build_batch(rows, in_first))[0] for rows in (x, x @ rotation)
    )
    assert rotated == pytest.approx(np.append(rule[0], rule[1:] @ rotation), abs=1e-5)


@pytest.mark.parametrize("first", [True, False])
def test_single_group_sample_gives_constant_rule(first):
    samples = build_batch(draw_sample(0, 6, 2, 1)[0], np.full(6, first))
    expected = [[1 if first else -1, 0, 0]]
    assert fit_fisher_rules(*samples).tolist() == expected
    assert fit_logistic_rules(*samples)[0].tolist() == expected


def test_hartigan_wong_finds_the_local_optima_of_r():
    # kmeans(x, x[start, ]) in R 4; Lloyd's algorithm stops elsewhere from both starts.
    x = np.column_stack([np.sin(np.arange(1, 31) ** 2), np.cos(np.arange(1, 31) ** 3)])
    expected = {
        (4, 8): [0.64737910287, -0.11472828275, -0.6541368539, 0.21417648096],
        (6, 19): [-0.062620185635, -0.56118424767, -0.18775598367, 0.57493132259],
    }
    for start, centers in expected.items():
        actual = run_hartigan_wong(np.ascontiguousarray(x.T[None]), np.array([start]))
        assert actual.ravel() == pytest.approx(centers, abs=1e-9)


@given(seeds, st.integers(2, 25), st.integers(1, 4))
def test_no_single_transfer_improves_hartigan_wong(seed, n, p):
    x, _ = draw_sample(seed, n, p, 1)
    centers = fit_local_optimum(np.ascontiguousarray(x.T[None]), np.random.default_rng(seed))[0]
    second = np.linalg.norm(x - centers[1], axis=1) < np.linalg.norm(x - centers[0], axis=1)

    def compute_sum_of_squares(split):
        return sum(
            len(part) * part.var(axis=0).sum() for part in (x[split], x[~split]) if len(part)
        )

    assert centers == pytest.approx(np.array([x[~second].mean(axis=0), x[second].mean(axis=0)]))
    assert (
        min(compute_sum_of_squares(second ^ row) for row in np.eye(n, dtype=bool))
        >= compute_sum_of_squares(second) - 1e-9
    )
