"""The inputs of a fit, as inference and model selection refit them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import compute_distances, compute_trimming_radius
from twomeans_numeric.fitting.criterion import MAX_ITERATIONS, compute_target_weight
from twomeans_numeric.fitting.fit import Fit, fit_kmeans


@dataclass(frozen=True)
class FitProblem:
    rows: Array
    penalty: Penalty
    trim: Fraction = Fraction(0)
    weights: Array | None = None
    is_sampling: bool = False

    def fit_centers(
        self,
        cluster_count: int,
        seed: int | np.random.Generator | np.random.SeedSequence | None,
        start_count: int | None = None,
        max_iterations: int = MAX_ITERATIONS,
        tolerance: float | None = None,
    ) -> Fit:
        return fit_kmeans(
            self.rows,
            self.penalty,
            self.trim,
            seed,
            self.weights,
            cluster_count=cluster_count,
            is_sampling=self.is_sampling,
            start_count=start_count,
            max_iterations=max_iterations,
            tolerance=tolerance,
        )

    def get_weights(self) -> Array:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    def select_data(self, is_selected_column: Array) -> Self:
        """The problem on some columns, without the rows of weight 0."""
        rows, weights = self.rows, self.weights
        if weights is not None and not weights.all():
            rows, weights = rows[weights > 0], weights[weights > 0]
        if not is_selected_column.all():
            rows = np.ascontiguousarray(rows[:, is_selected_column])
        return replace(self, rows=rows, weights=weights)

    def drop_rows(self) -> Self:
        """The method alone, for tasks that carry their own rows."""
        return replace(self, rows=self.rows[:0], weights=None)

    def compute_target_weight(self, weights: Array | None) -> float:
        return compute_target_weight(
            len(self.rows), weights, self.trim, cluster_count=1, is_sampling=self.is_sampling
        )

    def compute_costs(self, rows: Array, weights: Array, centers: Array) -> Array:
        """Each row's influence on the objective at ``centers``. Their weighted sum is that.

        A trimmed row costs what the last kept row does, less a constant for the trimmed weight.
        """
        nearest, value = compute_distances(rows, centers).nearest, self.penalty.bind().compute_value
        with np.errstate(all="ignore"):
            if (target_weight := self.compute_target_weight(weights)) == math.inf:
                return np.asarray(value(np.sqrt(nearest)))
            radius = compute_trimming_radius(nearest, weights, target_weight)
            costs = value(np.sqrt(np.minimum(nearest, radius)))
        return np.asarray(costs - (1 - target_weight / weights.sum()) * costs.max())
