"""Generalized and trimmed k-means of an array."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from twomeans_generated.penalties import means
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import (
    compute_distances,
    compute_kept_weights,
    compute_trimming_radius,
)
from twomeans_numeric.fitting.criterion import (
    MAX_ITERATIONS,
    DescentMonitor,
    compute_target_weight,
    parse_trim,
)
from twomeans_numeric.fitting.line import solve_trimmed, solve_untrimmed
from twomeans_numeric.fitting.multilevel import Search, WeightedRows
from twomeans_numeric.fitting.search import merge_duplicate_rows, sort_centers

# Squared distances, their sums and the products of those must stay within float64.
MAX_MAGNITUDE, MIN_DIAMETER = 1e100, 1e-100
MAX_CLUSTERS, MAX_STARTS = 256, 10_000


@dataclass(frozen=True)
class Fit:
    centers: Array  # (k, p), sorted by their first coordinate
    labels: Array  # from 0, or -1 for a trimmed row
    objective: float  # the sum of Ω over the kept rows
    radius: float  # the distance of the farthest kept row; infinite without trimming
    masses: Array | None  # the weight that is kept of each row; None for 1 everywhere
    iteration_count: int  # of the longest descent
    has_converged: bool


def has_exact_method(column_count: int, penalty: Penalty, trim: Fraction, k: int) -> bool:
    """Whether `fit_kmeans` proves its optimum, given the number of columns that vary."""
    return column_count == 1 and penalty.degree in (1, 2) and (k == 2 or not trim)


def fit_kmeans(
    rows: Array,
    penalty: Penalty,
    trim: float | Fraction | str = 0,
    seed: int | np.random.Generator | np.random.SeedSequence | None = 0,
    weights: Array | None = None,
    *,
    cluster_count: int = 2,
    is_sampling: bool = False,
    start_count: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float | None = None,
) -> Fit:
    """Fit ``cluster_count`` centres to float64 ``rows`` (n, p).

    No weight is negative; if ``is_sampling``, their scale does not matter. The result is the exact
    optimum where `has_exact_method`, and the best optimum of a seeded search otherwise.
    """
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    trim_fraction, monitor = parse_trim("trim", trim), DescentMonitor(max_iterations, tolerance)
    target_weight = compute_target_weight(
        len(rows), weights, trim_fraction, cluster_count=cluster_count, is_sampling=is_sampling
    )
    has_weight = slice(None) if weights is None or weights.all() else weights > 0
    positive_weights, masses = None if weights is None else weights[has_weight], weights
    data = WeightedRows(rows[has_weight], positive_weights, target_weight)
    low, high = compute_column_ranges(data.rows)
    check_scale(low, high, penalty)
    if (
        cluster_count > 2
        and (count := len(find_distinct_rows(data.rows, cluster_count))) < cluster_count
    ):
        raise ValueError(f"X has {count} distinct points, too few for {cluster_count} clusters")
    varying = np.flatnonzero(high > low)
    if is_exact := has_exact_method(len(varying), penalty, trim_fraction, cluster_count):
        values, centers = data.rows[:, varying[0]], np.tile(low, (cluster_count, 1))
        centers[:, varying[0]], line_masses = fit_line(
            values, positive_weights, target_weight, penalty, cluster_count
        )
        if line_masses is not None:
            masses = np.zeros(len(rows))
            masses[has_weight] = line_masses
    else:
        search = Search(penalty, cluster_count, np.random.default_rng(seed), start_count, monitor)
        centers = np.where(high > low, search.find_centers(data), low)
        if trim_fraction:
            centers = _separate_centers(data, centers)
        centers = sort_centers(centers[None])[0]

    nearest, _, labels = compute_distances(rows, centers, with_labels=True)
    radius = math.inf
    if trim_fraction:
        if masses is None or not is_exact:
            masses = compute_kept_weights(rows, weights, nearest, target_weight)
        radius = math.sqrt(nearest.max(where=masses > 0, initial=0))
        zero_weight_inside = (
            False if weights is None else (weights == 0) & (np.sqrt(nearest) <= radius)
        )
        labels[(masses == 0) & ~np.asarray(zero_weight_inside)] = -1
    objective = sum_penalty(penalty, nearest, masses)
    return Fit(
        centers, labels, objective, radius, masses, monitor.iteration_count, monitor.has_converged
    )


def sum_penalty(penalty: Penalty, squared_distances: Array, masses: Array | None) -> float:
    """The weighted sum of Ω, taken in blocks that stay in the cache."""
    value, total = None if penalty.code is means else penalty.bind().compute_value, 0.0
    with np.errstate(all="ignore"):
        for start in range(0, len(squared_distances), 2**15):
            block = slice(start, start + 2**15)
            squares = squared_distances[block]
            costs = squares if value is None else value(np.sqrt(squares))
            total += float(costs.sum() if masses is None else costs @ masses[block])
    if not math.isfinite(total):
        raise ValueError(f"X: the sum of the penalty {penalty.name} overflows; rescale the data")
    return total


def fit_line(
    values: Array, weights: Array | None, target_weight: float, penalty: Penalty, cluster_count: int
) -> tuple[Array, Array | None]:
    """The exact centres and, under trimming, each row's weight within their windows."""
    centers, is_squared = np.empty(cluster_count), penalty.degree == 2
    if weights is None and target_weight == math.inf:
        solve_untrimmed(np.sort(values), np.ones(len(values)), is_squared, centers)
        return centers, None
    order = np.argsort(values, kind="stable") if weights is None else np.lexsort((weights, values))
    weights = np.ones(len(values)) if weights is None else weights
    if target_weight == math.inf:
        solve_untrimmed(values[order], weights[order], is_squared, centers)
        return centers, None
    centers[:], ends = solve_trimmed(values[order], weights[order], target_weight, is_squared)
    edges = np.append(0, np.cumsum(weights[order]))
    masses = np.empty(len(values))
    masses[order] = np.diff(edges.clip(*ends[:2])) + np.diff(edges.clip(*ends[2:]))
    # Fractional weights leave rounding residues at the ends.
    masses[masses < np.minimum(1e-10 * target_weight, np.minimum(weights, 1) / 2)] = 0
    return centers, masses


