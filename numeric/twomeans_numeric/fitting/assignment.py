"""Which centre a row belongs to, and which rows trimming keeps."""

from collections.abc import Callable
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from twomeans_numeric.core.compilation import (
    compile_inline,
    compile_inplace_kernel,
    compile_subroutine,
)
from twomeans_numeric.core.parallelism import MAX_THREAD_COUNT, count_cores
from twomeans_numeric.core.types import Array

# Rows of a work array: the two least squared distances, and the index of the nearest centre.
NEAREST, RUNNER_UP, LABEL = 2, 3, 4
# From this many columns, a loop along one row vectorises; shorter rows are transposed in blocks.
_MIN_LONG_ROW, _BLOCK_ROWS = 16, 256
# A pass over this many values is divided into this many parts, for threads.
_MIN_PARALLEL_SIZE, _PART_COUNT = 2**21, 8
_ROUNDING = 4 * float(np.finfo(float).eps)


class Assignment(NamedTuple):
    nearest: Array  # each row's squared distance to its nearest centre
    runner_up: Array  # and to the second nearest
    labels: Array


@compile_subroutine
def find_nearest_centers(columns: Array, centers: Array, work: Array) -> None:
    """Fill ``work`` for ``columns`` (p, n), two centres in a pass. A tie goes to the later one."""
    p, n = columns.shape
    for first in range(0, len(centers), 2):
        second = min(first + 1, len(centers) - 1)
        initial = 0.0 if second > first else np.inf
        for i in range(n):
            work[0, i], work[1, i] = 0.0, initial
        # Four columns in a pass save three quarters of the stores.
        for j in range(0, p - 3, 4):
            a0, a1 = centers[first, j], centers[first, j + 1]
            a2, a3 = centers[first, j + 2], centers[first, j + 3]
            b0, b1 = centers[second, j], centers[second, j + 1]
            b2, b3 = centers[second, j + 2], centers[second, j + 3]
            for i in range(n):
                x0, x1 = columns[j, i], columns[j + 1, i]
                x2, x3 = columns[j + 2, i], columns[j + 3, i]
                u0, u1, u2, u3 = x0 - a0, x1 - a1, x2 - a2, x3 - a3
                v0, v1, v2, v3 = x0 - b0, x1 - b1, x2 - b2, x3 - b3
                work[0, i] += u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3
                work[1, i] += v0 * v0 + v1 * v1 + v2 * v2 + v3 * v3
        for j in range(p - p % 4, p):
            a0, b0 = centers[first, j], centers[second, j]
            for i in range(n):
                u0, v0 = columns[j, i] - a0, columns[j, i] - b0
                work[0, i] += u0 * u0
                work[1, i] += v0 * v0
        if first == 0:
            for i in range(n):
                u0, v0 = work[0, i], work[1, i]
                work[NEAREST, i], work[RUNNER_UP, i] = (v0, u0) if v0 <= u0 else (u0, v0)
                work[LABEL, i] = 1.0 if v0 <= u0 else 0.0
            continue
        for i in range(n):
            u0, v0, nearest, label = work[0, i], work[1, i], work[NEAREST, i], work[LABEL, i]
            low, high = (v0, u0) if v0 <= u0 else (u0, v0)
            candidate = first + (1.0 if v0 <= u0 else 0.0)
            runner_up = work[RUNNER_UP, i]
            runner_up = high if high < runner_up else runner_up
            low, high, label = (
                (low, nearest, candidate) if low <= nearest else (nearest, low, label)
            )
            work[NEAREST, i], work[LABEL, i] = low, label
            work[RUNNER_UP, i] = high if high < runner_up else runner_up


@compile_inline
def _resolve_near_tie(rows: Array, index: int, centers: Array) -> int:
    """The nearest centre, with the tolerance of `compute_boundary_tolerance`."""
    label = 0
    for other in range(1, len(centers)):
        margin = 0.0
        for j in range(rows.shape[1]):
            first, second = centers[label, j], centers[other, j]
            step, rounding = abs(second - first), _ROUNDING * (abs(first) + abs(second))
            # The difference of the squared distances, in a form that a distant row cannot round.
            margin += (second - first) * ((rows[index, j] - first) + (rows[index, j] - second))
            margin += step * (rounding if rounding < 1e-6 * step else 1e-6 * step)
        if margin >= 0:
            label = other
    return label


