"""Starts on a line: every partition of a fine grid that is nearly the best."""

import numpy as np

from twomeans_numeric.core.types import Array

# Far more than the grid can cost a partition, relative to its objective.
_OBJECTIVE_MARGIN = 0.03
_MAX_START_COUNT = 48


def build_normal_grid(means: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return positions, masses and spacings for standard normal groups."""
    standard = np.linspace(-7, 7, 1401)
    positions = (means[:, None] + standard).ravel()
    return (
        positions,
        np.outer(weights, np.exp(-(standard**2) / 2)).ravel(),
        np.ones(positions.shape),
    )


def _build_bins(
    grid: tuple[Array, Array, Array], means: Array, k: int
) -> tuple[Array, Array, Array]:
    """Return each bin's mass, mean and sum of squares. Bins are narrow where cells will be."""
    order = np.argsort(grid[0])
    positions, masses, spacings = (column[order[grid[1][order] > 0]] for column in grid)
    masses = masses / masses.sum()
    # Optimal cells have a density like the cube root of the model's. No bin joins two groups.
    cumulative = np.cumsum(np.cbrt(masses * spacings**2))
    ranked = np.sort(means)
    labels = (cumulative / cumulative[-1] * (96 + 12 * k)).astype(int)
    labels += np.searchsorted((ranked[1:] + ranked[:-1]) / 2, positions)
    labels = np.unique(labels, return_inverse=True)[1]
    mass = np.bincount(labels, masses)
    mean = np.bincount(labels, masses * positions) / mass
    return mass, mean, np.bincount(labels, masses * (positions - mean[labels]) ** 2)


def _tabulate_costs(mass: Array, mean: Array, squares: Array) -> tuple[Array, Array]:
    """Return the sum of squares and the mean of the bins a to b - 1, without cancellation."""
    count = len(mass)
    costs, centers = np.full((2, count + 1, count + 1), np.inf)
    total, center, cost = np.zeros(count), mean.copy(), np.zeros(count)
    for last in range(count):
        runs = slice(last + 1)
        step = (mean[last] - center[runs]) * mass[last] / (total[runs] + mass[last])
        cost[runs] += squares[last] + total[runs] * step * (mean[last] - center[runs])
        center[runs] += step
        total[runs] += mass[last]
        costs[runs, last + 1], centers[runs, last + 1] = cost[runs], center[runs]
    return costs, centers


def _minimize_partitions(costs: Array, k: int) -> tuple[Array, Array]:
    """Return the least cost of j clusters up to each edge, and the first edge of the last."""
    best = np.full((k + 1, len(costs)), np.inf)
    best[0, 0] = 0
    previous = np.zeros(best.shape, int)
    ending = np.ascontiguousarray(costs.T)
    for j in range(1, k + 1):
        totals = best[j - 1] + ending
        previous[j] = totals.argmin(axis=1)
        best[j] = totals[range(len(costs)), previous[j]]
    return best, previous


def find_line_starts(grid: tuple[Array, Array, Array], means: Array, k: int) -> list[Array]:
    """Return centres (k, 1) of least squares, best first, from positions, masses and spacings.

    Dynamic programming from both ends gives the best partition through every cut, so competing
    optima show as other minima of that profile.
    """
    costs, centers = _tabulate_costs(*_build_bins(grid, means, k))
    last = len(costs) - 1
    (left, before), (right, after) = (
        _minimize_partitions(costs, k),
        _minimize_partitions(costs[::-1, ::-1].T, k),
    )

    def trace_edges(previous: Array, clusters: int, edge: int) -> list[int]:
        edges = [edge]
        for j in range(clusters, 0, -1):
            edges.append(previous[j, edges[-1]])
        return edges

    profile = left + right[::-1, ::-1]
    padded = np.pad(profile, [(0, 0), (1, 1)], constant_values=np.inf)
    minima = (profile < padded[:, :-2]) & (profile <= padded[:, 2:])
    minima &= profile <= profile.min() * (1 + _OBJECTIVE_MARGIN)
    starts: list[Array] = []
    for j, edge in np.argwhere(minima)[np.argsort(profile[minima], kind="stable")]:
        rest = trace_edges(after, k - j, last - edge)[1:]
        edges = [*trace_edges(before, j, edge)[::-1], *(last - e for e in rest)]
        start = centers[edges[:-1], edges[1:]][:, None]
        if not starts or abs(np.array(starts) - start).max(axis=(1, 2)).min() > 0.02:
            starts.append(start)
        if len(starts) == _MAX_START_COUNT:
            break
    return starts
