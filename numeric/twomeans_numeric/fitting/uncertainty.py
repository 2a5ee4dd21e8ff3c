"""The sampling distribution of fitted centres: the sandwich where it is valid, else a bootstrap."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
lazy from scipy.special import stdtrit

from twomeans_numeric.core.types import Array, FloatArray
from twomeans_numeric.fitting.assignment import (
    assign_clusters,
    compute_center_distances,
    compute_distances,
)
from twomeans_numeric.fitting.bootstrap import run_bootstrap
from twomeans_numeric.fitting.covariance import FlatObjectiveError, Sandwich
from twomeans_numeric.fitting.fit import Fit
from twomeans_numeric.fitting.matching import match_centers, match_groups_to_clusters
from twomeans_numeric.fitting.multilevel import Search, WeightedRows
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.search import merge_duplicate_rows

METHODS = ("auto", "sandwich", "bootstrap")
MIN_REPLICATES, DEFAULT_REPLICATES, MAX_REPLICATES = 50, 200, 100_000
# The default number of replicates falls once rows × columns × clusters exceeds this.
_FULL_BOOTSTRAP_WORK = 1_000_000
# A cluster is small below this many rows for each column, and as many again.
_MIN_ROWS_PER_COLUMN = 25
# A column is coarse if its rounding step exceeds this many standard deviations within clusters.
_COARSE_STEP = 0.2
# A local optimum competes if its objective is within this many standard errors of the fit's.
_COMPETITOR_Z = 2.5
_MAX_COMPETITORS = 24
# Of the mean squared sine by which an axis turns. Calibrated on normal mixtures with p = 10.
_INFLATION_ONSET, _INFLATION_SLOPE = 0.35, 0.6
# Of a trimmed fit's replicates, in 95% quantiles of their deviations: 5.9 normal standard errors.
_MAX_DEVIATION = 3


def _get_critical_value(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def _compute_scales(deviations: Array, level: float) -> Array:
    """The root mean squares, or more if a normal interval would miss the ``level`` quantile."""
    quantiles = np.quantile(abs(deviations), level, axis=0, method="higher")
    root_mean_squares = np.sqrt((deviations**2).mean(axis=0))
    # The margin keeps a deviation between two lattice values inside its interval.
    return np.asarray(np.maximum(root_mean_squares, 1.001 * quantiles / _get_critical_value(level)))


@dataclass(frozen=True)
class Uncertainty:
    centers: FloatArray
    covariance: FloatArray
    # Each cluster's effective number of kept rows.
    counts: FloatArray
    # Of a bootstrap: the refitted centres (m, k, p), and why the sandwich was not used.
    replicates: FloatArray | None = None
    reason: str | None = None

    @property
    def method(self) -> str:
        return "sandwich" if self.replicates is None else "bootstrap"

    @property
    def standard_errors(self) -> FloatArray:
        return np.sqrt(self.covariance.diagonal().clip(0)).reshape(self.centers.shape)

    def compute_intervals(self, level: float) -> FloatArray:
        """Limits (k, p, 2) from Student's t, at least as wide as the replicates' quantile."""
        errors = self.standard_errors
        if self.replicates is not None and level > 0.95:
            errors = np.maximum(errors, _compute_scales(self.replicates - self.centers, level))
        widths = errors * -stdtrit(np.maximum(self.counts - 1, 1), (1 - level) / 2)[:, None]
        return np.stack([self.centers - widths, self.centers + widths], axis=-1)

    def sample_deviations(self, count: int = DEFAULT_REPLICATES) -> FloatArray:
        """The replicates less the fit, or else a fixed normal sample with the covariance."""
        if self.replicates is not None:
            return self.replicates - self.centers
        scales = np.where(self.standard_errors > 0, self.standard_errors, 1).ravel()
        values, vectors = np.linalg.eigh(self.covariance / np.outer(scales, scales))
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T * self.standard_errors.ravel()
        half = np.random.default_rng(0).standard_normal((count // 2, len(scales))) @ root
        return np.concatenate([half, -half]).reshape(-1, *self.centers.shape)

    def compute_stability(self, rows: Array, deviations: Array | None = None) -> FloatArray:
        """The fraction of the sampled centres under which each row keeps its cluster."""
        deviations = self.sample_deviations() if deviations is None else deviations
        labels = assign_clusters(rows, self.centers)
        stability = np.ones(len(rows))
        exposed = _find_exposed_rows(rows, self.centers, deviations)
        rows, labels = rows[exposed], labels[exposed]
        agreements = sum(
            assign_clusters(rows, self.centers + step) == labels for step in deviations
        )
        stability[exposed] = agreements / len(deviations)
        return stability

    def estimate_error_rate(
        self, rows: Array, groups: Array, weights: Array | None, is_sampling: bool, level: float
    ) -> tuple[float, float, float]:
        """The error rate, and Wilson's limits with the centres' variance added to the binomial."""
        weights = np.ones(len(rows)) if weights is None else weights
        total, clusters = weights.sum(), assign_clusters(rows, self.centers)
        targets = match_groups_to_clusters(groups, clusters, len(self.centers), weights)
        rate = float(weights @ (clusters != targets) / total)
        deviations = self.sample_deviations()
        exposed = _find_exposed_rows(rows, self.centers, deviations)
        rows, targets, fractions = rows[exposed], targets[exposed], weights[exposed] / total
        rates = [
            fractions @ (assign_clusters(rows, self.centers + x) != targets) for x in deviations
        ]
        changes = np.array(rates) - fractions @ (clusters[exposed] != targets)
        count = float(total**2 / (weights @ weights) if is_sampling else total)
        z = _get_critical_value(level)
        middle = (rate + z * z / (2 * count)) / (1 + z * z / count)
        width = z * math.sqrt(rate * (1 - rate) / count + (z / (2 * count)) ** 2)
        width /= 1 + z * z / count
        # The fitted rule is worse than the population's by about as much as the sampled ones are.
        spread = z * float(_compute_scales(changes, level))
        lower = rate - max(float(changes.mean()), 0) - math.hypot(rate - middle + width, spread)
        upper = rate + math.hypot(middle + width - rate, spread)
        return rate, max(lower, 0.0), min(upper, 1.0)


def _find_exposed_rows(rows: Array, centers: Array, deviations: Array) -> Array:
    """The indices of the rows that lie near enough to a boundary for ``deviations`` to matter."""
    nearest, runner_up, _ = compute_distances(rows, centers, with_runner_up=True)
    max_step = np.linalg.norm(deviations, axis=-1).max()
    return np.flatnonzero(np.sqrt(runner_up) <= np.sqrt(nearest) + 2 * max_step)


def find_rounding_steps(problem: FitProblem, min_value_count: int = 2) -> Array:
    """Each column's typical gap between values if most values are repeated, and otherwise 0."""
    stride = len(problem.rows) // 20_000 + 1
    rows, steps = problem.rows[::stride], np.zeros(problem.rows.shape[1])
    count = len(rows) if problem.is_sampling else problem.get_weights()[::stride].sum()
    for column, gaps in enumerate(np.diff(np.sort(rows, axis=0), axis=0).T):
        if min_value_count - 1 <= len(positive := gaps[gaps > 0]) < count / 3:
            steps[column] = np.median(positive)
    return steps


