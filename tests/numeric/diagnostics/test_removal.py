"""Removals against independent refits, and against trying every set of rows."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import load_iris

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans_numeric.fitting.fit import fit_kmeans


def sample_groups(n, p, delta, seed):
    groups = np.arange(n) % 2
    noise = np.random.default_rng(seed).normal(size=(n, p))
    return noise + np.outer(groups, delta * np.eye(p)[0]), groups


def count_errors(rows, groups, removed, penalty="means", trim=0):
    count, remaining = groups.max() + 1, np.delete(rows, list(removed), axis=0)
    centers = fit_kmeans(remaining, resolve_penalty(penalty), trim, cluster_count=count).centers
    clusters = ((rows[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
    orders = itertools.permutations(range(count))
    return min(np.count_nonzero(np.array(order)[clusters] != groups) for order in orders)


@pytest.mark.parametrize(("penalty", "trim"), [("means", 0), ("medoids", 0), ("means", 0.1)])
def test_removal_is_confirmed_and_has_no_spare_row(penalty, trim):
    rows, groups = sample_groups(120, 2, 2, 0)
    removal = tm.diagnose(rows, groups, penalty=penalty, trim=trim).find_removal(0.05)
    before, after = (count_errors(rows, groups, r, penalty, trim) for r in ([], removal.rows))
    assert abs(after - before) >= 6
    assert (removal.error_rate, removal.change) == pytest.approx(
        (after / 120, (after - before) / 120)
    )
    for subset in itertools.combinations(removal.rows, len(removal.rows) - 1):
        assert abs(count_errors(rows, groups, subset, penalty, trim) - before) < 6


@pytest.mark.parametrize("seed", range(4))
def test_removal_is_as_small_as_exhaustive_search_finds(seed):
    rows, groups = sample_groups(16, 1, 1.5, seed)
    before = count_errors(rows, groups, [])
    subsets = (s for size in range(1, 4) for s in itertools.combinations(range(16), size))
    expected = next((s for s in subsets if count_errors(rows, groups, s) != before), None)
    removal = tm.diagnose(rows, groups).find_removal(1 / 16, max_fraction=3 / 16)
    assert (removal and len(removal.rows)) == (expected and len(expected))


def test_removal_for_three_clusters():
    rows, groups = load_iris(return_X_y=True)
    removal = tm.diagnose(rows, groups, n_clusters=3).find_removal(0.04)
    before, rng = count_errors(rows, groups, []), np.random.default_rng(0)
    assert abs(count_errors(rows, groups, removal.rows) - before) >= 6
    for _ in range(20):
        random_rows = rng.choice(150, len(removal.rows), replace=False)
        assert abs(count_errors(rows, groups, random_rows) - before) < 6


def test_separated_groups_have_no_removal():
    result = tm.diagnose(*sample_groups(40, 2, 12, 0))
    assert result.find_removal() is None
    with pytest.raises(ValueError, match="change must lie strictly between 0 and 1"):
        result.find_removal(5)
