"""What is wrong in the data as they are: outlying rows, captured clusters and mislabels."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.diagnostics.curves import find_closest_pairs
from twomeans_numeric.diagnostics.scatter import Residuals, RobustMetric, StandardizedSample
from twomeans_numeric.fitting.assignment import assign_clusters
from twomeans_numeric.fitting.criterion import compute_target_weight
from twomeans_numeric.fitting.fit import Fit, compute_column_ranges, fit_kmeans

# The probability that clean normal clusters have any outlier, and any suspected mislabel.
OUTLIER_LEVEL, MISLABEL_FALSE_DISCOVERY_RATE = 0.01, 0.01
# Fewer rows than this give no usable spread of their own, and no centre for a labelled group.
_MIN_SPREAD_ROWS, _MIN_GROUP_ROWS = 50, 3
_MAX_FIT_COUNT = 4
_UPPER_QUARTILE = float(ndtri(0.75))


@dataclass(frozen=True)
class Faults:
    residuals: Residuals  # from the robust centres
    threshold: float  # the distance beyond which a row is an outlier
    is_outlier: Array
    groups: Array  # as given, or else each row's nearest centre in the trimmed fit
    mislabels: Array  # rows, the most suspect first
    suggested_groups: Array  # for each of them, the group that it resembles


def find_faults(
    rows: Array, groups: Array | None, cluster_count: int, means: Penalty, trim: Fraction
) -> Faults:
    """Judge every row against a fit of ``means`` with ``trim``, which faults do not move."""
    if groups is not None and len(rows) * (1 - trim) < cluster_count:
        trim = Fraction(0)  # No row can be spared, and the groups need no estimate.
    sample, clusters, residuals = _fit_uncaptured_clusters(rows, cluster_count, means, trim)
    threshold = _compute_threshold(residuals)
    is_outlier = residuals.squared_distances > threshold**2
    if groups is None:
        empty = np.empty(0, np.intp)
        return Faults(residuals, threshold, is_outlier, clusters, empty, empty)

    medians = np.stack(
        [np.median(sample.rows[groups == group], axis=0) for group in range(cluster_count)]
    )
    # Trimming can discard a small group whole. Its label shows that it is no fault.
    sizes = np.bincount(groups)
    is_missed = (2 * np.bincount(groups, is_outlier) > sizes) & (sizes >= _MIN_GROUP_ROWS)
    if is_missed.any():
        centers = np.concatenate([residuals.metric.centers, medians[is_missed]])
        added_clusters = cluster_count - 1 + np.cumsum(is_missed)
        clusters = np.where(is_missed[groups], added_clusters[groups], residuals.clusters)
        residuals = sample.compute_residuals(centers, clusters, is_fixed=False)
        threshold = _compute_threshold(residuals)
        is_outlier = residuals.squared_distances > threshold**2
    group_residuals = sample.compute_residuals(medians, groups, is_fixed=True)
    return Faults(
        residuals, threshold, is_outlier, groups, *_find_mislabels(group_residuals, is_outlier)
    )


def _fit_uncaptured_clusters(
    rows: Array, cluster_count: int, means: Penalty, trim: Fraction
) -> tuple[StandardizedSample, Array, Residuals]:
    """A trimmed fit, repeated without any cluster that is small enough to be a group of faults.

    Trimming alone does not do: a tight group costs nothing as a cluster, and so can take a centre.
    Returns the standardized rows, their clusters in that fit, and the residuals that follow.
    """
    compute_target_weight(len(rows), None, trim, "label_trim", cluster_count=cluster_count)
    fit = fit_kmeans(rows, means, trim, cluster_count=cluster_count)
    low, high = compute_column_ranges(rows)
    typical_distance = math.sqrt(fit.objective / np.count_nonzero(fit.labels >= 0))
    sample = StandardizedSample(rows, np.flatnonzero(high > low), cluster_count, typical_distance)
    max_size = math.floor(len(rows) * min(trim, Fraction(1, 4)) * 2 / cluster_count)
    is_fitted = np.ones(len(rows), bool)
    for remaining_count in reversed(range(_MAX_FIT_COUNT)):
        centers = sample.standardize_points(fit.centers)
        clusters = assign_clusters(rows, fit.centers)
        residuals = sample.compute_residuals(centers, clusters, is_fixed=False)
        # In the robust metric, a captured cluster sheds the clean rows that lie near it.
        is_captured = np.zeros(len(rows), bool)
        for labels in (clusters, residuals.clusters):
            sizes = np.bincount(labels[is_fitted], minlength=cluster_count)
            is_captured |= is_fitted & (sizes <= max_size)[labels]
        if not remaining_count or not is_captured.any():
            break
        is_fitted &= ~is_captured
        try:
            fit = fit_kmeans(rows[is_fitted], means, trim, cluster_count=cluster_count)
        except ValueError:  # Too few distinct points remain, so the small cluster is needed.
            break
    return sample, clusters, residuals


def _compute_threshold(residuals: Residuals) -> float:
    """The distance that clean data exceed anywhere with probability ``OUTLIER_LEVEL``.

    It is Bonferroni's bound for normal clusters with one covariance, raised for clusters that
    overlap, and for one that is wider or more skewed.
    """
    metric, squares = residuals.metric, residuals.squared_distances
    level = OUTLIER_LEVEL / len(squares)
    limit = metric.compute_quantile(1 - level) + _compute_overlap_excess(metric, level)
    for cluster in range(len(metric.centers)):
        values, previous_count = np.sort(squares[residuals.clusters == cluster]), 0
        # Rows far beyond the limit are left out, and come back as the limit rises.
        while (count := np.searchsorted(values, 2 * limit)) > max(previous_count, _MIN_SPREAD_ROWS):
            quartiles = values[np.arange(1, 4) * count // 4]
            limit = max(limit, _extrapolate_quantile(quartiles, metric.centers.shape[1], level))
            previous_count = int(count)
    return math.sqrt(limit)


def _extrapolate_quantile(quartiles: Array, p: int, level: float) -> float:
    """The squared distance with upper tail ``level``. Its cube root is close to normal."""
    if p == 1:  # There that approximation, Wilson and Hilferty's, fails.
        return float(quartiles[1] * (ndtri(level / 2) / _UPPER_QUARTILE) ** 2)
    lower, median, upper = np.cbrt(quartiles)
    return float((median - ndtri(level) * (upper - lower) / (2 * _UPPER_QUARTILE)) ** 3)


def _compute_overlap_excess(metric: RobustMetric, level: float) -> float:
    """How much the squared distance of a group's outer tail is overstated.

    The boundary cuts the inner tails off overlapping groups, so the clusters look narrower along
    their axis than the groups are. For groups N(±μ, 1), a cluster is the folded normal |N(μ, 1)|,
    and the apparent separation of the closest centres gives μ.
    """
    means = np.linspace(0, 5, 51)
    folded_means = means * (2 * ndtr(means) - 1) + math.sqrt(2 / math.pi) * np.exp(-(means**2) / 2)
    folded_deviations = np.sqrt(1 + means**2 - folded_means**2)
    tail = -ndtri(level / 2)
    excess = ((means + tail - folded_means) / folded_deviations) ** 2 - tail**2
    centers = metric.whiten_vectors(metric.centers)
    first, second = centers[find_closest_pairs(centers)[0]]
    separations = 2 * folded_means / folded_deviations
    return float(np.interp(np.linalg.norm(second - first), separations, excess))


def _find_mislabels(residuals: Residuals, is_outlier: Array) -> tuple[Array, Array]:
    """Rows that lie in another group, and farther toward it than overlap explains.

    The p-value is the tail of the row's own group along the line between the two centres.
    Benjamini and Hochberg's procedure selects among them.
    """
    metric, groups = residuals.metric, residuals.clusters
    centers, group_count = metric.whiten_vectors(metric.centers), len(metric.centers)
    nearest = assign_clusters(residuals.vectors + centers.take(groups, axis=0), centers)
    candidates = np.flatnonzero((nearest != groups) & ~is_outlier)
    p_values = np.ones(len(candidates))
    for group in np.unique(groups[candidates]):
        members, is_in_group = residuals.vectors[groups == group], groups[candidates] == group
        for other in np.unique(nearest[candidates[is_in_group]]):
            axis = centers[other] - centers[group]
            if not (length := np.linalg.norm(axis)):
                continue
            projections = members @ (axis / length)
            # The group's own spread, where it is wider than the pooled one.
            spread = max(1.0, np.median(np.abs(projections)) / _UPPER_QUARTILE)
            is_pair = is_in_group & (nearest[candidates] == other)
            scores = residuals.vectors[candidates[is_pair]] @ (axis / length) / spread
            scores /= math.sqrt(1 + 1 / len(members))
            # The axis is estimated too, which Hotelling's degrees of freedom allow for.
            freedom = max(1, metric.degrees_of_freedom - len(axis) + 1)
            scores *= freedom / metric.degrees_of_freedom
            p_values[is_pair] = (group_count - 1) * stdtr(freedom, -scores)
    order = np.argsort(p_values, kind="stable")
    bounds = MISLABEL_FALSE_DISCOVERY_RATE * np.arange(1, len(order) + 1) / len(groups)
    count = np.flatnonzero(p_values[order] <= bounds).max(initial=-1) + 1
    selected = candidates[order[:count]]
    return selected, nearest[selected].astype(np.intp)


def find_captured_clusters(fit: Fit, is_outlier: Array, trim: Fraction) -> Array:
    """The clusters of ``fit`` that keep mostly outliers, and few enough for ``trim`` to explain.

    A larger one is a group of its own, whose spread the pooled covariance understates.
    """
    bins, count = fit.labels + 1, len(fit.centers) + 1
    outlier_counts, sizes = np.bincount(bins, is_outlier, count), np.bincount(bins, None, count)
    is_small = sizes <= math.ceil(2 * trim * len(bins))
    return np.flatnonzero(((2 * outlier_counts > sizes) & is_small)[1:])
