"""The choice of the number of clusters and of the trimming level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from statistics import NormalDist

import numpy as np
from scipy.special import gammaln, logsumexp

from twomeans_numeric.core.tasks import run_tasks
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import (
    assign_clusters,
    compute_center_distances,
    compute_distances,
)
from twomeans_numeric.fitting.fit import find_distinct_rows
from twomeans_numeric.fitting.matching import match_centers
from twomeans_numeric.fitting.problem import FitProblem
from twomeans_numeric.fitting.separation import measure_separation
from twomeans_numeric.fitting.uncertainty import find_rounding_steps

MIN_STABILITY = 0.6
# A half of a split has at most this many rows, or this many for each cluster.
_MAX_HALF_ROWS, _MAX_HALF_CLUSTER_ROWS = 1000, 100
_HALF_START_COUNT = 12
# Outliers lie this many robust standard deviations beyond the Bonferroni limit for a normal law.
_OUTLIER_MARGIN = 1.0
_EM_STEP_COUNT = 10
# The scale of the noise in robust standard deviations, wide enough not to explain ordinary rows.
_NOISE_SCALE = 5.0


@dataclass(frozen=True)
class Candidate:
    cluster_count: int
    trim: Fraction
    # The mean of Ω over the kept rows.
    objective: float
    # The mean adjusted Rand index of the rules that two halves of the rows give.
    stability: float
    # Of the least separated pair of adjacent clusters; infinite for one cluster.
    separation: float
    outlier_fraction: float

    @property
    def is_supported(self) -> bool:
        return self.separation >= 1 and self.stability >= MIN_STABILITY


def compute_rand_index(first: Array, second: Array, cluster_count: int) -> float:
    """Hubert and Arabie's adjusted Rand index of two labellings."""
    counts = np.bincount(first * cluster_count + second, minlength=cluster_count**2)
    table = counts.reshape(cluster_count, -1).astype(float)
    both, in_first, in_second = ((x * (x - 1)).sum() for x in (table, table.sum(0), table.sum(1)))
    expected = in_first * in_second / (len(first) * (len(first) - 1))
    span = (in_first + in_second) / 2 - expected
    return float((both - expected) / span) if span else 0.0


def _find_adjacent_pairs(centers: Array) -> list[tuple[int, int]]:
    """The pairs whose midpoint is nearer to them than to any other centre."""
    first, second = np.triu_indices(len(centers), 1)
    squares = compute_distances((centers[first] + centers[second]) / 2, centers).nearest
    is_adjacent = 4.001 * squares >= ((centers[first] - centers[second]) ** 2).sum(axis=1)
    return list(zip(first[is_adjacent].tolist(), second[is_adjacent].tolist(), strict=True))


def _project_pair(rows: Array, labels: Array, centers: Array, pair: tuple[int, int]) -> Array:
    first, second = centers[list(pair)]
    members, step = rows[(labels == pair[0]) | (labels == pair[1])], second - first
    return np.asarray((members - (first + second) / 2) @ step * (2 / (step @ step)))


def _estimate_outlier_fraction(rows: Array, centers: Array) -> float:
    """The cube root of a squared distance is nearly normal within a cluster (Wilson, Hilferty)."""
    nearest, _, labels = compute_distances(rows, centers, with_labels=True)
    limit, count = _OUTLIER_MARGIN - NormalDist().inv_cdf(0.05 / len(rows)), 0
    for cluster in np.unique(labels):
        roots = np.cbrt(nearest[labels == cluster])
        median, quartile = np.quantile(roots, [0.5, 0.75])
        if len(roots) < 5:
            count += len(roots)
        elif spread := max((quartile - median) / 0.6745, 1.4826 * np.median(abs(roots - median))):
            count += int(np.count_nonzero(roots > median + limit * spread))
    return count / len(rows)


