"""The search for the global optimum on rows that are few enough for every start to use them all.

Many starts descend, and basin hopping runs from the best until no nearby optimum improves on it.
"""

import math

import numpy as np

from twomeans_numeric.core.compilation import compile_kernel
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import compute_distances
from twomeans_numeric.fitting.criterion import FINAL_RTOL, Criterion
from twomeans_numeric.fitting.starts import CostSampler, draw_indices

# Numbers of starts fall from their upper limit once each start passes over this many values.
_FULL_SEARCH_SIZE = 5000
# Up to this many rows, a trimmed search on discrete data also starts from every pair of rows.
MAX_ALL_PAIRS_ROWS = 16
REPLACEMENT_ROUNDS = 2
# Objectives that agree to this relative tolerance are tied.
TIE_OBJECTIVE_RTOL = 1e-11


def merge_duplicate_rows(rows: Array, weights: Array | None) -> tuple[Array, Array]:
    """Distinct rows in order, so that neither row order nor weights for repeats matter."""
    order = np.lexsort(rows.T[::-1])
    rows = rows[order]
    weights = np.ones(len(rows)) if weights is None else weights[order]
    if (is_distinct := (rows[1:] != rows[:-1]).any(axis=1)).all():
        return rows, weights
    first_indices = np.flatnonzero(np.append(True, is_distinct))
    return rows[first_indices], np.add.reduceat(weights, first_indices)


