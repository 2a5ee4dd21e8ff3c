"""Diagnostic curves beside refitting every shifted sample, and the ranking, after compilation.

The peers refit a random sample of the cells (row, shift), and their time is scaled to all cells.
The comparisons on one column need the package ckmeans.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
from harness import Measurement, measure_time, print_table
from sklearn.cluster import KMeans
from sklearn.covariance import MinCovDet
from threadpoolctl import threadpool_limits

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans_numeric.diagnostics.curves import ShiftExperiment


def sample_mixture(n, p, delta, rng):
    groups, rows = rng.integers(2, size=n), rng.standard_normal((n, p))
    rows[:, 0] += delta * groups
    return rows, groups


def sample_cells(result, count, rng):
    return np.column_stack([rng.integers(size, size=count) for size in result.curves.shape])


def shift_row(rows, result, row, column):
    moved = rows.copy()
    moved[row] += result.shifts[column] * result.direction
    return moved


def compare_with_ckmeans(n, count, rng):
    rows, groups = sample_mixture(n, 1, 3, rng)
    own_time, result = measure_time(lambda: tm.diagnose(rows, groups, rank_by="shift"))
    task = f"exact curves, n={n:,}, 201 shifts"
    if find_spec("ckmeans") is None:
        return Measurement(task, own_time, "ckmeans", None)
    from ckmeans import ckmeans

    cells, values = sample_cells(result, count, rng), rows[:, 0]
    samples = [shift_row(rows, result, *cell)[:, 0] for cell in cells]
    # The refits alone are timed: the peer's curves would need shifting and scoring as well.
    peer_time, fits = measure_time(lambda: [ckmeans(sample, 2) for sample in samples], 3)
    cutoffs = [(left.mean() + right.mean()) / 2 for left, right in fits]
    errors = [np.count_nonzero((values >= cutoff) != groups) for cutoff in cutoffs]
    match_count = np.count_nonzero(errors == np.round(n * result.hairs[tuple(cells.T)]))
    remark = f"{match_count:,} of {count:,} cells agree"
    return Measurement(
        task, own_time, "ckmeans", peer_time * result.curves.size / count, 50, remark
    )


def compare_with_kmeans(delta, count, rng):
    rows, groups = sample_mixture(200, 6, delta, rng)
    own_time, result = measure_time(lambda: tm.diagnose(rows, groups, rank_by="shift"), 3)
    cells = sample_cells(result, count, rng)
    samples = [shift_row(rows, result, *cell) for cell in cells]
    with threadpool_limits(1):  # At this size, more threads only slow the peer down.
        kmeans = partial(KMeans, 2, n_init=10, random_state=0)
        peer_time, fits = measure_time(lambda: [kmeans().fit(sample) for sample in samples], 1)

    experiment = ShiftExperiment(rows, result.centers, resolve_penalty("means"))
    centers = experiment.refit_centers(result.subsets)[tuple(cells.T)]
    squares = ((np.array(samples)[:, :, None] - centers[:, None]) ** 2).sum(axis=-1)
    ratios = squares.min(axis=-1).sum(axis=-1) / [fit.inertia_ for fit in fits]
    remark = (
        f"of {count:,} refits, {np.sum(ratios > 1 + 1e-9):,} are worse than the peer's "
        f"and {np.sum(ratios < 1 - 1e-9):,} better"
    )
    task, peer_time = f"curves, n=200, p=6, Δ={delta}", peer_time * result.curves.size / count
    return Measurement(task, own_time, "KMeans(2, n_init=10)", peer_time, 50, remark)


def compare_with_min_cov_det(n, rng):
    rows, groups = sample_mixture(n, 5, 4, rng)
    faulty = rng.choice(n, n // 50, replace=False)
    rows[faulty, 1] += 10

    def rank_with_scikit_learn():
        fit = KMeans(2, random_state=0).fit(rows)
        residuals = rows - fit.cluster_centers_[fit.labels_]
        return np.argsort(-MinCovDet(random_state=0).fit(residuals).mahalanobis(residuals))

    own_time, result = measure_time(lambda: tm.diagnose(rows, groups), 2)
    peer_time, peer_ranking = measure_time(rank_with_scikit_learn, 1)
    own, peer = (np.isin(r[: len(faulty)], faulty).mean() for r in (result.ranking, peer_ranking))
    remark = f"precision {own:.2f}, and {peer:.2f} for the peer"
    return Measurement(
        f"ranking, n={n:,}, p=5", own_time, "KMeans and MinCovDet", peer_time, 2, remark
    )


def run_benchmarks():
    rng = np.random.default_rng(2009)
    yield compare_with_ckmeans(1000, 5000, rng)
    yield compare_with_ckmeans(10_000, 500, rng)
    for delta in (1, 3):
        yield compare_with_kmeans(delta, 2000, rng)
    for n in (2000, 50_000):
        yield compare_with_min_cov_det(n, rng)


if __name__ == "__main__":
    print_table(run_benchmarks())