def _find_competing_optima(
    problem: FitProblem, centers: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The fit and other local optima, and by how many standard errors each objective is higher."""
    rows, weights = problem.rows, problem.get_weights()
    search = Search(problem.penalty, len(centers), rng)
    merged = (rows, problem.weights)
    if len(rows) <= search.max_direct_rows:
        merged = merge_duplicate_rows(rows, weights)
    optima = search.find_candidates(WeightedRows(*merged, problem.compute_target_weight(weights)))
    own_costs, competitors, scores = problem.compute_costs(rows, weights, centers), [centers], [0.0]
    tolerance = 1e-4 * np.ptp(centers if len(centers) > 1 else rows, axis=0).max()
    squared_weights = weights**2 if problem.is_sampling else weights
    is_new = np.append(True, abs(np.diff(optima, axis=0)).max(axis=(1, 2)) > tolerance)
    for optimum in optima[is_new][:_MAX_COMPETITORS]:
        if abs((matched := match_centers(optimum, centers)) - centers).max() > tolerance:
            excess = problem.compute_costs(rows, weights, matched) - own_costs
            excess /= abs(excess).max() or 1
            variance = squared_weights @ (excess - np.average(excess, weights=weights)) ** 2
            competitors.append(matched)
            scores.append(weights @ excess / math.sqrt(variance) if variance else 0.0)
    return np.array(competitors), np.array(scores)


def _find_sandwich_violation(
    problem: FitProblem, sandwich: Uncertainty, steps: Array, competitors: tuple[Array, Array]
) -> str | None:
    """Why the data do not show the sandwich to be valid, or None if they do."""
    rows, centers, errors = problem.rows, sandwich.centers, sandwich.standard_errors
    if steps.any():
        sample = rows[:: len(rows) // 2000 + 1]
        spreads = (sample - centers[assign_clusters(sample, centers)]).std(axis=0)
        if (steps > (_COARSE_STEP * spreads if len(steps) > 1 else errors.min())).any():
            return "a column is coarsely rounded"
    # A quadratic objective rises by z standard errors at 2z standard errors from its minimum.
    optima, scores = competitors
    distances = (abs(optima - centers) / np.maximum(errors, 1e-300)).max(axis=(1, 2))
    if ((scores < _COMPETITOR_Z) & (distances > 2.5 + 2 * scores)).any():
        return "another optimum fits almost as well"
    if sandwich.counts.min() < _MIN_ROWS_PER_COLUMN * (rows.shape[1] + 1):
        # Means of separated clusters have no surface term, whose estimate needs many rows.
        is_plain = problem.penalty.degree == 2 and not problem.trim
        sample = rows[:: len(rows) // 5000 + 1]
        deviations = sandwich.sample_deviations(32)
        if sandwich.counts.min() >= 5 and (
            not is_plain or sandwich.compute_stability(sample, 1.5 * deviations).min() < 1
        ):
            return "a cluster has few rows for the number of columns"
    return None


def estimate_uncertainty(
    problem: FitProblem,
    fit: Fit,
    method: str = "auto",
    replicate_count: int | None = None,
    seed: int = 0,
) -> Uncertainty:
    """Raises ``NoCovarianceError`` if the data support neither method, or not the given one."""
    sandwich = Sandwich(problem.rows, problem.weights, problem.is_sampling, fit, problem.penalty)
    is_varying, counts, covariance, reason = sandwich.is_varying, sandwich.counts, None, None
    try:
        covariance = sandwich.compute_covariance()
    except FlatObjectiveError:
        if method == "sandwich":
            raise
        reason = "the objective is flat at the fit"
    del sandwich
    if covariance is not None and method == "sandwich":
        return Uncertainty(fit.centers, covariance, counts)

    problem, centers = problem.select_data(is_varying), fit.centers[:, is_varying]
    search_seed, bootstrap_seed = np.random.SeedSequence(seed).spawn(2)
    competitors = _find_competing_optima(problem, centers, np.random.default_rng(search_seed))
    steps, floors = find_rounding_steps(problem), np.zeros(fit.centers.shape)
    if problem.penalty.orders[0] < 2:
        # A median of rounded values can be the same in every resample, but is not exact.
        floors[:, is_varying] = steps / math.sqrt(12)
    if covariance is not None:
        result = Uncertainty(fit.centers, covariance, counts)
        floors, selection = (
            np.minimum(floors, result.standard_errors),
            np.tile(is_varying, len(centers)),
        )
        reduced = Uncertainty(centers, covariance[np.ix_(selection, selection)], counts)
        reason = _find_sandwich_violation(problem, reduced, steps, competitors)
        if reason is None and method == "auto":
            return result

    affordable = DEFAULT_REPLICATES * _FULL_BOOTSTRAP_WORK // (len(problem.rows) * centers.size)
    count = replicate_count or min(max(affordable, MIN_REPLICATES), DEFAULT_REPLICATES)
    replicates = np.tile(fit.centers, (count, 1, 1))
    optima = competitors[0][competitors[1] < 2 * _COMPETITOR_Z]
    replicates[..., is_varying] = run_bootstrap(problem, optima, count, bootstrap_seed)
    bounded = _winsorize_replicates(replicates, fit.centers) if problem.trim else replicates
    covariance = _compute_bootstrap_covariance(bounded, fit.centers, counts, floors)
    return Uncertainty(fit.centers, covariance, counts, replicates, reason)


def _winsorize_replicates(replicates: Array, centers: Array) -> Array:
    """Bound the rare refits whose resample repeats an outlier more often than trimming removes."""
    limits = _MAX_DEVIATION * np.quantile(abs(replicates - centers), 0.95, axis=0, method="higher")
    limits[limits == 0] = np.inf
    return np.asarray(replicates.clip(centers - limits, centers + limits))


def _compute_inflation(replicates: Array, centers: Array) -> Array:
    """A factor for each centre, above 1 if the axis to its neighbour is barely determined.

    A resample inherits the noise that chose the fit's axis, so it turns less than a new sample.
    """
    gaps = compute_center_distances(centers, centers)
    np.fill_diagonal(gaps, np.inf)
    neighbours = gaps.argmin(axis=1)
    axis, axes = centers[neighbours] - centers, replicates[:, neighbours] - replicates
    with np.errstate(invalid="ignore"):
        axis, axes = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (axis, axes))
    squared_sines = np.nan_to_num(1 - (axes * axis).sum(axis=-1) ** 2).mean(axis=0)
    return np.asarray(1 + _INFLATION_SLOPE * (squared_sines - _INFLATION_ONSET).clip(0))


def _compute_bootstrap_covariance(
    replicates: Array, centers: Array, counts: Array, floors: Array
) -> Array:
    """Second moments about the fit, scaled so that ±1.96 standard errors hold 95% of replicates."""
    deviations = replicates - centers
    factors = np.sqrt(counts / (counts - 1)) * _compute_inflation(replicates, centers)
    errors = _compute_scales(deviations, 0.95) * factors[:, None]
    flat = deviations.reshape(len(deviations), -1)
    norms = np.linalg.norm(flat, axis=0)
    flat = flat * (errors.ravel() / np.where(norms > 0, norms, 1))
    return np.asarray(flat.T @ flat + np.diag((floors**2 - errors**2).clip(0).ravel()))
