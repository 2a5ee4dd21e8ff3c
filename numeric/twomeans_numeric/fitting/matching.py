"""One-to-one matchings: of refitted centres to fitted ones, and of groups to clusters."""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from twomeans_numeric.core.types import Array, IndexArray


def find_matching(costs: Array) -> IndexArray:
    """For each row of a square matrix, its column in the assignment of least total cost."""
    # These cases need no solver, whose import takes longer than a small fit.
    if len(costs) == 2:
        return np.array([0, 1] if costs.trace() <= costs[::-1].trace() else [1, 0])
    if len(set(columns := costs.argmin(axis=1))) == len(costs):
        return np.asarray(columns)
    return np.asarray(linear_sum_assignment(costs)[1])


def match_centers(centers: Array, reference: Array) -> Array:
    """``centers`` (k, p) in the order that brings them nearest to ``reference``."""
    origin = reference.mean(axis=0)
    return np.asarray(centers[find_matching(-(reference - origin) @ (centers - origin).T)])


def match_groups_to_clusters(
    groups: Array, clusters: Array, cluster_count: int, weights: Array | None = None
) -> Array:
    """Each row's group as the cluster that is matched to it, or a number above all clusters."""
    size = max(cluster_count, int(groups.max()) + 1)
    counts = np.bincount(groups * size + clusters, weights, size * size).reshape(size, size)
    return np.asarray(find_matching(-counts)[groups])
