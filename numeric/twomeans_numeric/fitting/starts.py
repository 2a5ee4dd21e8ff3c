"""Starting centres for descents."""

import math

import numpy as np

from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import compute_distances
from twomeans_numeric.fitting.criterion import Criterion

# The cap on the costs of a trimmed fit is a quantile of this many rows.
_CAP_SAMPLE_SIZE = 200
# The distances from candidate centres are held for about this many pairs at once.
_MAX_BATCH_SIZE = 2**21


def draw_indices(weights: Array, uniforms: Array) -> Array:
    """Indices with probabilities proportional to ``weights``, by inversion."""
    cumulative_weights = np.cumsum(weights)
    indices = np.searchsorted(cumulative_weights, uniforms * cumulative_weights[-1])
    return np.asarray(np.minimum(indices, len(weights) - 1))


class CostSampler:
    """Draws rows in proportion to their penalty, which is capped under trimming.

    So outliers that trimming or a bounded penalty discounts attract no more starts than the rows
    of a cluster that has no centre yet.
    """

    def __init__(self, criterion: Criterion, rng: np.random.Generator) -> None:
        self._criterion, self._rng, self._weights = criterion, rng, criterion.weights
        self._rows = np.ascontiguousarray(criterion.columns.T)
        self._penalty = None if criterion.penalty.degree == 2 else criterion.penalty.bind()
        self._cap_indices = draw_indices(self._weights, rng.random(_CAP_SAMPLE_SIZE))
        kept_fraction = criterion.target_weight / self._weights.sum()
        self._cap_level = max(2 * kept_fraction - 1.01, kept_fraction / 2)

    def _compute_costs(self, squares: Array) -> Array:
        if self._penalty is None:
            return squares
        with np.errstate(all="ignore"):
            costs = self._penalty.compute_value(np.sqrt(squares))
            return np.asarray(np.fmax(costs - self._penalty.compute_value(np.zeros(1)), 0))

    def _compute_caps(self, costs: Array) -> Array:
        if self._cap_level == np.inf:
            return np.full((*costs.shape[:-1], 1), np.inf)
        rank = int(self._cap_level * _CAP_SAMPLE_SIZE)
        return np.sort(costs[..., self._cap_indices])[..., rank, None]

    def sample_seeded_starts(self, count: int, cluster_count: int) -> Array:
        """Greedy k-means++: each centre is the best of a few rows that are drawn by their cost."""
        rows, weights, rng = self._rows, self._weights, self._rng
        trial_count = 2 + int(math.log(cluster_count))
        # These distances only choose rows, so the expanded form is accurate enough.
        centered = rows - np.median(rows[self._cap_indices], axis=0)
        norms = np.einsum("ij,ij->i", centered, centered)[:, None]
        left = np.hstack([-2 * centered, norms, np.ones_like(norms)])
        right = np.hstack([centered, np.ones_like(norms), norms]).T.copy()

        def compute_row_costs(indices: Array) -> Array:
            squares = left[indices] @ right
            return self._compute_costs(np.abs(squares, out=squares))

        chosen = np.empty((count, cluster_count), np.intp)
        chosen[:, 0] = draw_indices(weights, rng.random(count))
        batch_count = math.ceil(count * trial_count * len(rows) / _MAX_BATCH_SIZE)
        for batch in np.array_split(chosen, min(batch_count, count)):
            costs, starts = compute_row_costs(batch[:, 0]), np.arange(len(batch))
            for cluster in range(1, cluster_count):
                capped = np.minimum(costs, self._compute_caps(costs))
                uniforms = rng.random((len(batch), trial_count))
                trials = np.array(list(map(draw_indices, capped * weights, uniforms, strict=True)))
                trial_costs = compute_row_costs(trials.ravel()).reshape(*trials.shape, -1)
                best = (np.minimum(trial_costs, capped[:, None]) @ weights).argmin(axis=1)
                batch[:, cluster] = trials[starts, best]
                costs = np.minimum(costs, trial_costs[starts, best])
        return rows[chosen]

    def sample_relocations(self, centers: Array, count: int) -> Array:
        """Starts that move one of ``centers``, preferably a redundant one, to a costly row."""
        nearest, runner_up, labels = compute_distances(
            self._rows, centers, with_runner_up=True, with_labels=True
        )
        costs = self._compute_costs(nearest)
        cap, k = self._compute_caps(costs), len(centers)
        costs = np.minimum(costs, cap)
        removal_costs = np.ones(1)
        if k > 1:
            increases = np.minimum(self._compute_costs(runner_up), cap) - costs
            removal_costs = np.bincount(labels, self._weights * increases, k)
        removed = (removal_costs * self._rng.exponential(size=(count, k))).argmin(axis=1)
        starts = np.tile(centers, (count, 1, 1))
        added = draw_indices(costs * self._weights, self._rng.random(count))
        starts[np.arange(count), removed] = self._rows[added]
        return starts
