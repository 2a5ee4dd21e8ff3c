"""Compiled descents from starting centres to local optima, in any dimension.

Data are held column by column, shape (p, n), so that loops over rows vectorise for any p.
"""

import numpy as np

from twomeans_numeric.core.compilation import (
    compile_inline,
    compile_inplace_kernel,
    compile_subroutine,
)
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.assignment import LABEL, NEAREST, RUNNER_UP, find_nearest_centers
from twomeans_numeric.fitting.compiled_penalty import PenaltyCallback

# The work array's rows after those of `find_nearest_centers`, whose rows 0 and 1 are scratch: the
# kept weight, then for means the partition that the centres are the means of, or else the table
# of the penalty.
_MASS, _PREVIOUS_LABEL, _PREVIOUS_MASS, _TABLE = 5, 6, 7, 6
# From this many coordinates of centres, it pays to update the means from the rows that changed.
_MIN_TRACKED_SIZE = 24
_EPS = float(np.finfo(float).eps)


@compile_subroutine
def _select_radius(
    work: Array, weights: Array, target_weight: float, initial_pivot: float
) -> tuple[float, float]:
    """The squared radius that encloses ``target_weight``, and the weight kept of rows on it.

    A weighted quickselect, free of unpredictable branches, whose first pivot is ``initial_pivot``.
    """
    count = len(weights)
    for i in range(count):
        work[0, i], work[1, i] = work[NEAREST, i], weights[i]
    pivot = initial_pivot if initial_pivot > 0 else work[0, 0]
    while True:
        below = equal = 0.0
        for i in range(count):
            weight = work[1, i]
            below += weight if work[0, i] < pivot else 0.0
            equal += weight if work[0, i] == pivot else 0.0
        if below < target_weight <= below + equal:
            return pivot, target_weight - below
        sign = 1.0 if below < target_weight else -1.0
        if below < target_weight:
            target_weight -= below + equal
        remaining = np.uint64(0)
        for i in range(count):
            distance = work[0, i]
            work[0, remaining], work[1, remaining] = distance, work[1, i]
            remaining += np.uint64(sign * distance > sign * pivot)
        if remaining == 0:  # Only rounding in sums of fractional weights leads here.
            return pivot, equal if sign > 0 else 0.0
        count = int(remaining)
        pivot = work[0, count * 5 // 13]


@compile_subroutine
def _assign_rows(
    columns: Array, weights: Array, centers: Array, target_weight: float, radius: float, work: Array
) -> float:
    """Assign each row to its nearest centre, and trim. Returns the squared trimming radius."""
    n = columns.shape[1]
    find_nearest_centers(columns, centers, work)
    if target_weight == np.inf:  # The kept weights stay as `run_descents` has set them.
        return np.inf
    radius, boundary_weight = _select_radius(work, weights, target_weight, 0.9 * radius)
    for i in range(n):
        weight = weights[i]
        work[_MASS, i] = weight if work[NEAREST, i] < radius else 0.0
    if boundary_weight > 0:
        for i in range(n):
            if work[NEAREST, i] == radius:
                work[_MASS, i] = min(weights[i], boundary_weight)
                boundary_weight -= work[_MASS, i]
    return radius


@compile_inline
def _select_members(work: Array, first: int, sizes: Array) -> None:
    """Write into rows 0 and 1 the kept weights of cluster ``first`` and the next, and sum them."""
    first_size = second_size = 0.0
    for i in range(work.shape[1]):
        mass, label = work[_MASS, i], work[LABEL, i]
        first_mass, second_mass = (
            mass if label == first else 0.0,
            mass if label == first + 1 else 0.0,
        )
        work[0, i], work[1, i] = first_mass, second_mass
        first_size += first_mass
        second_size += second_mass
    sizes[min(first + 1, len(sizes) - 1)] = second_size
    sizes[first] = first_size


@compile_inline
def _find_smallest(sizes: Array) -> int:
    smallest = 0
    for cluster in range(1, len(sizes)):
        if sizes[cluster] < sizes[smallest]:
            smallest = cluster
    return smallest


@compile_subroutine
def _relocate_empty_cluster(
    columns: Array, centers: Array, empty_cluster: int, work: Array
) -> bool:
    """Move a centre without rows onto the farthest kept row, if that lowers the objective."""
    farthest, max_distance = 0, 0.0
    for i in range(columns.shape[1]):
        if work[_MASS, i] > 0 and work[NEAREST, i] > max_distance:
            farthest, max_distance = i, work[NEAREST, i]
    if max_distance > 0:
        for j in range(len(columns)):
            centers[empty_cluster, j] = columns[j, farthest]
    return max_distance > 0


@compile_inline
def _transfer_rows(
    columns: Array, centers: Array, sizes: Array, min_size: float, work: Array
) -> bool:
    """Hartigan's step: transfer each row that lowers the objective once both means are updated."""
    moved = False
    for i in range(columns.shape[1]):
        # Screen with the stored distances, then confirm with those to the updated centres.
        mass = work[_MASS, i]
        if work[NEAREST, i] * (min_size + mass) <= work[RUNNER_UP, i] * (min_size - mass):
            continue
        source = np.uint64(work[LABEL, i])
        remainder = sizes[source] - mass
        if mass == 0 or remainder <= 1e-10 * mass:
            continue
        saved, added, target = 0.0, np.inf, 0
        for cluster in range(len(centers)):
            cost = 0.0
            for j in range(len(columns)):
                offset = columns[j, i] - centers[cluster, j]
                cost += offset * offset
            if cluster == work[LABEL, i]:
                saved = cost * sizes[cluster] / remainder
            elif cost * sizes[cluster] / (sizes[cluster] + mass) < added:
                added, target = cost * sizes[cluster] / (sizes[cluster] + mass), cluster
        if saved - added > 1e-10 * saved:
            sizes[source], sizes[target], moved = remainder, sizes[target] + mass, True
            work[_PREVIOUS_LABEL, i] = target
            for j in range(len(columns)):
                centers[source, j] -= (columns[j, i] - centers[source, j]) * mass / remainder
                centers[target, j] += (columns[j, i] - centers[target, j]) * mass / sizes[target]
    return moved


@compile_inline
def _sum_residuals(
    columns: Array, centers: Array, work: Array, sizes: Array, residuals: Array
) -> None:
    """Sum each cluster's weight, and its offsets from its centre, two clusters in a pass."""
    for first in range(0, len(centers), 2):
        second = min(first + 1, len(centers) - 1)
        _select_members(work, first, sizes)
        for j in range(len(columns)):
            first_center, second_center = centers[first, j], centers[second, j]
            first_sum = second_sum = 0.0
            for i in range(columns.shape[1]):
                first_sum += work[0, i] * (columns[j, i] - first_center)
                second_sum += work[1, i] * (columns[j, i] - second_center)
            residuals[second, j] = second_sum
            residuals[first, j] = first_sum


@compile_inline
def _sum_changed_residuals(
    columns: Array, centers: Array, work: Array, sizes: Array, residuals: Array
) -> None:
    """The same sums from the rows that changed, since those of the previous partition are 0."""
    for first in range(0, len(centers), 2):
        _select_members(work, first, sizes)
    for cluster in range(len(centers)):
        for j in range(len(columns)):
            residuals[cluster, j] = 0.0
    for i in range(columns.shape[1]):
        mass, previous_mass = work[_MASS, i], work[_PREVIOUS_MASS, i]
        if (work[LABEL, i] != work[_PREVIOUS_LABEL, i]) | (mass != previous_mass):
            target, source = np.uint64(work[LABEL, i]), np.uint64(work[_PREVIOUS_LABEL, i])
            for j in range(len(columns)):
                residuals[target, j] += mass * (columns[j, i] - centers[target, j])
                residuals[source, j] -= previous_mass * (columns[j, i] - centers[source, j])


@compile_inline
def _minimize_squares(
    columns: Array,
    weights: Array,
    centers: Array,
    target_weight: float,
    work: Array,
    sizes: Array,
    residuals: Array,
    rtol: float,
    max_iterations: int,
) -> tuple[float, int]:
    """Lloyd's steps until no row changes cluster, then Hartigan's until no transfer helps."""
    p, n = columns.shape
    radius, objective, previous_objective, has_partition = 0.0, np.inf, np.inf, False
    tracks_changes = p * len(centers) >= _MIN_TRACKED_SIZE
    for iteration in range(1, max_iterations + 1):
        radius = _assign_rows(columns, weights, centers, target_weight, radius, work)
        objective, change_count = 0.0, 0
        for i in range(n):
            objective += work[_MASS, i] * work[NEAREST, i]
        for i in range(n if has_partition else 0):
            change_count += (work[LABEL, i] != work[_PREVIOUS_LABEL, i]) | (
                work[_MASS, i] != work[_PREVIOUS_MASS, i]
            )
        is_incremental = has_partition and 32 * change_count < n * len(centers)
        if is_incremental:
            _sum_changed_residuals(columns, centers, work, sizes, residuals)
        else:
            _sum_residuals(columns, centers, work, sizes, residuals)
        smallest = _find_smallest(sizes)
        has_partition = tracks_changes and sizes[smallest] > 0
        if sizes[smallest] == 0:
            if _relocate_empty_cluster(columns, centers, smallest, work):
                continue
            return objective, iteration
        for i in range(n if has_partition else 0):
            work[_PREVIOUS_LABEL, i], work[_PREVIOUS_MASS, i] = work[LABEL, i], work[_MASS, i]
        decrease = 0.0
        for cluster in range(len(centers)):
            for j in range(p):
                step = residuals[cluster, j] / sizes[cluster]
                if abs(step) > _EPS * abs(centers[cluster, j]):
                    decrease += step * residuals[cluster, j]
                centers[cluster, j] += step
        if decrease > max(rtol * rtol, 1e-24) * objective:
            continue
        if objective < previous_objective * (1 - rtol * rtol):
            previous_objective = objective
            if _transfer_rows(columns, centers, sizes, sizes[smallest], work):
                continue
        if not is_incremental:
            return objective, iteration
        has_partition = False  # A full update removes the rounding errors of the incremental ones.
    return objective, max_iterations + 1


@compile_inline
def _compute_reweighted_center(
    columns: Array, center: Array, masses: Array, table: Array, has_cusp: bool, target: Array
) -> float:
    """One step of reweighted least squares. Returns the weighted mean distance.

    Where the penalty has a cusp at 0, the nearest row is left out of the quadratic model and
    treated exactly, so that a centre can both reach a data point and leave it.
    """
    p, n = columns.shape
    for i in range(n):
        table[4, i] = masses[i] * table[2, i] / table[0, i]
    nearest, min_distance, cusp_slope = 0, np.inf if has_cusp else 0.0, 0.0
    if has_cusp:
        for i in range(n):
            if table[0, i] < min_distance and masses[i] > 0:
                nearest, min_distance = i, table[0, i]
        tie_count = 0
        for i in range(n):
            tie_count += table[0, i] == min_distance
        for i in range(nearest, n if tie_count > 1 else nearest + 1):
            is_coincident = table[0, i] == min_distance
            for j in range(p if is_coincident else 0):
                is_coincident &= columns[j, i] == columns[j, nearest]
            if is_coincident:
                cusp_slope += masses[i] * table[2, i]
                table[4, i] = 0.0
    total_curvature = total_slope = 0.0
    for i in range(n):
        weighted_term, curvature = table[4, i], masses[i] * table[3, i]
        curvature = curvature if curvature > weighted_term else weighted_term
        total_curvature += curvature if weighted_term > 0 else 0.0
        total_slope += weighted_term * table[0, i]
    squared_length = 0.0
    for j in range(p):
        origin, weighted_term = center[j], 0.0
        for i in range(n):
            weighted_term += table[4, i] * (columns[j, i] - origin)
        target[j] = origin + weighted_term / total_curvature if total_curvature > 0 else origin
        squared_length += (target[j] - columns[j, nearest]) ** 2
    if cusp_slope > 0:
        shrinkage = max(1 - cusp_slope / (total_curvature * np.sqrt(squared_length)), 0.0)
        for j in range(p):
            target[j] = columns[j, nearest] + shrinkage * (target[j] - columns[j, nearest])
    return total_slope / total_curvature if total_curvature > 0 else 0.0


@compile_subroutine
def _minimize_penalty(
    columns: Array,
    weights: Array,
    centers: Array,
    target_weight: float,
    work: Array,
    sizes: Array,
    history: Array,
    tabulate_penalty: PenaltyCallback,
    parameters: Array,
    has_cusp: bool,
    rtol: float,
    max_iterations: int,
) -> tuple[float, int]:
    """Reweighting with secant (Anderson) acceleration; an ascent step is backtracked."""
    (p, n), k = columns.shape, len(centers)
    table = work[_TABLE:]
    # The last accepted centres, their reweighted update, and the current update.
    accepted, updated, targets = history[:k], history[k : 2 * k], history[2 * k :]
    for cluster in range(k):
        for j in range(p):
            accepted[cluster, j] = centers[cluster, j]
    radius, best_objective, accelerated, step_count = 0.0, np.inf, False, 0
    iteration = 0
    while (iteration := iteration + 1) <= max_iterations:
        radius = _assign_rows(columns, weights, centers, target_weight, radius, work)
        for i in range(n):
            table[0, i] = max(np.sqrt(work[NEAREST, i]), 1e-130)
        tabulate_penalty(table, parameters)
        objective = 0.0
        for i in range(n):
            objective += work[_MASS, i] * table[1, i]
        if best_objective < np.inf and not objective <= best_objective + 1e-14 * abs(
            best_objective
        ):
            moved = False
            for cluster in range(k):
                for j in range(p):
                    midpoint = (centers[cluster, j] + accepted[cluster, j]) / 2
                    moved |= midpoint != centers[cluster, j] and midpoint != accepted[cluster, j]
                    centers[cluster, j] = updated[cluster, j] if accelerated else midpoint
            if not (moved or accelerated):
                break
            accelerated, step_count = False, 0
            continue
        # In descending order, which leaves the first two clusters selected.
        for first in range((k - 1) // 2 * 2, -1, -2):
            _select_members(work, first, sizes)
        smallest = _find_smallest(sizes)
        if sizes[smallest] == 0 and _relocate_empty_cluster(columns, centers, smallest, work):
            accelerated, step_count = False, 0
            continue
        best_objective, converged = objective, True
        numerator = denominator = 0.0
        for cluster in range(k):
            target = targets[cluster]
            if cluster > 0 and cluster % 2 == 0:
                _select_members(work, cluster, sizes)
            scale = _compute_reweighted_center(
                columns, centers[cluster], work[cluster % 2], table, has_cusp, target
            )
            for j in range(p):
                step = target[j] - centers[cluster, j]
                converged &= abs(step) <= rtol * scale + 2 * _EPS * abs(target[j])
                change = step - (updated[cluster, j] - accepted[cluster, j]) if step_count else 0.0
                numerator += step * change
                denominator += change * change
        accelerated, step_count = denominator > 0, step_count + 1
        for cluster in range(k):
            for j in range(p):
                update = targets[cluster, j]
                correction = (
                    numerator / denominator * (update - updated[cluster, j]) if accelerated else 0.0
                )
                accepted[cluster, j], updated[cluster, j] = centers[cluster, j], update
                centers[cluster, j] = update - correction
        if converged:
            break
    for cluster in range(k):
        for j in range(p):
            centers[cluster, j] = accepted[cluster, j]
    return best_objective, iteration


@compile_subroutine
def _may_be_collinear(columns: Array, work: Array, cluster: int) -> bool:
    """False if the first three members span a triangle, which decides it for nearly all data."""
    first = second = third = -1
    for i in range(columns.shape[1]):
        if work[_MASS, i] > 0 and work[LABEL, i] == cluster:
            first, second, third = second, third, i
            if first >= 0:
                break
    product = first_square = second_square = 0.0
    for j in range(len(columns) if first >= 0 else 0):
        first_side = columns[j, first] - columns[j, third]
        second_side = columns[j, second] - columns[j, third]
        product += first_side * second_side
        first_square += first_side * first_side
        second_square += second_side * second_side
    return bool(abs(product) >= (1 - 1e-9) * np.sqrt(first_square) * np.sqrt(second_square))


@compile_subroutine
def _center_collinear_median(columns: Array, center: Array, masses: Array, work: Array) -> None:
    """A cluster on a line can have an interval of spatial medians: move to its midpoint."""
    p, n = columns.shape
    # The member nearest to a median is an end of the interval; the farthest gives the line.
    nearest = farthest = -1
    for i in range(n):
        if masses[i] > 0:
            if nearest < 0 or work[NEAREST, i] < work[NEAREST, nearest]:
                nearest = i
            if farthest < 0 or work[NEAREST, i] >= work[NEAREST, farthest]:
                farthest = i
    squared_length = 0.0
    for j in range(p if nearest >= 0 else 0):
        squared_length += (columns[j, farthest] - columns[j, nearest]) ** 2
    if squared_length == 0:
        return
    # The weight on each side of the nearest member, and its neighbour there.
    total = lower_weight = upper_weight = 0.0
    lower, upper, lower_position, upper_position = nearest, nearest, -np.inf, np.inf
    for i in range(n):
        if masses[i] == 0:
            continue
        position = residual = 0.0
        for j in range(p):
            origin = columns[j, nearest]
            position += (columns[j, i] - origin) * (columns[j, farthest] - origin) / squared_length
        for j in range(p):
            origin = columns[j, nearest]
            residual += (columns[j, i] - origin - position * (columns[j, farthest] - origin)) ** 2
        if residual > 1e-24 * squared_length:
            return
        total += masses[i]
        if position < 0:
            lower_weight += masses[i]
            if position > lower_position:
                lower, lower_position = i, position
        elif position > 0:
            upper_weight += masses[i]
            if position < upper_position:
                upper, upper_position = i, position
    excess = 2 * max(lower_weight, upper_weight) - total
    if excess <= 1e-14 * total:
        neighbour = lower if lower_weight > upper_weight else upper
        other_end = neighbour if excess >= -1e-14 * total else nearest
        for j in range(p):
            center[j] = (columns[j, nearest] + columns[j, other_end]) / 2


def allocate_workspace(shape: tuple[int, ...], n: int, shifted_count: int) -> tuple[Array, ...]:
    """The last arguments of `run_descents`, for centres of this ``shape``, (m, k, p)."""
    (_, k, p), size = shape, (_TABLE + 5) * n
    # Vector loads that straddle cache lines cost a quarter of the time.
    memory = np.empty(size + 8)
    offset = -memory.__array_interface__["data"][0] // 8 % 8
    work = memory[offset : offset + size].reshape(-1, n)
    return work, np.empty(k), np.empty((3 * k, p)), np.empty((shifted_count, p))


@compile_inplace_kernel
def run_descents(
    columns: Array,
    weights: Array,
    target_weight: float,
    centers: Array,
    shifted_rows: Array,
    offsets: Array,
    tabulate_penalty: PenaltyCallback | None,
    parameters: Array,
    has_cusp: bool,
    is_medoids: bool,
    rtol: float,
    max_iterations: int,
    objectives: Array,
    work: Array,
    sizes: Array,
    buffer: Array,
    saved: Array,
) -> int:
    """Take each set of ``centers`` (m, k, p) to a local optimum in place, and fill ``objectives``.

    For set s, the rows ``shifted_rows[s]`` are first displaced by ``offsets[s]``, then restored.
    ``target_weight`` is infinite without trimming. ``tabulate_penalty`` is None for means, and
    Numba then compiles that branch alone. ``rtol`` bounds the last step.

    Returns the largest number of iterations, or ``max_iterations + 1`` if a descent was cut off.
    """
    (p, n), k, max_count = columns.shape, centers.shape[1], 0
    for i in range(n):
        work[_MASS, i] = weights[i]
    for start in range(len(centers)):
        for member in range(shifted_rows.shape[1]):
            for j in range(p):
                saved[member, j] = columns[j, shifted_rows[start, member]]
                columns[j, shifted_rows[start, member]] += offsets[start, j]
        if tabulate_penalty is None:
            objectives[start], count = _minimize_squares(
                columns,
                weights,
                centers[start],
                target_weight,
                work,
                sizes,
                buffer,
                rtol,
                max_iterations,
            )
        else:
            objectives[start], count = _minimize_penalty(
                columns,
                weights,
                centers[start],
                target_weight,
                work,
                sizes,
                buffer,
                tabulate_penalty,
                parameters,
                has_cusp,
                rtol,
                max_iterations,
            )
            for cluster in range(k if is_medoids else 0):
                if _may_be_collinear(columns, work, cluster):
                    _select_members(work, cluster, sizes)
                    _center_collinear_median(columns, centers[start, cluster], work[0], work)
        max_count = max(max_count, count)
        for member in range(shifted_rows.shape[1]):
            for j in range(p):
                columns[j, shifted_rows[start, member]] = saved[member, j]
    return max_count
