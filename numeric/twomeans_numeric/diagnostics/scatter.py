"""Robust centres and a robust pooled covariance, and each row's distance in that metric.

Concentration steps re-estimate both from the rows that are nearest in the current metric. They
keep a tight group of faulty rows once it has inflated the covariance, so they are restarted from
the rows that no projection shows as outlying. Reweighting then readmits all rows that fit.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri, gammainc, gammaincinv

from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import assign_clusters

# Concentration keeps this fraction of the rows, and reweighting those within this quantile.
_CONCENTRATION_FRACTION, _REWEIGHTING_QUANTILE = 0.75, 0.99
# Applied once only: repeated, so wide a cut-off would readmit a masked group bit by bit.
_FINAL_QUANTILE = 0.9995
_CONCENTRATION_STEPS, _MAX_REWEIGHTING_STEPS = 2, 6
# All steps but the last use a sample of this many rows, or of 20 for each column and centre.
_SAMPLE_SIZE = 4000
_PROJECTION_COUNT = 64
# Relative to the variances. It keeps exactly collinear columns invertible.
_RIDGE = 1e-10
# Standardized values are clipped here, so that their squares stay finite.
_MAX_STANDARDIZED = 1e100


@dataclass(frozen=True)
class RobustMetric:
    """An estimate in standardized coordinates."""

    centers: Array  # (k, p)
    whitening: Array  # (p, p), or (p,) if diagonal; makes the pooled covariance the identity
    sizes: Array  # (k,), how many rows estimated each centre
    consistency: float  # the factor that made up for the trimmed tail of a normal distribution

    @property
    def degrees_of_freedom(self) -> int:
        return max(1, int(self.sizes.sum()) - int(np.count_nonzero(self.sizes)))

    def whiten_vectors(self, vectors: Array) -> Array:
        is_diagonal = self.whitening.ndim == 1
        return np.asarray(vectors * self.whitening if is_diagonal else vectors @ self.whitening)

    def compute_quantile(self, probability: float) -> float:
        """Of the squared distance of a new normal row: Hotelling's distribution."""
        p, freedom = self.centers.shape[1], self.degrees_of_freedom
        denominator = freedom if self.whitening.ndim == 1 else max(1, freedom - p + 1)
        return float(p * freedom / denominator * fdtri(p, denominator, probability))


@dataclass(frozen=True)
class Residuals:
    """The rows in one metric."""

    metric: RobustMetric
    clusters: Array  # (n,)
    vectors: Array  # (n, p), whitened, from the centre of each row's cluster
    squared_distances: Array  # (n,), each as if the row had been left out of the estimate