def _choose_start_count(criterion: Criterion, minimum: int, maximum: int) -> int:
    """How many starts to try. Trimming multiplies the optima, so it doubles the number."""
    count = min(max(maximum * _FULL_SEARCH_SIZE // criterion.columns.size, minimum), maximum)
    return count if criterion.target_weight == np.inf else 2 * count


def sample_starts(columns: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Pairs of rows, for small clusters, and hyperplanes through the mean, for large ones."""
    starts = columns.T[draw_indices(weights, rng.random((count, 2)))]
    central_starts = starts[::2]
    offset = (central_starts[:, 1] - central_starts[:, 0]) / 4
    mean = columns @ weights / weights.sum()
    central_starts[:, 0], central_starts[:, 1] = mean - offset, mean + offset
    return np.asarray(starts)


def needs_pair_search(criterion: Criterion) -> bool:
    """Whether the sample is small, trimmed and discrete, so that many optima can tie.

    The rule for ties gives one answer only if the search finds all of them.
    """
    if criterion.target_weight == np.inf or len(criterion.weights) > MAX_ALL_PAIRS_ROWS:
        return False
    return bool((np.diff(np.sort(criterion.columns)) == 0).any() or (criterion.weights > 1).any())


def is_redescending(criterion: Criterion) -> bool:
    """Whether the slope of Ω falls to 0, so that a centre is not attracted by distant rows."""
    return not criterion.penalty.orders[1] >= 1


def _build_two_cluster_starts(criterion: Criterion, count: int, rng: np.random.Generator) -> Array:
    columns = criterion.columns
    # An outlying row may be optimal as a singleton cluster, which random starts seldom reach.
    median = np.sort(columns, axis=1)[:, columns.shape[1] // 2]
    outlying = ((columns.T - median) ** 2).sum(axis=1).argsort()[-4:]
    singleton_starts = np.empty((len(outlying), 2, len(columns)))
    singleton_starts[:, 0], singleton_starts[:, 1] = median, columns.T[outlying]
    return np.concatenate([singleton_starts, sample_starts(columns, criterion.weights, count, rng)])


def build_starts(
    criterion: Criterion, count: int, cluster_count: int, rng: np.random.Generator
) -> Array:
    """At least ``count`` random starts (m, k, p)."""
    parts = [_build_two_cluster_starts(criterion, count, rng)] if cluster_count == 2 else []
    if cluster_count != 2 or is_redescending(criterion):
        parts.append(CostSampler(criterion, rng).sample_seeded_starts(count, cluster_count))
    return np.concatenate(parts)


def find_local_optima(
    criterion: Criterion,
    rng: np.random.Generator,
    start_count: int | None = None,
    cluster_count: int = 2,
) -> tuple[Array, Array]:
    """The optima (m, k, p) reached from many starts, best first, and their objectives."""
    columns, count = criterion.columns, start_count or _choose_start_count(criterion, 16, 48)
    starts = build_starts(criterion, count, cluster_count, rng)
    centers, objectives = _sort_optima(*criterion.run_descents(starts))
    if cluster_count == 2 and needs_pair_search(criterion):
        rows = columns.T[None]
        starts = np.concatenate([centers, build_pair_starts(rows)[:, 0]])
        centers, objectives = _sort_optima(*criterion.run_descents(starts))
        for _ in range(REPLACEMENT_ROUNDS):
            starts = build_replacement_starts(rows, centers[:1])[:, 0]
            more_centers, more_objectives = criterion.run_descents(starts)
            centers, objectives = _sort_optima(
                np.concatenate([centers, more_centers]), np.append(objectives, more_objectives)
            )
    return centers, objectives


def build_pair_starts(samples: Array) -> Array:
    """For ``samples`` (k, n, p), the starts (m, k, 2, p) on each pair of rows."""
    pairs = np.column_stack(np.triu_indices(samples.shape[1], 1))
    return samples[:, pairs].swapaxes(0, 1)


def build_replacement_starts(samples: Array, centers: Array) -> Array:
    """Starts (m, k, 2, p) that move one of ``centers`` to a row or the midpoint of two rows."""
    first, second = np.triu_indices(samples.shape[1])
    midpoints = (samples[:, first] + samples[:, second]).swapaxes(0, 1) / 2
    starts = np.tile(centers, (2, len(midpoints), 1, 1, 1))
    starts[0, :, :, 0] = starts[1, :, :, 1] = midpoints
    return np.concatenate(starts)


def _sort_optima(centers: Array, objectives: Array) -> tuple[Array, Array]:
    """By objective, with those tied for the minimum in lexicographic order."""
    order = np.argsort(objectives)
    centers, objectives = sort_centers(centers[order]), objectives[order]
    tied = np.flatnonzero(objectives <= objectives[0] + TIE_OBJECTIVE_RTOL * abs(objectives[0]))
    if abs(centers[tied] - centers[0]).max() > 1e-9 * abs(centers[0, -1] - centers[0, 0]).max():
        keys = _compute_tie_keys(centers[tied], centers[0])
        centers[tied] = centers[tied[np.lexsort(keys.T[::-1])]]
    return centers, objectives


def _compute_tie_keys(centers: Array, reference: Array) -> Array:
    """Sorted centres (m, k, p) as rows whose lexicographic order ignores convergence error."""
    scale = np.abs(reference[..., -1, :] - reference[..., 0, :]).max(axis=-1)[..., None, None]
    keys = np.round((centers - reference) / np.where(scale > 0, scale, 1), 4)
    return np.reshape(keys, (len(centers), math.prod(centers.shape[1:])))


@compile_kernel
def _find_distinct_pairs(centers: Array, others: Array, is_distinct: Array) -> None:
    """Mark the pairs that differ from their counterparts, in either order, beyond convergence."""
    for k in range(len(centers)):
        direct = swapped = separation = 0.0
        for j in range(centers.shape[2]):
            first, second = centers[k, 0, j], centers[k, 1, j]
            direct += abs(first - others[k, 0, j]) + abs(second - others[k, 1, j])
            swapped += abs(first - others[k, 1, j]) + abs(second - others[k, 0, j])
            separation = max(separation, abs(second - first))
        is_distinct[k] = min(direct, swapped) > 2e-5 * separation


def is_preferred_in_tie(centers: Array, incumbents: Array) -> Array:
    """Whether each pair of ``centers`` (k, 2, p) is lexicographically before its incumbent."""
    is_preferred = np.empty(len(centers), bool)
    # Nearly all ties are one optimum that was reached twice.
    _find_distinct_pairs(centers, incumbents, is_preferred)
    if len(distinct := np.flatnonzero(is_preferred)):
        keys = _compute_tie_keys(
            sort_centers(centers[distinct]), sort_centers(incumbents[distinct])
        )
        is_preferred[distinct] = keys[np.arange(len(keys)), (keys != 0).argmax(axis=1)] < 0
    return is_preferred


def sort_centers(centers: Array) -> Array:
    """Each set of ``centers`` (m, k, p) in order, by the first coordinate that differs."""
    ordered = centers[np.arange(len(centers))[:, None], centers[..., 0].argsort(axis=1)]
    gaps = ordered[:, 1:, 0] - ordered[:, :-1, 0]
    if gaps.min(initial=np.inf) > 2e-12 * np.abs(centers).max(initial=0):
        return ordered
    ranks = np.zeros(centers.shape[:2], np.intp)
    for cluster in range(centers.shape[1] - 1):
        steps = centers[:, cluster + 1 :] - centers[:, cluster, None]
        differs = np.abs(steps) > 1e-12 * np.abs(steps).max(axis=2, keepdims=True)
        is_descending = (differs & (steps < 0) & (differs.cumsum(axis=2) == 1)).any(axis=2)
        ranks[:, cluster] += is_descending.sum(axis=1)
        ranks[:, cluster + 1 :] += ~is_descending
    return centers[np.arange(len(centers))[:, None], ranks.argsort(axis=1)]


def sample_perturbations(
    shape: tuple[int, ...], distance_scale: float, total: float, rng: np.random.Generator
) -> Array:
    """Random displacements (..., k, p) of centres, sized to reassign a few rows."""
    sizes = distance_scale / math.sqrt(total * shape[-1]) * 12 ** rng.random(shape[:-2])
    return np.asarray(rng.standard_normal(shape) * sizes[..., None, None])


def compute_distance_scale(columns: Array, centers: Array) -> float:
    """The upper quartile of the distances to the nearest centre."""
    nearest = compute_distances(columns.T, centers).nearest
    return math.sqrt(np.sort(nearest)[3 * len(nearest) // 4])


def _build_swap_starts(columns: Array, centers: Array, count: int) -> Array:
    """One centre moved onto each of its nearest rows: under a sharp cusp any row is an optimum."""
    parts = []
    for cluster, center in enumerate(centers):
        neighbours = np.argsort(compute_distances(columns.T, center[None]).nearest)[:count]
        parts.append(np.tile(centers, (len(neighbours), 1, 1)))
        parts[-1][:, cluster] = columns.T[neighbours]
    return np.concatenate(parts)


def run_basin_hopping(
    criterion: Criterion,
    centers: Array,
    rng: np.random.Generator,
    row_count: float | None = None,
    relocation_rounds: int = 0,
) -> Array:
    """Overlapping groups have many optima a few rows apart; perturb until none is better.

    With ``relocation_rounds``, single centres also move to distant rows, until that many rounds
    in succession gain nothing.
    """
    k, hop_count = len(centers), _choose_start_count(criterion, 4, 16)
    distance_scale = compute_distance_scale(criterion.columns, centers)
    sampler = CostSampler(criterion, rng) if relocation_rounds else None
    total, failure_count = (row_count or len(criterion.weights)) * 2 / k, 0
    for _ in range(max(20, 10 * relocation_rounds)):
        displacements = sample_perturbations(
            (hop_count, *centers.shape), distance_scale, total, rng
        )
        displacements[0] = 0
        parts = [centers + displacements]
        if criterion.penalty.orders[0] <= 1 and criterion.penalty.degree != 1:
            parts.append(_build_swap_starts(criterion.columns, centers, max(4 * hop_count // k, 2)))
        if sampler is not None:
            parts.append(sampler.sample_relocations(centers, hop_count))
        optima, objectives = criterion.run_descents(np.concatenate(parts))
        if objectives.min() < objectives[0] - TIE_OBJECTIVE_RTOL * abs(objectives[0]):
            centers, failure_count = optima[objectives.argmin()], 0
        elif (failure_count := failure_count + 1) >= relocation_rounds:
            if criterion.penalty.degree == 2 and criterion.monitor.has_converged:
                return np.asarray(optima[0])  # A fixed point needs no polishing.
            break
    return np.asarray(criterion.run_descents(centers[None], FINAL_RTOL)[0][0])