def find_distinct_rows(rows: Array, count: int) -> Array:
    """At least ``count`` distinct rows, in order, or all of them. The first few usually suffice."""
    distinct = merge_duplicate_rows(rows[: 4 * count], None)[0]
    return distinct if len(distinct) >= count else merge_duplicate_rows(rows, None)[0]


def _separate_centers(data: WeightedRows, centers: Array) -> Array:
    """If fewer than k distinct points are kept, the smallest other rows are the other centres."""
    nearest, k = compute_distances(data.rows, centers).nearest, len(centers)
    inside = nearest <= compute_trimming_radius(nearest, data.weights, data.target_weight)
    points = find_distinct_rows(data.rows.compress(inside, axis=0), k)
    if len(points) >= k:
        return centers
    return np.concatenate([points, merge_duplicate_rows(data.rows[~inside], None)[0]])[:k]


def compute_column_ranges(rows: Array) -> tuple[Array, Array]:
    """The least and the greatest value of each column."""
    if len(rows) >= 4096 and 1 < rows.shape[1] < 512:
        # NumPy reduces long rows much faster than short ones, so concatenate many at a time.
        p = rows.shape[1]
        count = min(2048 // p, 256)
        blocked_count = len(rows) // count * count
        blocks = rows[:blocked_count].reshape(-1, count * p)
        extremes = blocks.min(axis=0).reshape(-1, p), blocks.max(axis=0).reshape(-1, p)
        rows = np.concatenate([*extremes, rows[blocked_count:]])
    return rows.min(axis=0), rows.max(axis=0)


def check_scale(low: Array, high: Array, penalty: Penalty) -> None:
    """Refuse data without two distinct points, or on a scale that float64 cannot square."""
    check_magnitude(low, high)
    if (high == low).all():
        raise ValueError("X has fewer than two distinct points, so it has no two clusters")
    diameter = math.hypot(*(high - low))
    if penalty.code is means and diameter >= MIN_DIAMETER:
        return
    with np.errstate(all="ignore"):
        min_penalty, max_penalty = penalty.bind().compute_value(np.array([0, diameter])).tolist()
    penalty_range = max_penalty - min_penalty
    if abs(min_penalty) > 1e4 * penalty_range:
        raise ValueError(
            f"the penalty {penalty.name} is {min_penalty:g} at 0 and rises by only "
            f"{penalty_range:.3g} across X, so rounding hides the optimum; subtract its value at 0"
        )
    if diameter < MIN_DIAMETER or not 1e-250 < penalty_range < 1e280:
        raise ValueError(
            f"X spans {diameter:.3g}, where distances or the penalty {penalty.name} leave the "
            "range of float64; rescale the data"
        )


def evaluate_objective(
    rows: Array,
    centers: Array,
    penalty: Penalty,
    trim: float | Fraction | str = 0,
    weights: Array | None = None,
    is_sampling: bool = False,
) -> float:
    """The objective of the given ``centers`` on ``rows``, after trimming the farthest."""
    nearest = compute_distances(rows, centers)[0]
    if trim_fraction := parse_trim("trim", trim):
        target_weight = compute_target_weight(
            len(rows), weights, trim_fraction, cluster_count=1, is_sampling=is_sampling
        )
        weights = compute_kept_weights(rows, weights, nearest, target_weight)
    return sum_penalty(penalty, nearest, weights)


def check_magnitude(low: Array, high: Array) -> None:
    """Reject column ranges whose squared distances could overflow."""
    if not (magnitude := max(np.abs(low).max(), np.abs(high).max())) <= MAX_MAGNITUDE:
        raise ValueError(
            f"X must hold finite values of magnitude at most {MAX_MAGNITUDE:g}, but has "
            f"{magnitude:.3g}; rescale the data"
        )