class StandardizedSample:
    """The varying columns of the data on a common scale, ready for robust estimates."""

    def __init__(self, rows: Array, varying: Array, cluster_count: int, max_floor: float) -> None:
        """``max_floor`` limits the rounding noise that is assumed, in the units of ``rows``."""
        size = max(_SAMPLE_SIZE, 20 * (len(varying) + cluster_count))
        self._sample: Array | slice = slice(None)
        if len(rows) > size:
            self._sample = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
        self._varying, self._origin = varying, np.median(rows[self._sample], axis=0)[varying]
        self._scales, floors = np.transpose(
            [self._measure_column(rows[:, column]) for column in varying]
        )
        # Differences in the last digits of a float are never faults.
        resolution = 64 * np.spacing(np.abs(self._origin))
        floors = np.maximum(np.minimum(floors, max_floor or np.inf), resolution)
        self._variance_floors = np.clip(floors / self._scales, 1e-15, _MAX_STANDARDIZED) ** 2
        self.rows = self.standardize_points(rows)
        kept_count = _CONCENTRATION_FRACTION * min(len(rows), size)
        self._is_diagonal = len(varying) == 1 or kept_count - cluster_count < 2 * len(varying)

    def _measure_column(self, column: Array) -> tuple[float, float]:
        """A positive scale, and the standard deviation of the column's rounding.

        Without that floor, a discrete column can be constant on the kept rows, and every other
        value would be infinitely far out.
        """
        values = np.sort(column[self._sample])
        if values[0] == values[-1]:
            values = np.sort(column)
        deviations = np.abs(values - values[len(values) // 2])
        positive, gaps = np.sort(deviations[deviations > 0]), np.diff(values)
        scale = positive[len(positive) // 2]
        if 2 * len(positive) > len(values):
            return scale, gaps[gaps > 0].min() / math.sqrt(12)
        return scale, scale * math.sqrt(min(1 / 12, len(positive) / len(values)))

    def standardize_points(self, points: Array) -> Array:
        standardized = points.take(self._varying, axis=1) - self._origin
        with np.errstate(over="ignore"):
            standardized /= self._scales
        return np.asarray(standardized.clip(-_MAX_STANDARDIZED, _MAX_STANDARDIZED, standardized))

    def compute_residuals(self, centers: Array, clusters: Array, *, is_fixed: bool) -> Residuals:
        """Estimate from standardized ``centers``. Rows change ``clusters`` unless ``is_fixed``."""
        rows, sample_clusters = self.rows[self._sample], clusters[self._sample]
        deviations = rows - centers[sample_clusters]
        scales = np.sqrt(np.median(np.abs(deviations), axis=0) ** 2 + self._variance_floors)
        metric = RobustMetric(centers, 1 / scales, np.ones(len(centers)), 1.0)
        residuals = _evaluate_metric(rows, metric, sample_clusters, None)

        kept_count = math.ceil(_CONCENTRATION_FRACTION * len(rows))
        for round_index in range(1 if self._is_diagonal else 2):
            for step in range(_CONCENTRATION_STEPS):
                scores = residuals.squared_distances
                if round_index and not step:
                    scores = _compute_outlyingness(residuals)
                # Ties are all kept, so that the order of the rows does not matter.
                is_kept = scores <= np.partition(scores, kept_count - 1)[kept_count - 1] * (
                    1 + 1e-9
                )
                residuals = self._reestimate(rows, residuals, is_kept, is_kept.mean(), is_fixed)

        for step in range(_MAX_REWEIGHTING_STEPS):
            previous, is_kept = is_kept, _select_inliers(residuals, _REWEIGHTING_QUANTILE)
            if step and (is_kept == previous).all():
                break
            residuals = self._reestimate(rows, residuals, is_kept, _REWEIGHTING_QUANTILE, is_fixed)
        if len(rows) < len(self.rows):
            fixed_clusters = clusters if is_fixed else None
            residuals = _evaluate_metric(self.rows, residuals.metric, fixed_clusters, None)
        is_kept = _select_inliers(residuals, _FINAL_QUANTILE)
        return self._reestimate(self.rows, residuals, is_kept, _FINAL_QUANTILE, is_fixed)

    def _reestimate(
        self, rows: Array, residuals: Residuals, is_kept: Array, quantile: float, is_fixed: bool
    ) -> Residuals:
        """From the kept rows, which would be the central ``quantile`` of normal data."""
        centers, p = residuals.metric.centers, rows.shape[1]
        clusters = residuals.clusters[is_kept]
        sizes = np.bincount(clusters, minlength=len(centers))
        deviations = rows.compress(is_kept, axis=0) - centers.take(clusters, axis=0)
        sums = [np.bincount(clusters, column, len(centers)) for column in deviations.T]
        steps = np.transpose(sums) / np.maximum(sizes, 1)[:, None]
        deviations -= steps.take(clusters, axis=0)

        consistency = float(quantile / gammainc(p / 2 + 1, gammaincinv(p / 2, quantile)))
        factor = consistency / max(1, len(clusters) - int(np.count_nonzero(sizes)))
        variances = factor * np.einsum("ij,ij->j", deviations, deviations) + self._variance_floors
        whitening = 1 / np.sqrt(variances)
        if not self._is_diagonal:
            correlation = factor * (deviations.T @ deviations) * np.outer(whitening, whitening)
            np.fill_diagonal(correlation, 1)
            eigenvalues, eigenvectors = np.linalg.eigh(correlation)
            whitening = whitening[:, None] * eigenvectors / np.sqrt(np.abs(eigenvalues) + _RIDGE)
        metric = RobustMetric(centers + steps, whitening, sizes, consistency)
        return _evaluate_metric(rows, metric, residuals.clusters if is_fixed else None, is_kept)


def _select_inliers(residuals: Residuals, quantile: float) -> Array:
    squares = residuals.squared_distances
    cutoff = residuals.metric.compute_quantile(quantile)
    return np.asarray(squares <= max(cutoff, squares.min()))


def _evaluate_metric(
    rows: Array, metric: RobustMetric, clusters: Array | None, is_kept: Array | None
) -> Residuals:
    """Residuals from the given ``clusters``, or from the nearest centres.

    ``is_kept`` marks the rows that estimated ``metric``. Their distances are too small, and are
    corrected for deletion by the Sherman-Morrison formula.
    """
    vectors, centers = metric.whiten_vectors(rows), metric.whiten_vectors(metric.centers)
    if clusters is None:
        clusters = assign_clusters(vectors, centers)
    vectors -= centers.take(clusters, axis=0)
    squares = np.einsum("ij,ij->i", vectors, vectors)
    if is_kept is not None:
        sizes, freedom = np.maximum(metric.sizes, 1), metric.degrees_of_freedom
        deleted = squares * (sizes / np.maximum(sizes - 1, 1)).take(clusters)
        if freedom > 1 and (metric.whitening.ndim == 2 or rows.shape[1] == 1):
            deleted *= (freedom - 1) / np.maximum(freedom - metric.consistency * deleted, _RIDGE)
        squares = np.where(is_kept, deleted, squares * (sizes / (sizes + 1)).take(clusters))
    return Residuals(metric, clusters, vectors, squares)


def _compute_outlyingness(residuals: Residuals) -> Array:
    """Each row's largest robust z-score over projections, as in the Stahel-Donoho estimator.

    The directions point at rows of all ranks, since a masked group shows along its own residual.
    """
    vectors, order = residuals.vectors, np.argsort(residuals.squared_distances)
    ranks = np.linspace(0, len(order) - 1, min(_PROJECTION_COUNT, len(order)))
    directions = vectors[order[ranks.astype(np.intp)]]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + np.finfo(float).tiny
    projections = directions @ vectors.T
    projections -= np.median(projections, axis=1, keepdims=True)
    np.abs(projections, out=projections)
    # The upper quartile, since discrete data can tie at the median.
    rank = 3 * len(order) // 4
    spreads = np.partition(projections, rank, axis=1)[:, rank, None]
    return np.asarray((projections / np.maximum(spreads, 0.1)).max(axis=0))
