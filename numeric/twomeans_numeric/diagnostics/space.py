"""Refits by search, after some rows are shifted together: any dimension, any penalty.

A warm start alone stays in one basin and misses the shift at which another becomes optimal. So
many starts are tried at checkpoints along the shifts, and each improvement is propagated to the
neighbouring shifts for as long as it improves them. Ties are broken as in the fit itself.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.partitions import find_best_partitions
from twomeans_numeric.fitting.criterion import Criterion
from twomeans_numeric.fitting.search import (
    TIE_OBJECTIVE_RTOL,
    compute_distance_scale,
    find_local_optima,
    is_preferred_in_tie,
    sample_perturbations,
    sample_starts,
)

# Starts per checkpoint, of each kind: optima of the clean data, random, and perturbed incumbents.
_START_COUNT = 6
# Beyond this many rows for each one that is shifted, a shift seldom opens a basin that the clean
# data lack, and checkpoints get fewer starts.
_SMALL_SAMPLE_ROWS = 400
# Checkpoints are about this many standard deviations apart, and half that up to 150 rows.
_CHECKPOINT_SPACING = 0.6


class SpaceRefitter:
    """The best optimum found for each subset and each of the sorted shifts."""

    def __init__(
        self, criterion: Criterion, centers: Array, direction: Array, shifts: Array, unit: float
    ) -> None:
        # Descents break ties on the trimming radius by position, so sort the rows as a fit does.
        order = np.lexsort(criterion.columns[::-1])
        columns = criterion.columns.take(order, axis=1)
        criterion = replace(criterion, columns=columns, weights=criterion.weights[order])
        self.ranks = np.argsort(order)
        self.criterion, self.direction, self.shifts = criterion, direction, shifts
        self.n = len(criterion.weights)
        self.is_untrimmed_means = (
            criterion.penalty.degree == 2 and criterion.target_weight == np.inf
        )
        optima, objectives = find_local_optima(criterion, np.random.default_rng(0), 200)
        distinct = np.append(True, np.diff(objectives) > 1e-9 * abs(objectives[0]))
        self.known_optima = np.concatenate([centers[None], optima[distinct]])
        self.distance_scale = compute_distance_scale(criterion.columns, centers)
        self.median = np.median(criterion.columns, axis=1)
        spacing = unit * _CHECKPOINT_SPACING / (2 if self.n <= 150 else 1)
        first_indices = np.unique(np.round(shifts / spacing + 1e-3), return_index=True)[1]
        self.checkpoints = np.union1d(first_indices, [len(shifts) - 1])

    def __call__(self, subsets: Array) -> Array:
        """Centres (subsets, shifts, 2, p)."""
        subsets = self.ranks[subsets]
        grid = _OptimumGrid(self, subsets)
        rng, is_small_sample = (
            np.random.default_rng(subsets[0]),
            self.n <= _SMALL_SAMPLE_ROWS * subsets.shape[1],
        )
        rows = np.repeat(np.arange(len(subsets)), len(self.checkpoints))
        checkpoints = np.tile(self.checkpoints, len(subsets))
        for starts in self._generate_starts(grid, rows, checkpoints, is_small_sample):
            grid.try_starts(rows, checkpoints, starts)
        grid.propagate_optima(rows, checkpoints)

        # An optimum may be the best for a few shifts only, so these starts go between checkpoints.
        gaps = np.tile(np.diff(self.checkpoints, append=len(self.shifts)), len(subsets))
        previous_centers, phases = grid.centers.copy(), rng.integers(gaps)
        # Descents for plain means are several times cheaper, so they get more.
        for round_index in range(
            (4 if self.is_untrimmed_means else 2) * _START_COUNT
            if is_small_sample
            else _START_COUNT // 2
        ):
            columns = checkpoints + (phases + round_index) % gaps
            if is_small_sample and round_index // _START_COUNT % 2 == 0:
                starts = sample_starts(
                    grid.criterion.columns, grid.criterion.weights, len(rows), rng
                )
                starts = rng.permutation(starts)
            else:
                starts = grid.centers[rows, columns]
                starts += sample_perturbations(starts.shape, self.distance_scale, self.n, rng)
            grid.try_starts(rows, columns, starts)
        grid.propagate_optima(*np.nonzero((grid.centers != previous_centers).any(axis=(2, 3))))

        for _ in range(2 if self.is_untrimmed_means else 0):
            pairs = np.concatenate([self.known_optima, *grid.centers])
            centers, objectives = find_best_partitions(
                self.criterion.columns.T, pairs, subsets, self.direction, self.shifts
            )
            rows, columns = np.nonzero(objectives < grid.objectives * (1 - 1e-10))
            if not len(rows):
                break
            grid.propagate_optima(*grid.try_starts(rows, columns, centers[rows, columns]))
        return grid.centers

    def _generate_starts(
        self, grid: _OptimumGrid, rows: Array, checkpoints: Array, is_small_sample: bool
    ) -> Iterator[Array]:
        """Rounds of starts, each with one for every checkpoint of every subset."""
        # Plain means try every known optimum later, by its partition, and the isolating one too.
        is_minimal = self.is_untrimmed_means and not is_small_sample
        for centers in self.known_optima[: 1 if is_minimal else _START_COUNT]:
            yield np.broadcast_to(centers, (len(rows), *centers.shape))
        # The shifted rows may form a cluster, alone or with a few other rows.
        shifted = (
            self.criterion.columns.T[grid.subsets].mean(axis=1)[rows] + grid.offsets[checkpoints]
        )
        for fraction in () if is_minimal else (1, 0.5, 0.2) if is_small_sample else (1,):
            interpolated = self.median + fraction * (shifted - self.median)
            yield np.stack(np.broadcast_arrays(self.median, interpolated), axis=1)


class _OptimumGrid:
    """The best centres so far for each subset (a row of the grid) and shift (a column)."""

    def __init__(self, refitter: SpaceRefitter, subsets: Array) -> None:
        # Descents displace rows in place, so each thread needs its own copy.
        self.criterion = replace(refitter.criterion, columns=refitter.criterion.columns.copy())
        self.subsets, self.offsets = subsets, np.outer(refitter.shifts, refitter.direction)
        self.objectives = np.full((len(subsets), len(self.offsets)), np.inf)
        self.centers = np.zeros((*self.objectives.shape, 2, len(refitter.direction)))

    def try_starts(self, rows: Array, columns: Array, starts: Array) -> tuple[Array, Array]:
        """Descend in distinct cells, and return those that improved."""
        centers, objectives = self.criterion.run_descents(
            starts, shifted_rows=self.subsets[rows], offsets=self.offsets[columns]
        )
        excess = objectives - self.objectives[rows, columns]
        tolerance = TIE_OBJECTIVE_RTOL * np.abs(objectives)
        is_improved = excess < -tolerance
        tied = np.flatnonzero(np.abs(excess) <= tolerance)
        is_improved[tied] = is_preferred_in_tie(
            centers.take(tied, axis=0), self.centers[rows[tied], columns[tied]]
        )
        rows, columns = rows[is_improved], columns[is_improved]
        self.centers[rows, columns] = centers[is_improved]
        self.objectives[rows, columns] = objectives[is_improved]
        return rows, columns

    def propagate_optima(self, rows: Array, columns: Array) -> None:
        """Warm-start the neighbouring shifts from these cells, for as long as they improve."""
        fronts = {1: (rows, columns), -1: (rows, columns)}
        while any(len(front[0]) for front in fronts.values()):
            for step, (rows, columns) in fronts.items():
                inside = (columns + step >= 0) & (columns + step < len(self.offsets))
                rows, columns = rows[inside], columns[inside]
                fronts[step] = self.try_starts(rows, columns + step, self.centers[rows, columns])
