"""Planted faults are found, and clean data have none."""

import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import twomeans as tm
from twomeans_numeric.diagnostics import limits

KINDS = ["unit error", "swapped columns", "masked at 15 SD"]
VALUES = [0, 0.5, 1, 2, 3, -7, 1e9]


@pytest.fixture(scope="module")
def measure_precision(root):
    return runpy.run_path(str(root / "benchmarks/ranking_precision.py"))["measure_precision"]


def sample_groups(n, p, delta, seed=0, group_count=2):
    groups = np.arange(n) % group_count
    noise = np.random.default_rng(seed).normal(size=(n, p))
    return noise + np.outer(groups, delta * np.eye(p)[0]), groups


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("load", "row_count"), [(load_iris, 6000), (load_wine, 200)])
def test_planted_faults_rank_first_among_three_clusters(measure_precision, load, row_count, kind):
    assert measure_precision(load().data, 3, row_count, kind, 0)[0] >= 0.95


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "row_count"), [("banknote", 20_000), ("ais", 200), ("ais", 2000)])
def test_planted_faults_rank_first_among_two(shared, measure_precision, name, row_count, kind):
    source = pd.read_csv(shared / f"data/{name}.csv").select_dtypes("number").to_numpy(float)
    assert measure_precision(source, 2, row_count, kind, 0)[0] >= 0.95


def test_davis_row_12_ranks_first_with_all_columns(shared):
    table = pd.read_csv(shared / "data/davis.csv").dropna()
    result = tm.diagnose(table.drop(columns="sex"), table.sex)
    assert table.index[result.ranking[0]] + 1 == 12


def test_swapped_ais_rows_capture_a_cluster(shared):
    table = pd.read_csv(shared / "data/ais.csv")
    rows, faulty = table[["Ht", "Wt"]].to_numpy(copy=True), [20, 90, 150]
    clean_error_rate = tm.diagnose(rows, table.sex).error_rate
    rows[faulty] = rows[faulty, ::-1]
    result = tm.diagnose(rows, table.sex)
    assert sorted(result.ranking[:3]) == faulty
    [cluster] = result.captured_clusters
    assert np.flatnonzero(result.clusters == cluster).tolist() == faulty
    assert result.error_rate > 1.8 * clean_error_rate
    assert set(result.find_removal(0.15).rows) <= set(faulty)
    assert not len(tm.diagnose(rows, table.sex, trim=0.05).captured_clusters)


def test_distances_approach_those_of_the_true_model():
    rows, _ = sample_groups(10_000, 3, 8)
    expected = cdist(rows, [[0, 0, 0], [8, 0, 0]]).min(axis=1)
    rows[:500] += [0, 20, 0]
    transform = np.array([[5, 1, 0], [0, 1, 0.01], [0, 1, 0]])
    result = tm.diagnose(rows @ transform + 1e6)
    assert result.distances[500:] == pytest.approx(expected[500:], rel=0.03, abs=0.06)
    assert sorted(result.outliers) == list(range(500))


def test_distance_is_the_deleted_residual():
    rows, groups = sample_groups(24, 2, 30, seed=1)
    others, other_groups = rows[1:], groups[1:]
    means = np.stack([others[other_groups == group].mean(axis=0) for group in (0, 1)])
    residuals = others - means[other_groups]
    covariance = residuals.T @ residuals / 21 * (1 + 1 / 11)
    expected = np.sqrt((rows[0] - means[0]) @ np.linalg.solve(covariance, rows[0] - means[0]))
    assert tm.diagnose(rows).distances[0] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_tight_group_along_a_narrow_direction_is_unmasked(seed):
    rows, _ = sample_groups(1000, 10, 6, seed)
    rows[:80] = 0.05 * rows[:80] * (np.arange(10) > 0) + 8 * np.eye(10)[9]
    rows[:, 9] = rows[:, 8] + 0.01 * rows[:, 9]  # No single column shows the group.
    assert sorted(tm.diagnose(rows).ranking[:80]) == list(range(80))


def test_group_that_captures_the_trimmed_fit_is_found():
    rows, groups = sample_groups(400, 10, 2)
    rows[:40] = 0.01 * rows[:40] + 50
    assert tm.TwoMeans(trim=0.1).fit(rows).cluster_centers_.max() > 49
    result = tm.diagnose(rows)
    assert sorted(result.outliers) == list(range(40))
    assert abs(np.mean(result.memberships[40:] == groups[40:]) - 0.5) > 0.25


def test_captured_cluster_with_clean_neighbours_is_found():
    rows = sample_groups(500, 3, 0)[0] * [1, 1, 0.01]
    rows[:48] = 0.01 * rows[:48] + [3.5, 0, 0.3]
    assert np.bincount(tm.TwoMeans(trim=0.1).fit(rows).predict(rows)).min() > 50
    assert sorted(tm.diagnose(rows).ranking[:48]) == list(range(48))


