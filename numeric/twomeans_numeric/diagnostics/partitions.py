"""Known partitions, tried for every subset and shift at once.

For untrimmed means, a fixed partition's sum of squares is a quadratic in the shift.
"""

import numpy as np

from twomeans_numeric.core.types import Array


def find_best_partitions(
    rows: Array, pairs: Array, subsets: Array, direction: Array, shifts: Array
) -> tuple[Array, Array]:
    """Among the partitions that the centres ``pairs`` induce, the best for each subset and shift.

    The shifted rows go together to either side. Returns the means (subsets, shifts, 2, p) and
    the sums of squares.
    """
    mean = rows.mean(axis=0)
    rows, (n, p), group_size = rows - mean, rows.shape, subsets.shape[1]
    sides = _find_distinct_partitions(rows, pairs - mean)
    sums, sizes = sides @ rows, sides.sum(axis=1)
    powers, offsets = shifts ** np.arange(3)[:, None], np.outer(shifts, direction)
    centers = np.empty((len(subsets), len(shifts), 2, p))
    objectives = np.empty(centers.shape[:2])
    for index, subset in enumerate(subsets):
        subset_sum, inside = rows[subset].sum(axis=0), sides[:, subset]
        others = sums - inside @ rows[subset]
        # The first cluster's sum and size, without the shifted rows and then with them.
        first, shifted_count = (
            np.concatenate([others, others + subset_sum]),
            np.repeat([0, group_size], len(sides)),
        )
        size = np.tile(sizes - inside.sum(axis=1), 2) + shifted_count
        is_nonempty = (size > 0) & (size < n)
        first, shifted_count, size = (
            first[is_nonempty],
            shifted_count[is_nonempty],
            size[is_nonempty],
        )
        shift_coefficient = shifted_count - group_size * size / n
        terms = [
            np.einsum("ij,ij->i", first, first),
            2 * shift_coefficient * (first @ direction),
            shift_coefficient**2,
        ]
        between = powers.T @ (terms * (n / (size * (n - size))))
        best = between.argmax(axis=1)
        total = [
            np.vdot(rows, rows),
            2 * subset_sum @ direction,
            group_size * (1 - group_size / n),
        ] @ powers
        objectives[index] = total - between[np.arange(len(best)), best]
        shifted = first[best] + shifted_count[best, None] * offsets
        centers[index, :, 0] = shifted / size[best, None]
        centers[index, :, 1] = (group_size * offsets - shifted) / (n - size[best, None])
    return centers + mean, objectives


def _find_distinct_partitions(rows: Array, pairs: Array) -> Array:
    """For each distinct partition, which rows are nearer to its first centre."""
    normals = pairs[:, 1] - pairs[:, 0]
    sides = normals @ rows.T < np.einsum("ij,ij->i", normals, pairs.mean(axis=1))[:, None]
    # An empty side, so that the shifted rows are tried as a cluster of their own.
    sides = np.concatenate([sides, np.zeros((1, len(rows)), bool)])
    packed = np.packbits(sides ^ sides[:, :1], axis=1)
    return np.asarray(sides[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]])
