"""The curves against their definition: shift, refit, and score on the clean sample."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans_numeric.diagnostics.curves import ShiftExperiment
from twomeans_numeric.fitting.fit import fit_kmeans


def sample_mixture(n, p, delta, seed=0):
    groups = np.arange(n) % 2
    noise = np.random.default_rng(seed).normal(size=(n, p))
    return noise + np.outer(groups, delta * np.eye(p)[0]), groups


def shift_rows(rows, subset, step):
    moved = np.array(rows, float)
    moved[subset] += step
    return moved


def build_experiment(rows, penalty, trim=0, **options):
    centers = tm.TwoMeans(penalty, trim).fit(rows).cluster_centers_
    return ShiftExperiment(rows, centers, resolve_penalty(penalty), Fraction(trim), **options)


def compute_reference_curves(rows, groups, result, subsets, method):
    """The curves from one ordinary fit for each subset and shift."""
    clean = method.fit(rows).predict(rows)
    axis = method.cluster_centers_[1] - method.cluster_centers_[0]
    groups = groups if np.mean(clean != groups) <= 0.5 else 1 - groups
    curves = np.empty((len(subsets), len(result.shifts)))
    for (line, subset), (column, shift) in itertools.product(
        enumerate(subsets), enumerate(result.shifts)
    ):
        method.fit(shift_rows(rows, subset, shift * result.direction))
        flipped = (method.cluster_centers_[1] - method.cluster_centers_[0]) @ axis < 0
        curves[line, column] = np.sum((method.predict(rows) != flipped) != groups)
    return curves - np.sum(clean != groups)


@settings(max_examples=40)
@given(
    # Integer values and shifts make tied optima, and rows on the cut-off, common.
    st.lists(st.integers(0, 9), min_size=5, max_size=7, unique=True),
    st.sampled_from(["means", "medoids"]),
    st.sampled_from([0, 0.2]),
    st.integers(1, 3),
    st.sampled_from([1, -1]),
)
def test_exact_curves_match_refits_with_ties(values, penalty, trim, size, sign):
    rows = np.array([*values, values[0]], float)[:, None]
    groups, method = np.arange(len(rows)) % 2, {"penalty": penalty, "trim": trim}
    shifts = [30, -30, -9, -4, -1, 0, 1, 2, 2, 5, 12]
    result = tm.diagnose(rows, groups, shifts=shifts, direction=[sign], group_size=size, **method)
    assert result.subsets.tolist() == list(
        map(list, itertools.combinations(range(len(rows)), size))
    )
    expected = compute_reference_curves(
        rows, groups, result, result.subsets[::3], tm.TwoMeans(**method)
    )
    assert result.curves[::3].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("n", "p", "size", "penalty", "trim"),
    [
        (500, 1, 1, "means", 0),
        (60, 1, 2, "means", 0),
        (101, 1, 1, "medoids", 0),
        (60, 1, 1, "means", 0.1),
        (30, 1, 1, "huber(1)", 0),
        (40, 3, 1, "means", 0),
        (15, 2, 2, "means", 0),
        (30, 2, 1, "means", 0.1),
        (30, 2, 1, "medoids", 0),
        (450, 2, 1, "means", 0),
    ],
)
def test_curves_match_refits_through_breakdown(n, p, size, penalty, trim):
    rows, groups = sample_mixture(n, p, 2.5)
    shifts = np.linspace(-1.5, 1.5, 24) ** 3 * n / 2
    result = tm.diagnose(rows, groups, shifts=shifts, group_size=size, penalty=penalty, trim=trim)
    indices = np.linspace(0, len(result.subsets) - 1, 8).astype(int)
    expected = compute_reference_curves(
        rows, groups, result, result.subsets[indices], tm.TwoMeans(penalty, trim)
    )
    assert result.compute_curves(indices).tolist() == expected.tolist()
    assert (abs(expected).max() > n / 4) == (not trim)


@pytest.mark.parametrize(
    ("n", "seed", "penalty", "trim"),
    [
        (11, 2, "means", 0.3),
        (11, 6, "medoids", 0.3),
        (11, 0, "huber(1)", 0),
        (24, 0, "medoids", 0.2),
    ],
)
def test_discrete_refits_break_ties_as_the_estimator_does(n, seed, penalty, trim):
    rows = np.random.default_rng(seed).integers(0, n // 4 + 2, size=(n, 2)).astype(float)
    groups, method = np.arange(n) % 2, tm.TwoMeans(penalty, trim)
    result = tm.diagnose(rows, groups, shifts=np.linspace(-9, 9, 12), penalty=penalty, trim=trim)
    expected = compute_reference_curves(rows, groups, result, result.subsets, method)
    assert result.curves.tolist() == expected.tolist()


def test_curves_of_three_clusters_match_refits_through_breakdown():
    groups = np.arange(30) % 3
    rows = np.random.default_rng(0).normal(size=(30, 2)) + np.outer(groups**2, [3, 0])
    result = tm.diagnose(rows, groups, n_clusters=3, shifts=[-60, -8, -2, 3, 9, 60])
    step = result.centers[1] - result.centers[0]
    assert result.direction == pytest.approx(step / np.linalg.norm(step))
    curves = result.compute_curves([0, 1, 2])
    for row, column in np.ndindex(curves.shape):
        sample = shift_rows(rows, row, result.shifts[column] * result.direction)
        centers = fit_kmeans(sample, resolve_penalty("means"), cluster_count=3).centers
        orders = map(np.array, itertools.permutations(centers))
        matched = min(orders, key=lambda order: ((order - result.centers) ** 2).sum())
        error_rate = np.mean(cdist(rows, matched).argmin(axis=1) != groups)
        assert curves[row, column] == pytest.approx(30 * (error_rate - result.error_rate))
    assert curves.max() >= 7


def test_shift_that_merges_the_only_two_points_has_a_curve():
    result = tm.diagnose([[0, 0], [0, 0], [0, 4]], direction=[0, 1], shifts=[-4, 1], label_trim=0)
    assert result.curves[2].tolist() == [2, 0]


def test_refit_takes_midpoint_of_median_interval():
    rows, _ = sample_mixture(20, 2, 3)
    experiment = build_experiment(rows, "medoids", shifts=np.array([500.0]))
    centers = experiment.refit_centers(np.array([[0, 1]]))[0, 0]
    distant_center = centers[(centers @ experiment.direction).argmax()]
    assert distant_center == pytest.approx(rows[:2].mean(axis=0) + 500 * experiment.direction)


@pytest.fixture
def single_thread():
    """OpenMP threads busy-wait on a loaded machine."""
    with threadpool_limits(1):
        yield


@pytest.mark.usefixtures("single_thread")
@pytest.mark.parametrize(("n", "p", "delta"), [(200, 6, 1), (200, 6, 3), (600, 4, 1.5)])
def test_refits_are_no_worse_than_kmeans_with_ten_starts(n, p, delta):
    rows, _ = sample_mixture(n, p, delta)
    experiment = build_experiment(rows, "means")
    subsets = np.argsort(-(rows**2).sum(axis=1))[:: n // 10, None]
    for subset, refits in zip(subsets, experiment.refit_centers(subsets), strict=True):
        for shift, centers in zip(experiment.shifts[::25], refits[::25], strict=True):
            sample = shift_rows(rows, subset, shift * experiment.direction)
            objective = cdist(sample, centers, "sqeuclidean").min(axis=1).sum()
            assert objective <= KMeans(2, n_init=10, random_state=0).fit(sample).inertia_ * (
                1 + 1e-9
            )


def test_curves_match_refits_with_direction_and_constant_column():
    rows, groups = sample_mixture(20, 2, 3)
    rows = np.column_stack([rows, np.full(20, 7.0)])
    result = tm.diagnose(rows, groups, direction=[3, -4, 0], shifts=np.linspace(-20, 20, 10))
    assert result.direction == pytest.approx([0.6, -0.8, 0])
    expected = compute_reference_curves(rows, groups, result, result.subsets, tm.TwoMeans())
    assert result.curves.tolist() == expected.tolist()


def test_davis_curves_match_refits(shared):
    table = pd.read_csv(shared / "data/davis.csv")
    rows, groups = table[["weight", "height"]].to_numpy(float), (table.sex == "M").to_numpy(int)
    result = tm.diagnose(rows, groups)
    leaders = result.ranking[:3]
    expected = compute_reference_curves(
        rows, groups, result, result.subsets[leaders], tm.TwoMeans()
    )
    assert result.compute_curves(leaders).tolist() == expected.tolist()