@pytest.mark.parametrize(
    ("n", "p", "delta"),
    [(12, 1, 3), (30, 3, 3), (40, 30, 3), (200, 5, 3), (500, 1, 0), (500, 2, 1)],
)
def test_clean_data_seldom_have_findings(n, p, delta):
    results = [tm.diagnose(*sample_groups(n, p, delta, seed)) for seed in range(25)]
    assert sum(len(result.outliers) + len(result.mislabels) > 0 for result in results) <= 2
    assert not any(len(result.captured_clusters) for result in results)


@pytest.mark.parametrize("kind", ["binary", "constant", "jitter", "sum", "tiny", "wide cluster"])
def test_degenerate_columns_hide_no_fault_and_invent_none(kind):
    (rows, groups), rng = sample_groups(400, 2, 12), np.random.default_rng(1)
    column = {
        "binary": rng.random(400) < 0.08,
        "constant": np.full(400, 7),
        "jitter": np.where(np.arange(400) == 9, 0.1 + 0.2, 0.3),
        "sum": rows.sum(axis=1),
        "tiny": 1e-200 * rng.normal(size=400),
        "wide cluster": rng.normal(size=400) * (1 + groups),
    }[kind]
    rows = np.column_stack([rows, column])
    rows[5, 1] += 12
    assert tm.diagnose(rows, groups).outliers.tolist() == [5]


def test_code_in_a_constant_column_is_an_outlier():
    rows = np.column_stack([sample_groups(100, 1, 6)[0], np.ones(100)])
    rows[:5, 1] = 999
    assert sorted(tm.diagnose(rows).outliers) == list(range(5))


def test_small_labelled_group_is_no_fault():
    rows, groups = sample_groups(300, 2, 0)[0], np.arange(300) < 12
    rows[groups] += 15
    result = tm.diagnose(rows, groups)
    assert (result.error_rate, len(result.captured_clusters)) == (0, 0)
    assert not groups[result.outliers].any()
    assert groups[tm.diagnose(rows).outliers].sum() == 12


def test_wide_group_is_no_captured_cluster():
    assert not len(tm.diagnose(*load_breast_cancer(return_X_y=True)).captured_clusters)


def test_distances_ignore_row_order_and_common_units():
    rows, groups = sample_groups(150, 3, 5)
    order = np.random.default_rng(0).permutation(150)
    moved = tm.diagnose(1e40 * (rows[order] + 1000), groups[order])
    assert moved.distances == pytest.approx(tm.diagnose(rows, groups).distances[order])


@pytest.mark.parametrize("group_count", [2, 4])
def test_mislabels_are_found_with_their_true_labels(group_count):
    rows, groups = sample_groups(400, 3, 9, group_count=group_count)
    names, flipped = np.array(list("dbca"))[:group_count], [3, 50, 101, 204]
    labels = names[groups]
    labels[flipped] = names[(groups[flipped] + 1) % group_count]
    rows[7, 1] = 40
    result = tm.diagnose(rows, labels, n_clusters=group_count, trim=0.01)
    assert sorted(result.mislabels) == flipped
    assert result.suggested_labels == names[groups[result.mislabels]].tolist()
    assert (result.error_rate, result.groups) == (0.01, tuple(names))
    assert result.outliers.tolist() == [7]


@pytest.mark.parametrize("max_subsets", [2000, 200])
def test_rows_that_pull_together_are_the_first_pair(monkeypatch, max_subsets):
    monkeypatch.setattr(limits, "MAX_SUBSETS", max_subsets)
    rows, _ = sample_groups(60, 2, 20)
    rows[[0, 2, 4]] = [[0, 8], [0, -9], [0, 8]]
    result = tm.diagnose(rows, group_size=2)
    assert result.exhaustive == (max_subsets == 2000)
    assert result.subsets[result.ranking[0]].tolist() == [0, 4]
    assert result.joint_distances.max() == pytest.approx(2 * result.distances[0])


@settings(max_examples=30)
@given(
    arrays(
        float, st.tuples(st.integers(2, 12), st.integers(1, 4)), elements=st.sampled_from(VALUES)
    ),
    st.integers(2, 3),
    st.sampled_from([1e-60, 1, 1e60]),
)
def test_tiny_degenerate_tables_have_finite_distances(rows, cluster_count, unit):
    assume(len(np.unique(rows, axis=0)) >= cluster_count)
    labels = np.arange(len(rows)) % cluster_count
    result = tm.diagnose(rows * unit, labels, n_clusters=cluster_count)
    assert np.isfinite([*result.distances, result.distance_threshold]).all()
    assert result.outliers.tolist() == result.ranking[: len(result.outliers)].tolist()
    removal = result.find_removal()
    assert removal is None or abs(removal.change) >= 0.05