@compile_inplace_kernel
def _fill_distances(
    rows: Array,
    centers: Array,
    block: Array,
    work: Array,
    nearest: Array,
    runner_up: Array,
    labels: Array,
) -> None:
    """An empty ``runner_up`` or ``labels`` is not filled."""
    n, p = rows.shape
    for start in range(0, n, work.shape[1]):
        count = min(work.shape[1], n - start)
        if len(block):
            for j in range(p):
                for i in range(count):
                    block[j, i] = rows[np.uint64(start + i), j]
            find_nearest_centers(block, centers, work)
        for i in range(0 if len(block) else count):
            work[NEAREST, i] = work[RUNNER_UP, i] = np.inf
            for cluster in range(len(centers)):
                square = 0.0
                for j in range(p):
                    offset = rows[np.uint64(start + i), j] - centers[cluster, j]
                    square += offset * offset
                if square <= work[NEAREST, i]:
                    square, work[NEAREST, i], work[LABEL, i] = work[NEAREST, i], square, cluster
                if square < work[RUNNER_UP, i]:
                    work[RUNNER_UP, i] = square
        for i in range(count):
            nearest[np.uint64(start + i)] = work[NEAREST, i]
        for i in range(count if len(runner_up) else 0):
            runner_up[np.uint64(start + i)] = work[RUNNER_UP, i]
        tie_count = 0
        for i in range(count if len(labels) else 0):
            labels[np.uint64(start + i)] = np.int32(work[LABEL, i])
            tie_count += work[RUNNER_UP, i] <= 1.00001 * work[NEAREST, i]
        for i in range(count if tie_count else 0):
            if work[RUNNER_UP, i] <= 1.00001 * work[NEAREST, i]:
                labels[start + i] = _resolve_near_tie(rows, start + i, centers)


def as_readonly(values: Array) -> Array:
    """One array type for all data, so that a kernel compiles once."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def map_row_ranges[T](function: Callable[[slice], T], rows: Array) -> list[T]:
    """Apply a kernel to ranges of ``rows``, which do not depend on the number of threads."""
    if rows.size < _MIN_PARALLEL_SIZE:
        return [function(slice(None))]
    step = -(-len(rows) // _PART_COUNT)
    with ThreadPoolExecutor(min(count_cores(), MAX_THREAD_COUNT)) as pool:
        return list(pool.map(function, (slice(i, i + step) for i in range(0, len(rows), step))))


def compute_distances(
    rows: Array, centers: Array, *, with_runner_up: bool = False, with_labels: bool = False
) -> Assignment:
    """Assign ``rows`` (n, p) to ``centers`` (k, p). A row on a boundary goes to the later one."""
    n, p = rows.shape
    if centers.ndim != 2 or centers.shape[1] != p or not len(centers):
        # The kernel does not check bounds.
        raise ValueError(f"centers must have shape ({len(centers)}, {p}); got {centers.shape}")
    rows, centers = as_readonly(rows), np.array(centers, np.float64, order="C")
    result = np.empty(n), np.empty(n * with_runner_up), np.empty(n * with_labels, np.int32)
    width = max(min(n, _BLOCK_ROWS), 1)

    def fill_range(part: slice) -> None:
        block = np.zeros((p if p < _MIN_LONG_ROW or len(centers) > 8 else 0, width))
        work = np.empty((LABEL + 1, width))
        _fill_distances(rows[part], centers, block, work, *[output[part] for output in result])

    map_row_ranges(fill_range, rows)
    return Assignment(*result)


def compute_center_distances(rows: Array, centers: Array) -> Array:
    """Each row's distance (n, k) from each centre."""
    squares = [compute_distances(rows, center[None]).nearest for center in centers]
    return np.asarray(np.sqrt(np.column_stack(squares)))


def compute_boundary_tolerance(centers: Array) -> Array:
    """The margin that rounding explains, for centres (..., 2, p).

    A row within it is on the hyperplane, which the paper's rule (2) assigns to the second cluster.
    """
    normal = np.abs(centers[..., 1, :] - centers[..., 0, :])
    rounding = _ROUNDING * np.abs(centers).sum(axis=-2)
    return np.asarray((normal * np.minimum(rounding, 1e-6 * normal)).sum(axis=-1))


def assign_clusters(rows: Array, centers: Array) -> Array:
    """The index of each row's nearest centre."""
    return compute_distances(rows, centers, with_labels=True).labels


def compute_trimming_radius(nearest: Array, weights: Array | None, target_weight: float) -> float:
    """The least squared distance within which the weight reaches ``target_weight``."""
    if weights is None:
        rank = min(int(np.ceil(target_weight)), len(nearest)) - 1
        return float(np.partition(nearest, rank)[rank])
    order = np.argsort(nearest)
    cumulative_weights = np.cumsum(weights[order])
    return float(
        nearest[
            order[
                np.searchsorted(
                    cumulative_weights, min(target_weight, cumulative_weights[-1]) * (1 - 1e-14)
                )
            ]
        ]
    )


def compute_kept_weights(
    rows: Array, weights: Array | None, nearest: Array, target_weight: float
) -> Array:
    """The kept weight of each row. Rows on the radius are kept in lexicographic order."""
    radius = compute_trimming_radius(nearest, weights, target_weight)
    masses = (nearest < radius) * (1.0 if weights is None else weights)
    tied = np.flatnonzero(nearest == radius)
    tied = tied[np.lexsort(rows[tied].T[::-1])]
    tied_weights = np.ones(len(tied)) if weights is None else weights[tied]
    if radius == 0:  # The rows lie on the centres: one of each comes first, by weight.
        is_first = np.append(True, (rows[tied[1:]] != rows[tied[:-1]]).any(axis=1))
        order = np.argsort(np.where(is_first, tied_weights, np.inf), kind="stable")
        tied, tied_weights = tied[order], tied_weights[order]
    masses[tied] = np.clip(
        target_weight - masses.sum() - (np.cumsum(tied_weights) - tied_weights), 0, tied_weights
    )
    return np.asarray(masses)
