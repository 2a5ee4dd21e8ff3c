"""Any number of clusters, and bounded penalties: against enumeration and scikit-learn."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import twomeans as tm


def sample_groups(n, k, p, spacing, seed=0):
    rng = np.random.default_rng(seed)
    means = spacing * rng.normal(size=(k, p))
    means[:, 0] = spacing * np.arange(k)
    return rng.normal(means[np.arange(n) % k]), means


@pytest.mark.parametrize("penalty", ["means", "medoids"])
@pytest.mark.parametrize("k", [1, 3, 4, 5])
def test_single_column_matches_split_enumeration(penalty, k):
    def compute_cost(part):
        if penalty == "means":
            return ((part - part.mean()) ** 2).sum()
        return abs(part - np.median(part)).sum()

    for seed in range(6):
        rng = np.random.default_rng(seed)
        values = rng.choice(30, 9, replace=False) + 1e10 * (seed % 2) * rng.integers(3, size=9)
        counts = rng.integers(1, 4, size=9)
        repeated = np.sort(np.repeat(values, counts))
        splits = itertools.combinations(np.flatnonzero(np.diff(repeated)) + 1, k - 1)
        expected = min(sum(map(compute_cost, np.split(repeated, list(x)))) for x in splits)
        fit = tm.RobustKMeans(k, penalty).fit(values[:, None], sample_weight=counts)
        assert fit.objective_ == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("trim", [0, 0.125])
def test_three_means_match_partition_enumeration(trim):
    labels = np.array(list(itertools.product(range(-1, 3), repeat=8)))
    labels = labels[(labels < 0).sum(axis=1) == 8 * trim]
    for seed in range(10):
        rows, costs = np.random.default_rng(seed).standard_t(2, size=(8, 2)), 0
        for inside in (labels == cluster for cluster in range(3)):
            between = ((inside @ rows) ** 2).sum(axis=1) / np.maximum(inside.sum(axis=1), 1)
            costs += inside @ (rows**2).sum(axis=1) - between
        assert tm.RobustKMeans(3, trim=trim).fit(rows).objective_ == pytest.approx(costs.min())


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
@pytest.mark.parametrize("k", [3, 8])
def test_objective_is_no_worse_than_fifty_starts_of_kmeans(name, k):
    rows = getattr(datasets, f"load_{name}")().data
    with threadpool_limits(1):
        expected = KMeans(k, n_init=50, random_state=0).fit(rows).inertia_
    assert tm.RobustKMeans(k).fit(rows).objective_ <= expected * (1 + 1e-12)


@pytest.mark.parametrize(("k", "p", "trim"), [(1, 3, 0.1), (5, 3, 0), (4, 2, 0.1), (3, 40, 0)])
def test_large_fit_is_fixed_point(k, p, trim):
    rows, means = sample_groups(30_000, k, p, 3)
    fit = tm.RobustKMeans(k, trim=trim).fit(rows)
    expected = [rows[fit.labels_ == label].mean(axis=0) for label in range(k)]
    assert fit.cluster_centers_ == pytest.approx(np.array(expected), abs=1e-10)
    assert fit.cluster_centers_ == pytest.approx(means, abs=0.3)
    assert fit.predict(rows).tolist() == cdist(rows, fit.cluster_centers_).argmin(axis=1).tolist()


def test_hundred_separated_clusters_have_standard_errors_of_means():
    rows, _ = sample_groups(3000, 100, 3, 60)
    fit = tm.RobustKMeans(100, n_init=2, covariance_method="sandwich").fit(rows)
    assert fit.labels_.tolist() == (np.arange(3000) % 100).tolist()
    expected = rows.reshape(30, 100, 3).std(axis=0, ddof=1) / np.sqrt(30)
    assert fit.standard_errors_ == pytest.approx(expected)


@pytest.mark.parametrize(("penalty", "trim"), [("tukey(4.685)", 0), ("means", 0.32)])
@pytest.mark.parametrize(("n", "k"), [(150, 2), (150, 3), (9000, 4)])
def test_robust_fit_ignores_gross_outliers(penalty, trim, n, k):
    rows, means = sample_groups(n, k, 3, 12)
    rows[: 3 * n // 10] = np.random.default_rng(1).uniform(-1e4, 1e4, (3 * n // 10, 3))
    centers = tm.RobustKMeans(k, penalty, trim).fit(rows).cluster_centers_
    assert centers == pytest.approx(means, abs=0.6)


def test_two_means_equals_two_clusters():
    rows, _ = sample_groups(60, 2, 3, 2)
    first, second = tm.TwoMeans(trim=0.1).fit(rows), tm.RobustKMeans(trim=0.1).fit(rows)
    assert first.cluster_centers_.tolist() == second.cluster_centers_.tolist()
    assert first.covariance_.tolist() == second.covariance_.tolist()


def test_trimming_leaves_no_cluster_empty_among_duplicates():
    rows = np.repeat([[0, 0], [1, 0], [0, 5], [9, 9]], [20, 1, 1, 1], axis=0)
    fit = tm.RobustKMeans(3, trim=0.3).fit(rows)
    assert fit.objective_ == 0
    assert np.bincount(fit.labels_ + 1).tolist() == [7, 14, 1, 1]


@pytest.mark.parametrize(("n", "penalty"), [(1500, "means"), (20_000, "means"), (500, "medoids")])
def test_iteration_limit_warns(n, penalty):
    rows = np.random.default_rng(0).normal(size=(n, 4))
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert tm.RobustKMeans(5, penalty, max_iter=1).fit(rows).n_iter_ == 1


def test_tolerance_shortens_descents():
    rows = np.random.default_rng(0).normal(size=(1500, 4))
    loose, strict = (tm.RobustKMeans(4, n_init=2, tol=tol).fit(rows) for tol in (1e-3, None))
    assert loose.n_iter_ < strict.n_iter_
    assert loose.objective_ == pytest.approx(strict.objective_, rel=0.02)


def test_flagged_rows_are_trimmed_rows():
    rows, _ = sample_groups(200, 3, 2, 5)
    fit = tm.RobustKMeans(3, trim=0.1).fit(rows)
    assert fit.flag_outliers(rows).tolist() == (fit.labels_ < 0).tolist()
    assert not tm.RobustKMeans(3).fit(rows).flag_outliers(rows + 1e6).any()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be an integer from 1 to 256"),
        ({"n_clusters": 5}, "4 distinct points, too few for 5 clusters"),
        ({"n_clusters": 4, "trim": 0.5}, "keeps 3 of 6 rows"),
        ({"n_init": 0}, "n_init must be"),
        ({"max_iter": 1.5}, "max_iter must be"),
        ({"tol": -1}, "tol must be"),
        ({"weight_type": "survey"}, "weight_type must be one of"),
        ({"covariance_method": "jackknife"}, "covariance_method must be one of"),
        ({"n_bootstrap": 3}, "n_bootstrap must be"),
    ],
)
def test_invalid_parameter_error_names_cause(parameters, message):
    with pytest.raises(ValueError, match=message):
        tm.RobustKMeans(**parameters).fit([[0], [0], [1], [5], [5], [9]])
