"""Refits by the estimator itself, one call for each shifted sample.

On a small table many optima tie or nearly tie, and two searches can pick different ones. Only the
same code on the same numbers is certain to agree with the estimator.
"""

from fractions import Fraction

import numpy as np

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.fit import fit_kmeans


class EstimatorRefitter:
    """The fit for each subset and each of the ``offsets`` (shifts, p)."""

    def __init__(
        self, rows: Array, cluster_count: int, penalty: Penalty, trim: Fraction, offsets: Array
    ) -> None:
        self.rows, self.offsets = rows, offsets
        self.cluster_count, self.penalty, self.trim = cluster_count, penalty, trim
        # Duplicate rows have the same refits.
        self._cache: dict[tuple[bytes, ...], Array] = {}

    def __call__(self, subsets: Array) -> Array:
        """Centres (subsets, shifts, k, p)."""
        return np.stack([self._refit_subset(subset) for subset in subsets])

    def _refit_subset(self, subset: Array) -> Array:
        key = tuple(sorted(row.tobytes() for row in self.rows[subset]))
        if key not in self._cache:
            self._cache[key] = np.stack([self._fit_shifted(subset, step) for step in self.offsets])
        return self._cache[key]

    def _fit_shifted(self, subset: Array, offset: Array) -> Array:
        sample = self.rows.copy()
        sample[subset] += offset
        try:
            return fit_kmeans(
                sample, self.penalty, self.trim, cluster_count=self.cluster_count
            ).centers
        except ValueError:
            points = np.unique(sample, axis=0)
            if len(points) >= self.cluster_count:
                raise
            # The shift merged distinct points. Each is a centre, and the spare centres repeat them.
            return np.resize(points, (self.cluster_count, sample.shape[1]))
