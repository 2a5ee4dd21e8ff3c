"""The search for the global optimum at any number of rows, where no exact method exists.

Many starts descend on a sample. Their distinct optima move up through larger samples to the
whole data, where only the rows near a boundary take part in most steps.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twomeans_numeric.core.compilation import compile_inplace_kernel
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import (
    as_readonly,
    assign_clusters,
    compute_distances,
    compute_trimming_radius,
    map_row_ranges,
)
from twomeans_numeric.fitting.coordinates import find_principal_subspace
from twomeans_numeric.fitting.criterion import FINAL_RTOL, Criterion, DescentMonitor
from twomeans_numeric.fitting.search import (
    find_local_optima,
    is_redescending,
    merge_duplicate_rows,
    run_basin_hopping,
)

# Up to this many rows, or this many for each cluster, every start descends on the whole data.
_MAX_DIRECT_ROWS, _MAX_DIRECT_CLUSTER_ROWS = 2000, 100
_SAMPLE_GROWTH = 8
# A reduced problem gets at most this many rounds before the larger one is reduced again.
_NESTED_ROUNDS = 4
# The dimensions beyond k of the subspace in which a sample of long rows is searched.
_EXTRA_DIMENSIONS = 2
# Up to this many rows, basin hopping follows every search. Beyond, its gain is below 1e-7.
_MAX_HOPPING_ROWS = 20_000
# Nor does it run on a reduced problem of more values than this.
_MAX_HOPPING_SIZE = 64_000
# Where the data hold fewer than k groups, the objective is nearly flat and the centres drift for
# thousands of steps. From this many rows, for k > 2, this is the default tolerance of the drift.
_MIN_DRIFT_ROWS, _DRIFT_TOLERANCE = 50_000, 1e-5


def get_max_direct_rows(cluster_count: int) -> int:
    return max(_MAX_DIRECT_ROWS, _MAX_DIRECT_CLUSTER_ROWS * cluster_count)


class WeightedRows(NamedTuple):
    rows: Array
    weights: Array | None
    target_weight: float


class _Reduction(NamedTuple):
    data: WeightedRows
    # Every row that entered through a mean is at least this far from a change of cluster.
    slack: float
    objective: float


@dataclass(frozen=True)
class Search:
    penalty: Penalty
    cluster_count: int
    rng: np.random.Generator
    start_count: int | None = None
    monitor: DescentMonitor = field(default_factory=DescentMonitor)

    @property
    def max_direct_rows(self) -> int:
        return get_max_direct_rows(self.cluster_count)

    def _build_criterion(self, data: WeightedRows) -> Criterion:
        return Criterion.from_rows(*data, self.penalty, self.monitor)

    def _needs_relocations(self, criterion: Criterion) -> bool:
        return self.cluster_count > 2 or is_redescending(criterion)

    def find_centers(self, data: WeightedRows) -> Array:
        """The best centres (k, p) that were found."""
        if len(data.rows) <= self.max_direct_rows or data.rows.shape[1] == 1:
            data = WeightedRows(*merge_duplicate_rows(data.rows, data.weights), data.target_weight)
        if len(data.rows) <= self.max_direct_rows:
            criterion = self._build_criterion(data)
            optima, _ = find_local_optima(criterion, self.rng, self.start_count, self.cluster_count)
            if not self._needs_relocations(criterion):
                return run_basin_hopping(criterion, optima[0], self.rng)
            rounds = 4 + self.cluster_count // 2
            return run_basin_hopping(criterion, optima[0], self.rng, None, min(rounds, 12))
        candidates = self._find_sample_candidates(data)
        if len(candidates) > 1 or self.penalty.degree != 2:
            candidates, objectives = self.run_descents(data, candidates)
            candidates = candidates[[objectives.argmin()]]
        has_few_rows = len(data.rows) <= _MAX_HOPPING_ROWS
        if self.penalty.degree == 2:
            hop_row_count = len(data.rows) * (has_few_rows or self.cluster_count == 2)
            centers, has_converged = self._refine_means(data, candidates[0], hop_row_count)
            self.monitor.has_converged = has_converged
            return centers
        criterion = self._build_criterion(data)
        if has_few_rows:
            return run_basin_hopping(criterion, candidates[0], self.rng)
        return np.asarray(criterion.run_descents(candidates, FINAL_RTOL)[0][0])

    def find_candidates(self, data: WeightedRows) -> Array:
        """Local optima (m, k, p) from many starts. On many rows, only those that may be best."""
        if len(data.rows) > self.max_direct_rows:
            return self.run_descents(data, self._find_sample_candidates(data))[0]
        criterion = self._build_criterion(data)
        return find_local_optima(criterion, self.rng, self.start_count, self.cluster_count)[0]

    def run_descents(self, data: WeightedRows, starts: Array) -> tuple[Array, Array]:
        """The optima reached from ``starts``, and numbers that rank them as their objectives do."""
        if self.penalty.degree != 2 or len(data.rows) <= self.max_direct_rows:
            return self._build_criterion(data).run_descents(starts)
        optima = np.stack([self._refine_means(data, centers)[0] for centers in starts])
        if len(optima) == 1:
            return optima, np.zeros(1)
        distances = (compute_distances(data.rows, centers).nearest for centers in optima)
        return optima, np.array([_sum_squares(data, nearest)[0] for nearest in distances])

    def _find_sample_candidates(self, data: WeightedRows) -> Array:
        """The few optima (m, k, p) that samples of growing size cannot rank."""
        rows, weights, target_weight = data
        total = len(rows) if weights is None else float(weights.sum())
        sizes = [self.max_direct_rows // 2]
        while sizes[-1] * _SAMPLE_GROWTH * 4 <= len(rows):
            sizes.append(sizes[-1] * _SAMPLE_GROWTH)
        samples = _draw_samples(rows, weights, total, sizes, self.rng)
        # A sample may hold more outliers than trimming removes where the data do not, or fewer:
        # so it is searched with both more and less trimming than asked for.
        candidate_sets = []
        for side in (0,) if target_weight == np.inf else (-1, 1):
            candidates = np.empty(0)
            for size, (sample_rows, sample_weights) in zip(sizes, samples, strict=True):
                sample_target = target_weight
                if side:
                    error = 4 * math.sqrt(2 * target_weight * (total - target_weight) / size)
                    sample_target = min(
                        max(target_weight + side * (error + 2 * total / size), target_weight / 2),
                        (target_weight + 9 * total) / 10,
                    )
                sample = WeightedRows(sample_rows, sample_weights, sample_target)
                optima = (
                    self.run_descents(sample, candidates)
                    if len(candidates)
                    else self._search_sample(sample)
                )
                # With k > 2, optima are many and alike, and each costs more to follow.
                limit = 4 if side else 6
                if self.cluster_count > 2:
                    next_size = len(rows) if size == sizes[-1] else size * _SAMPLE_GROWTH
                    limit = min(limit, 1 + 12 * _MAX_HOPPING_ROWS // next_size)
                candidates = _select_candidates(*optima, 3 / math.sqrt(size), limit)
            candidate_sets.append(candidates)
        if len(candidate_sets) == 1:
            return candidate_sets[0]
        joined = np.concatenate(candidate_sets)
        return _select_candidates(joined, np.zeros(len(joined)), 0.0, len(joined))

    def _search_sample(self, sample: WeightedRows) -> tuple[Array, Array]:
        rank, weights = self.cluster_count + _EXTRA_DIMENSIONS, sample.weights
        if (
            self.penalty.degree == 2
            and sample.target_weight == np.inf
            and sample.rows.shape[1] > 4 * rank
        ):
            # The optimal means lie near the leading principal subspace, where a step is cheap.
            origin, basis = find_principal_subspace(sample.rows, weights, rank, self.rng)
            optima, objectives = self._search_sample(
                sample._replace(rows=(sample.rows - origin) @ basis)
            )
            return origin + optima @ basis.T, objectives
        criterion = self._build_criterion(sample)
        start_count = self.start_count or 16
        optima, objectives = find_local_optima(criterion, self.rng, start_count, self.cluster_count)
        if not self._needs_relocations(criterion):
            return optima, objectives
        rounds = 8 if is_redescending(criterion) else 2
        optima[-1] = run_basin_hopping(criterion, optima[0], self.rng, None, rounds)
        return criterion.run_descents(optima)

    def _refine_means(
        self, data: WeightedRows, centers: Array, hop_row_count: int = 0, is_nested: bool = False
    ) -> tuple[Array, bool]:
        """Run k-means on many rows with few passes over them. Also returns whether it converged.

        Only rows near a boundary change cluster. All others enter through their k means, as k
        weighted rows, and the smaller problem is solved in the same way. Its objective bounds the
        true one from above and touches it at the start, so each round descends. If no centre moves
        by half the slack, no other row has changed, and the whole data have converged. With
        ``hop_row_count``, the size of the whole data, basin hopping runs on the smallest problem.
        """
        tolerance, previous_objective = self.monitor.tolerance, np.inf
        if tolerance is None and self.cluster_count > 2 and len(data.rows) >= _MIN_DRIFT_ROWS:
            tolerance = _DRIFT_TOLERANCE
        for round_index in range(_NESTED_ROUNDS if is_nested else self.monitor.max_iterations):
            reduction = (
                _reduce_rows(data, centers) if len(data.rows) > self.max_direct_rows else None
            )
            if reduction is None:
                criterion = self._build_criterion(data)
                if hop_row_count and data.rows.size <= _MAX_HOPPING_SIZE:
                    centers = run_basin_hopping(criterion, centers, self.rng, hop_row_count)
                else:
                    centers = criterion.run_descents(centers[None])[0][0]
                return centers, self.monitor.has_converged
            previous = centers
            centers, is_solved = self._refine_means(reduction.data, centers, hop_row_count, True)
            steps = np.abs(centers - previous)
            if is_solved and (
                2 * np.linalg.norm(steps, axis=1).max() < reduction.slack
                or (steps <= 1e-12 * np.ptp(centers, axis=0).max() + 1e-15 * abs(centers)).all()
            ):
                return centers, True
            decrease = previous_objective - reduction.objective
            if tolerance and round_index > 2 and decrease < tolerance * reduction.objective:
                return centers, True
            previous_objective = reduction.objective
        return centers, False


def _draw_samples(
    rows: Array, weights: Array | None, total: float, sizes: list[int], rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Importance samples by squared distance, so that a small, distant cluster is not missed."""
    median = np.sort(rows[:: len(rows) // 255], axis=0)[128]
    importance = compute_distances(rows, median[None]).nearest
    importance += np.average(importance, weights=weights)
    cumulative_weights = np.cumsum(importance if weights is None else importance * weights)
    samples = []
    for size in sizes:
        positions = (np.arange(size) + rng.random(size)) * (cumulative_weights[-1] / size)
        drawn = np.minimum(np.searchsorted(cumulative_weights, positions), len(rows) - 1)
        first_indices = np.flatnonzero(np.append(True, drawn[1:] != drawn[:-1]))
        drawn = drawn[first_indices]
        sample_weights = np.diff(first_indices, append=size) / importance[drawn]
        samples.append((rows.take(drawn, axis=0), sample_weights * (total / sample_weights.sum())))
    return samples


def _select_candidates(centers: Array, objectives: Array, rtol: float, limit: int) -> Array:
    """The best optima that are well apart, and within sampling error of the minimum."""
    order = np.argsort(objectives, kind="stable")
    remaining = centers[order[objectives[order] - objectives.min() <= rtol * abs(objectives.min())]]
    selected: list[Array] = []
    while len(remaining) and len(selected) < limit:
        selected.append(best := remaining[0])
        # Each centre's squared distance to its nearest neighbour, and to the other optima.
        separations = compute_distances(best, best, with_runner_up=True).runner_up
        squares = compute_distances(np.concatenate(remaining), best).nearest
        remaining = remaining[
            squares.reshape(len(remaining), -1).sum(axis=1) > 0.02 * separations.mean()
        ]
    return np.stack(selected)


def _sum_squares(data: WeightedRows, nearest: Array) -> tuple[float, float]:
    """The objective of means, and the squared trimming radius."""
    _, weights, target_weight = data
    if target_weight == np.inf:
        return float(nearest.sum() if weights is None else nearest @ weights), np.inf
    radius = compute_trimming_radius(nearest, weights, target_weight)
    inside = nearest < radius
    kept = inside if weights is None else inside * weights
    return float(nearest @ kept + (target_weight - kept.sum()) * radius), radius


@compile_inplace_kernel
def _aggregate_interior_rows(
    rows: Array,
    weights: Array,
    centers: Array,
    nearest: Array,
    runner_up: Array,
    labels: Array,
    radius: float,
    slack: float,
    sums: Array,
) -> int:
    """Sum the rows that are further than ``slack`` inside a cluster, and list those within it.

    A row of ``sums`` gets a cluster's offsets from its centre, and then their weight. The indices
    of the rows near a boundary overwrite ``labels``; returns their number.
    """
    count, p = 0, rows.shape[1]
    for i in range(len(rows)):
        distance, cluster = np.sqrt(nearest[i]), np.uint64(labels[i])
        if distance > radius + slack:
            continue
        if runner_up[i] <= (distance + slack) * (distance + slack) or distance >= radius - slack:
            labels[count], count = i, count + 1
            continue
        weight = weights[i] if len(weights) else 1.0
        sums[cluster, p] += weight
        for j in range(p):
            sums[cluster, j] += weight * (rows[i, j] - centers[cluster, j])
    return count


def _reduce_rows(data: WeightedRows, centers: Array) -> _Reduction | None:
    """The rows near a boundary and the means of the others; None if that saves little."""
    rows, weights, target_weight = data
    assignment = compute_distances(rows, centers, with_runner_up=True, with_labels=True)
    objective, squared_radius = _sum_squares(data, assignment.nearest)
    radius, step = math.sqrt(squared_radius), max(1, len(rows) // 1000) | 1
    distances = np.sqrt(assignment.nearest[::step])
    gaps = np.minimum(np.sqrt(assignment.runner_up[::step]) - distances, radius - distances)
    gaps = np.sort(np.where(distances > radius, distances - radius, gaps))
    slack = min(float(gaps[len(gaps) // (10 if radius == np.inf else 7)]), 1e150)
    row_weights, centers = np.empty(0) if weights is None else weights, np.array(centers, order="C")

    def aggregate_range(part: slice) -> tuple[Array, Array]:
        sums = np.zeros((len(centers), rows.shape[1] + 1))
        nearest, runner_up, indices = (values[part] for values in assignment)
        arrays = as_readonly(rows[part]), as_readonly(row_weights[part]), centers
        count = _aggregate_interior_rows(*arrays, nearest, runner_up, indices, radius, slack, sums)
        return sums, indices[:count] + (part.start or 0)

    part_sums, part_indices = zip(*map_row_ranges(aggregate_range, rows), strict=True)
    sums, boundary = np.sum(part_sums, axis=0), np.concatenate(part_indices)
    boundary_rows, is_used = rows.take(boundary, axis=0), sums[:, -1] > 0
    if len(boundary) > len(rows) // 2:
        return None
    if (
        not is_used.all()
        and not np.isin(np.flatnonzero(~is_used), assign_clusters(boundary_rows, centers)).all()
    ):
        return None  # An empty cluster needs all rows to choose its new centre from.
    means = centers[is_used] + sums[is_used, :-1] / sums[is_used, -1:]
    boundary_weights = np.ones(len(boundary)) if weights is None else weights[boundary]
    reduced = np.concatenate([boundary_rows, means]), np.append(boundary_weights, sums[is_used, -1])
    return _Reduction(WeightedRows(*reduced, target_weight), slack, objective)
