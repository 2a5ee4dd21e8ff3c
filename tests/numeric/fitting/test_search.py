"""Several columns or any penalty: against all partitions, SciPy, scikit-learn and R."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm, ortho_group
from sklearn.base import clone
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import twomeans as tm

SEEDS = st.integers(0, 10**6)
PENALTIES = {
    "means": np.square,
    "medoids": lambda x: x,
    "power(1.5)": lambda x: x**1.5,
    "power(3)": lambda x: x**3,
    "huber(1)": lambda x: np.where(x < 1, x**2 / 2, x - 0.5),
    "pseudo-huber(1)": lambda x: np.hypot(1, x) - 1,
    "log-cosh": lambda x: np.log(np.cosh(x)),
    "log(1 + x**2)": lambda x: np.log1p(x**2),
}


def sample_mixture(n, p, delta, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)) + np.outer(rng.random(n) < 0.5, delta * np.eye(p)[0])


def evaluate_objective(centers, rows, penalty, kept_count=None):
    return penalty(
        np.sort(cdist(rows, np.reshape(centers, (2, -1))).min(axis=1))[:kept_count]
    ).sum()


@given(SEEDS, st.integers(2, 4), st.sampled_from([0, 0.25]))
def test_means_match_partition_enumeration(seed, p, trim):
    rows = np.random.default_rng(seed).standard_t(2, size=(8, p))
    labels = np.array(list(itertools.product([-1, 0, 1], repeat=8)))
    labels = labels[(labels < 0).sum(axis=1) == 8 * trim]
    costs = 0
    for inside in (labels == 0, labels == 1):
        between = ((inside @ rows) ** 2).sum(axis=1) / np.maximum(inside.sum(axis=1), 1)
        costs += inside @ (rows**2).sum(axis=1) - between
    assert tm.TwoMeans(trim=trim).fit(rows).objective_ == pytest.approx(costs.min(), rel=1e-9)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize(("p", "trim", "kept_count"), [(1, 0, 40), (2, 0.1, 36)])
def test_objective_is_no_worse_than_nelder_mead(name, p, trim, kept_count):
    rows = sample_mixture(40, p, 2.5, seed=1)
    fit, arguments = tm.TwoMeans(name, trim).fit(rows), (rows, PENALTIES[name], kept_count)
    assert fit.objective_ == pytest.approx(
        evaluate_objective(fit.cluster_centers_, *arguments), rel=1e-12
    )
    for start in [fit.cluster_centers_, *rows[:8].reshape(4, 2, p)]:
        result = minimize(evaluate_objective, start.ravel(), arguments, "Nelder-Mead", tol=1e-7)
        assert fit.objective_ <= result.fun * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_concave_penalty_finds_best_pair_of_rows(seed):
    # On a line its objective is concave between rows, so the optimum is a pair of them.
    rows = sample_mixture(50, 1, 3, seed)
    best = min(evaluate_objective(pair, rows, np.sqrt) for pair in itertools.combinations(rows, 2))
    assert tm.TwoMeans("power(0.5)").fit(rows).objective_ == pytest.approx(best, rel=1e-9)


def test_objective_is_no_worse_than_r_for_any_seed(shared):
    for line in pd.read_csv(shared / "reference/r_fits.csv").itertuples():
        table = pd.read_csv(shared / f"data/{line.data}.csv")[line.columns.split()]
        for seed in range(40):
            fit = tm.TwoMeans(trim=line.alpha, random_state=seed).fit(table)
            assert fit.objective_ <= line.within_ss * (1 + 1e-10), (line.data, line.alpha, seed)
            assert np.count_nonzero(fit.labels_ >= 0) == line.size1 + line.size2


@pytest.mark.parametrize("seed", range(4))
def test_fit_converges_on_overlapping_groups(seed):
    rows = sample_mixture(200_000, 5, 1, seed)
    fit = tm.TwoMeans(random_state=seed).fit(rows)
    means = [rows[fit.labels_ == label].mean(axis=0) for label in (0, 1)]
    assert fit.cluster_centers_ == pytest.approx(np.array(means), abs=1e-11)
    with threadpool_limits(1):  # OpenMP threads busy-wait on a loaded machine.
        assert fit.objective_ <= KMeans(2, random_state=seed).fit(rows).inertia_
    first, second = fit.cluster_centers_
    normal = (second - first) / np.linalg.norm(second - first)
    level = normal @ (first + second) / 2
    error_rate = (norm.cdf(-level) + norm.cdf(level - normal[0])) / 2
    assert error_rate == pytest.approx(norm.cdf(-0.5), abs=1e-3)


@pytest.mark.parametrize(("penalty", "trim"), [("means", 0), ("means", 0.1), ("medoids", 0.1)])
@pytest.mark.parametrize("n", [50, 3000])
def test_weights_are_frequencies(penalty, trim, n):
    rows, counts = sample_mixture(n, 3, 5, seed=2), np.random.default_rng(0).integers(4, size=n)
    weighted = tm.TwoMeans(penalty, trim).fit(rows, sample_weight=counts)
    repeated = tm.TwoMeans(penalty, trim).fit(np.repeat(rows, counts, axis=0))
    assert weighted.cluster_centers_ == pytest.approx(repeated.cluster_centers_, abs=1e-8)
    assert weighted.objective_ == pytest.approx(repeated.objective_)
    assert weighted.standard_errors_ == pytest.approx(repeated.standard_errors_, rel=1e-5)


def test_subsampling_finds_small_distant_cluster():
    rows = sample_mixture(100_000, 3, 3, seed=0)
    rows[[5, 50_000, 99_999], 1] += 400
    assert np.bincount(tm.TwoMeans().fit(rows).labels_).min() == 3


@given(SEEDS, st.sampled_from(["means", "medoids", "power(3)"]), st.sampled_from([0, 0.1]))
def test_fit_is_equivariant_under_similarity_transforms(seed, penalty, trim):
    rows, rng = sample_mixture(80, 3, 5, seed), np.random.default_rng(seed)
    matrix, offset = ortho_group.rvs(3, random_state=rng) * 10 ** rng.uniform(-3, 3), rng.random(3)
    estimator = tm.TwoMeans(penalty, trim, covariance_method="sandwich")
    first, second = (clone(estimator).fit(x) for x in (rows, rows @ matrix + offset))
    images = first.cluster_centers_ @ matrix + offset
    order = np.argsort(images[:, 0])
    size = np.abs(matrix).max()
    assert second.cluster_centers_ == pytest.approx(images[order], abs=1e-8 * size)
    transformation = np.kron(np.eye(2)[order], matrix.T)
    assert second.covariance_ == pytest.approx(
        transformation @ first.covariance_ @ transformation.T, abs=1e-6 * size**2
    )