def _evaluate_candidate(problem: FitProblem, k: int, split_count: int, seed: int) -> Candidate:
    """The halves are the same for all candidates. Each is assessed on the rows of the other."""
    rows, fit = problem.rows, problem.fit_centers(k, seed)
    objective = fit.objective / np.count_nonzero(fit.labels >= 0)
    outlier_fraction = _estimate_outlier_fraction(rows, fit.centers)
    if k == 1:
        return Candidate(k, problem.trim, objective, 1.0, math.inf, outlier_fraction)
    size = min(len(rows) // 2, max(_MAX_HALF_ROWS, _MAX_HALF_CLUSTER_ROWS * k))
    rng, pairs = np.random.default_rng(seed), _find_adjacent_pairs(fit.centers)
    half_gaps = (
        np.sqrt(compute_distances(fit.centers, fit.centers, with_runner_up=True).runner_up) / 2
    )
    # Rounding leaves gaps between the values of a column, which are no gaps between clusters.
    steps = find_rounding_steps(problem, min_value_count=3)
    agreements, separations = np.zeros(split_count), np.zeros((split_count, len(pairs)))
    for split in range(split_count):
        halves = rows[rng.choice(len(rows), (2, size), replace=False)]
        smoothed = halves + steps * rng.uniform(-0.5, 0.5, halves.shape)
        if any(len(find_distinct_rows(half, k)) < k for half in halves):
            continue
        fits = [replace(problem, rows=x).fit_centers(k, seed, _HALF_START_COUNT) for x in halves]
        rules = [match_centers(half_fit.centers, fit.centers) for half_fit in fits]
        first, second = (assign_clusters(np.concatenate(halves), centers) for centers in rules)
        agreements[split] = compute_rand_index(first, second, k)
        if (np.linalg.norm(np.array(rules) - fit.centers, axis=2) > half_gaps).any():
            continue  # A half has found other clusters, so it is no evidence for these.
        held_out = [
            (x, assign_clusters(x, c), c) for x, c in zip(smoothed[::-1], rules, strict=True)
        ]
        for index, pair in enumerate(pairs):
            positions = np.concatenate([_project_pair(*half, pair) for half in held_out])
            separations[split, index] = measure_separation(positions)
    separation = float(np.median(separations, axis=0).min())
    return Candidate(
        k, problem.trim, objective, float(agreements.mean()), separation, outlier_fraction
    )


def evaluate_candidates(
    problem: FitProblem,
    cluster_counts: Sequence[int],
    trims: Sequence[Fraction],
    split_count: int,
    seed: int,
) -> list[Candidate]:
    """Every combination, for unweighted rows."""
    k, trim, n = max(cluster_counts), max(trims), len(problem.rows)
    if math.floor(n // 2 * (1 - trim)) < max(k, 2):
        raise ValueError(
            f"X has {n} rows, too few to fit n_clusters={k} with trim={float(trim):g} to each half"
        )
    tasks = (
        partial(_evaluate_candidate, replace(problem, trim=trim), k, split_count, seed)
        for k in cluster_counts
        for trim in trims
    )
    return list(run_tasks(tasks, prefer="threads"))


def choose_candidate(candidates: Sequence[Candidate]) -> Candidate:
    """The largest supported k, with the least trimming that covers its outliers."""
    k = max(candidate.cluster_count for candidate in candidates if candidate.is_supported)
    supported = [x for x in candidates if x.cluster_count == k and x.is_supported]
    supported.sort(key=lambda candidate: candidate.trim)
    needed = supported[-1].outlier_fraction
    return next((x for x in supported if float(x.trim) >= needed), supported[-1])


def compute_mixture_score(rows: Array, centers: Array, trim: float) -> float:
    """The mean log density of ``rows`` in a mixture that the centres and the trimming imply.

    Normal groups lie at the centres, and a fraction ``trim`` is Cauchy noise. Only the groups'
    weights and common covariance are estimated from the rows, by EM, with Akaike's correction.
    """
    if not (is_varying := np.ptp(rows, axis=0) > 0).any():
        raise ValueError("X has fewer than two distinct points")
    median = np.median(rows[:, is_varying], axis=0)
    rows, centers = rows[:, is_varying] - median, centers[:, is_varying] - median
    (n, p), k = rows.shape, len(centers)
    scales = np.median(abs(rows), axis=0)
    scales = 1.4826 * np.where(scales > 0, scales, abs(rows).mean(axis=0))
    nearest, _, labels = compute_distances(rows, centers, with_labels=True)
    shares = np.eye(k)[labels] * (nearest <= np.quantile(nearest, 1 - trim))[:, None]
    rows, centers = rows / scales, centers / scales
    noise = gammaln((p + 1) / 2) - p * math.log(_NOISE_SCALE)
    noise -= (p + 1) / 2 * np.log(np.pi * (1 + ((rows / _NOISE_SCALE) ** 2).sum(axis=1)))
    log_noise, log_densities = noise + (math.log(trim) if trim else -math.inf), noise
    for _ in range(_EM_STEP_COUNT):
        sizes, scatter = shares.sum(axis=0), np.zeros((p, p))
        for center, weights in zip(centers, shares.T, strict=True):
            scatter += (rows - center).T * weights @ (rows - center)
        # One more row of unit variance keeps the covariance regular in a small fold.
        values, vectors = np.linalg.eigh((scatter + np.eye(p)) / (sizes.sum() + 1))
        values = values.clip(1 / (n + 1))
        whitening = vectors / np.sqrt(values)
        squares = compute_center_distances(rows @ whitening, centers @ whitening) ** 2
        terms = np.log((1 - trim) * (sizes + 0.5) / (sizes.sum() + k / 2))
        terms = terms - (squares + np.log(2 * np.pi * values).sum()) / 2
        log_densities = np.logaddexp(logsumexp(terms, axis=1), log_noise)
        shares = np.exp(terms - log_densities[:, None])
    return float(log_densities.mean() - np.log(scales).sum() - (k - 1) / n)
