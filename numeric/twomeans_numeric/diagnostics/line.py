"""Exact refits on a line, after some rows are shifted together."""

import numpy as np

from twomeans_numeric.core.compilation import compile_kernel, compile_subroutine
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.line import TIE_RTOL, solve_trimmed, solve_untrimmed


class LineRefitter:
    """The global optimum of means or medoids for each subset and each of the sorted shifts."""

    def __init__(
        self, values: Array, shifts: Array, target_weight: float, is_squared: bool
    ) -> None:
        order = np.argsort(values, kind="stable")
        self.values, self.ranks = values[order], np.argsort(order)
        self.shifts, self.target_weight, self.is_squared = shifts, target_weight, is_squared

    def __call__(self, subsets: Array) -> Array:
        """Centres (subsets, shifts, 2, 1)."""
        ranks = np.sort(self.ranks[subsets], axis=1)
        centers = np.empty((len(subsets), len(self.shifts), 2))
        if self.target_weight < np.inf:
            _refit_each_shift(
                self.values, ranks, self.shifts, self.target_weight, self.is_squared, centers
            )
        elif self.is_squared:
            self._refit_means(ranks, centers)
        else:
            _refit_each_shift(self.values, ranks, self.shifts, None, self.is_squared, centers)
        return centers[..., None]

    def _refit_means(self, ranks: Array, centers: Array) -> None:
        n, middle = len(self.values), self.values[len(self.values) // 2]
        values = self.values - middle
        # Prefix sums, accumulated outward from the median.
        below = -np.cumsum(values[: n // 2][::-1])[::-1]
        sums = np.concatenate([below, [0.0], np.cumsum(values[n // 2 :])])
        sizes = np.arange(1, n)
        scales = np.sqrt(n / (sizes * (n - sizes)))
        separations = (sizes / n * (sums[n] - sums[0]) - (sums[1:n] - sums[0])) * scales
        # No shift changes the separation at a given size by more than this; most sizes are pruned.
        max_change = (
            ranks.shape[1] * np.abs(self.shifts).max() * scales * np.maximum(sizes, n - sizes) / n
        )
        is_feasible = (
            separations + max_change >= (separations - max_change).max() - 1e-9 * separations.max()
        )
        _maximize_separations(
            values, sums, sizes[is_feasible], scales[is_feasible], ranks, self.shifts, centers
        )
        centers += middle


@compile_kernel
def _maximize_separations(
    values: Array,
    sums: Array,
    sizes: Array,
    scales: Array,
    ranks: Array,
    shifts: Array,
    centers: Array,
) -> None:
    """2-means at every shift at once.

    The left cluster holds the lowest ``left_count`` shifted rows and the lowest others. The optimum
    maximises the separation, the root of the between-cluster sum of squares, which for each such
    partition is linear in the shift with a slope that grows with the cluster's size. So the best
    size is monotone in the shift, and bisecting the shifts narrows the sizes to try.
    """
    n, group_size = len(values), ranks.shape[1]
    total = sums[n] - sums[0]
    # For each size: the sum of the left cluster before shifting, the intercept, the slope.
    lines = np.empty((3, len(sizes)))
    # For each shift: the best separation so far, and its size.
    best = np.empty((2, len(shifts)))
    stack = np.empty((64, 4), np.intp)
    for subset in range(len(ranks)):
        subset_ranks = ranks[subset]
        for column in range(len(shifts)):
            best[0, column], best[1, column] = -np.inf, 0
        left_sum = 0.0
        for left_count in range(group_size + 1):
            first, last, skipped_count, skipped_sum = len(sizes), -1, 0, 0.0
            for i in range(len(sizes)):
                others = sizes[i] - left_count
                if 0 <= others <= n - group_size:
                    while (
                        skipped_count < group_size
                        and subset_ranks[skipped_count] < others + skipped_count
                    ):
                        skipped_sum += values[subset_ranks[skipped_count]]
                        skipped_count += 1
                    fraction = sizes[i] / n
                    lines[0, i] = sums[others + skipped_count] - skipped_sum + left_sum
                    lines[1, i] = (fraction * total - (lines[0, i] - sums[0])) * scales[i]
                    lines[2, i] = (fraction * group_size - left_count) * scales[i]
                    first, last = min(first, i), i
            stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, len(shifts), first, last
            depth = int(last >= 0)
            while depth:
                depth -= 1
                start, stop = stack[depth, 0], stack[depth, 1]
                low, high = stack[depth, 2], stack[depth, 3]
                middle = (start + stop) // 2
                best_index, separation = low, -np.inf
                for i in range(low, high + 1):
                    candidate = lines[1, i] + lines[2, i] * shifts[middle]
                    if candidate > separation:
                        best_index, separation = i, candidate + TIE_RTOL * abs(candidate)
                if low < high:
                    for part in (
                        (start, middle, low, best_index),
                        (middle + 1, stop, best_index, high),
                    ):
                        for field in range(4):
                            stack[depth, field] = part[field]
                        depth += part[0] < part[1]
                    start, stop = middle, middle + 1
                size = sizes[best_index]
                for column in range(start, stop):
                    shift = shifts[column]
                    separation = lines[1, best_index] + lines[2, best_index] * shift
                    tie_margin = TIE_RTOL * abs(separation)
                    if separation > best[0, column] + (
                        -tie_margin if size < best[1, column] else tie_margin
                    ):
                        best[0, column], best[1, column] = separation, size
                        left = lines[0, best_index] - sums[0] + left_count * shift
                        right = sums[n] - lines[0, best_index] + (group_size - left_count) * shift
                        centers[subset, column, 0] = left / size
                        centers[subset, column, 1] = right / (n - size)
            if left_count < group_size:
                left_sum += values[subset_ranks[left_count]]


@compile_kernel
def _refit_each_shift(
    values: Array,
    ranks: Array,
    shifts: Array,
    target_weight: float | None,
    is_squared: bool,
    centers: Array,
) -> None:
    """Merge the shifted rows back into the sorted others, and solve from scratch."""
    n, group_size = len(values), ranks.shape[1]
    merged, ones = np.empty(n), np.ones(n)
    for subset in range(len(ranks)):
        subset_ranks = ranks[subset]
        # Outward from the middle: rows that are trimmed beyond all others stay so further out.
        for columns in (range(len(shifts) // 2, len(shifts)), range(len(shifts) // 2 - 1, -1, -1)):
            optimum, stays_trimmed = (0.0, 0.0), False
            for column in columns:
                if not stays_trimmed:
                    outer_side = _merge_shifted_rows(values, subset_ranks, shifts[column], merged)
                    if target_weight is None:
                        pair = centers[subset, column]
                        solve_untrimmed(merged, ones, is_squared, pair)
                        optimum = pair[0], pair[1]
                    else:
                        optimum, ends = solve_trimmed(merged, ones, target_weight, is_squared)
                        outside = (
                            ends[3] <= n - group_size if outer_side > 0 else ends[0] >= group_size
                        )
                        stays_trimmed = outside and outer_side == columns.step
                centers[subset, column, 0], centers[subset, column, 1] = optimum


@compile_subroutine
def _merge_shifted_rows(values: Array, subset_ranks: Array, shift: float, merged: Array) -> int:
    """Sort the shifted sample. Returns 1 or -1 if the shifted rows lie above or below the rest."""
    n, group_size = len(values), len(subset_ranks)
    source = skipped = merged_count = inversion_count = 0
    for i in range(n):
        while skipped < group_size and source == subset_ranks[skipped]:
            source, skipped = source + 1, skipped + 1
        moved = values[subset_ranks[merged_count]] + shift if merged_count < group_size else np.inf
        if source == n or moved < values[source]:
            merged[i], merged_count, inversion_count = (
                moved,
                merged_count + 1,
                inversion_count + i - merged_count,
            )
        else:
            merged[i], source = values[source], source + 1
    return int(inversion_count == group_size * (n - group_size)) - int(inversion_count == 0)
