"""Refits of resampled rows, each of which aims at its own global optimum."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from twomeans_numeric.core.tasks import run_tasks
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.criterion import Criterion
from twomeans_numeric.fitting.fit import fit_line, has_exact_method
from twomeans_numeric.fitting.matching import match_centers
from twomeans_numeric.fitting.multilevel import Search, WeightedRows, get_max_direct_rows
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.search import build_starts, merge_duplicate_rows

# A refit has this many known optima as starts, and as many random ones. Both numbers fall once a
# step of a descent exceeds this many operations.
_START_COUNT, _FULL_SEARCH_WORK = 6, 50_000
_RANDOM_START_POOL = 64
# Refits are divided into tasks of about this many operations a step.
_TASK_WORK = 4_000_000


@dataclass(frozen=True)
class _Resampler:
    problem: FitProblem
    rows: Array
    weights: Array
    # The fit, then its competitors; and the rows' costs under each, which rank them on a resample.
    optima: Array
    costs: Array
    random_starts: Array
    start_count: int

    def _draw_weights(self, rng: np.random.Generator) -> Array:
        n = len(self.rows)
        if self.problem.is_sampling or (self.weights == 1).all():
            return np.asarray(np.bincount(rng.integers(n, size=n), minlength=n) * self.weights)
        total = self.weights.sum()
        return rng.multinomial(round(total), self.weights / total).astype(float)

    def _refit_resample(self, seed: np.random.SeedSequence) -> Array:
        problem, rng = self.problem, np.random.default_rng(seed)
        weights, (k, p) = self._draw_weights(rng), self.optima.shape[1:]
        drawn = np.flatnonzero(weights)
        data = WeightedRows(
            self.rows[drawn], weights[drawn], problem.compute_target_weight(weights)
        )
        if has_exact_method(p, problem.penalty, problem.trim, k):
            return fit_line(data.rows[:, 0], *data[1:], problem.penalty, k)[0][:, None]
        known = np.argsort(self.costs @ weights)[: self.start_count]
        chosen = rng.permutation(len(self.random_starts))[: self.start_count]
        starts = np.concatenate([self.optima[known], self.random_starts[chosen]])
        centers, objectives = Search(problem.penalty, k, rng).run_descents(data, starts)
        return match_centers(centers[objectives.argmin()], self.optima[0])

    def refit_all(self, seeds: list[np.random.SeedSequence]) -> list[Array]:
        return [self._refit_resample(seed) for seed in seeds]


def run_bootstrap(
    problem: FitProblem, optima: Array, count: int, seed: np.random.SeedSequence
) -> Array:
    """The centres (count, k, p) of resamples, matched to ``optima[0]``, which is the fit.

    ``problem`` has no constant column and no weight 0. The result does not depend on the order of
    its rows, on whether repeats are given as frequencies, or on the joblib backend.
    """
    rows, weights = problem.rows, problem.get_weights()
    if problem.is_sampling:
        order = np.lexsort((weights, *rows.T[::-1]))
        rows, weights = rows[order], weights[order]
    else:
        rows, weights = merge_duplicate_rows(rows, weights)
    k, work = optima.shape[1], len(rows) * optima[0].size
    start_count = min(max(_START_COUNT * _FULL_SEARCH_WORK // work, 1), _START_COUNT)
    target_weight, random_starts = problem.compute_target_weight(weights), optima[:0]
    if len(rows) > get_max_direct_rows(k):
        start_count = min(start_count, 2)
    elif start_count > 1:
        criterion = Criterion.from_rows(rows, weights, target_weight, problem.penalty)
        random_starts = build_starts(criterion, _RANDOM_START_POOL, k, np.random.default_rng(seed))
    costs = np.array([problem.compute_costs(rows, weights, centers) for centers in optima])
    resampler = _Resampler(
        problem.drop_rows(), rows, weights, optima, costs, random_starts, start_count
    )
    seeds, batch_size = seed.spawn(count), math.ceil(_TASK_WORK / work)
    tasks = (
        partial(resampler.refit_all, seeds[start : start + batch_size])
        for start in range(0, count, batch_size)
    )
    return np.concatenate(list(run_tasks(tasks, prefer="threads")))
