"""The exact optimum of means and medoids on a line, with weights; for two clusters, with trimming.

A position is a cumulative weight along the sorted rows. A cluster is a window (start, stop) of
positions, and its cost comes from prefix sums in constant time.
"""

import heapq

import numpy as np

from twomeans_numeric.core.compilation import compile_inline, compile_kernel, compile_subroutine
from twomeans_numeric.core.types import Array

# The columns of the prefix table, which has an entry for each distinct value and a sentinel.
POSITION, VALUE, OFFSET, FIRST_MOMENT, SECOND_MOMENT = range(5)
# Costs that differ by this fraction of their prefix sums are tied.
TIE_RTOL = 2e-14
# How many nodes are expanded in search of ties after the optimum is known.
_MAX_TIE_NODES = 500
# Of the windows on one side of a split: the least cost, the same after growing, and that window's
# start and rounding error. Then the least cost after growing freely; the cost after growing to the
# end of the data, and which fraction of the growth that is; and the end furthest from the split.
_COST, _GROWN, _START, _ERROR, _FREE, _BLOCKED, _FRACTION, _INNER_END = range(8)


@compile_subroutine
def _build_prefix_table(values: Array, weights: Array, max_gap: float) -> Array:
    """Prefix sums, accumulated outward from the median so that outliers cause no cancellation."""
    table = np.empty((len(values) + 1, 5))
    count, total = 0, 0.0
    for i in range(len(values)):
        if i == 0 or values[i] != values[i - 1]:
            table[count, POSITION], table[count, VALUE] = total, values[i]
            count += 1
        total += weights[i]
    table[count, POSITION], table[count, VALUE] = total, values[-1]
    middle = 0
    while table[middle + 1, POSITION] < total / 2:
        middle += 1
    table[middle, OFFSET] = table[middle, FIRST_MOMENT] = table[middle, SECOND_MOMENT] = 0.0
    for sign in (1, -1):
        base, base_offset = table[middle, VALUE], 0.0
        for i in range(middle + sign, count + 1 if sign > 0 else -1, sign):
            inner, row = i - sign, min(i, i - sign)
            if abs(table[i, VALUE] - table[inner, VALUE]) > max_gap:
                base, base_offset = table[i, VALUE], table[inner, OFFSET] + sign * max_gap
            table[i, OFFSET] = table[i, VALUE] - base
            if base_offset != 0:
                table[i, OFFSET] += base_offset
            moment = (table[i, POSITION] - table[inner, POSITION]) * table[row, OFFSET]
            table[i, FIRST_MOMENT] = table[inner, FIRST_MOMENT] + moment
            table[i, SECOND_MOMENT] = table[inner, SECOND_MOMENT] + moment * table[row, OFFSET]
    return table[: count + 1]


@compile_inline
def _find_index(table: Array, position: float) -> int:
    """The index of the last entry that starts at or before a position."""
    low, high = 0, len(table) - 1
    # Without weights or repeats, the position is the index.
    guess = int(min(max(position, 0.0), high - 1))
    if table[guess, POSITION] <= position < table[guess + 1, POSITION]:
        return guess
    while low < high:
        middle = (low + high + 1) // 2
        if table[middle, POSITION] <= position:
            low = middle
        else:
            high = middle - 1
    return low


@compile_inline
def _interpolate_sums(table: Array, position: float) -> tuple[float, float, float]:
    """The offset at a position, and the two prefix sums up to it."""
    row = _find_index(table, position)
    offset = table[row, OFFSET]
    part = (position - table[row, POSITION]) * offset
    return offset, table[row, FIRST_MOMENT] + part, table[row, SECOND_MOMENT] + part * offset


@compile_inline
def _evaluate_window(
    table: Array, start: float, stop: float, is_squared: bool
) -> tuple[float, float, float]:
    """A window's cost, the offset of its centre, and the magnitude of its prefix sums."""
    _, first_start, second_start = _interpolate_sums(table, start)
    _, first_stop, second_stop = _interpolate_sums(table, stop)
    if is_squared:
        mean = (first_stop - first_start) / (stop - start)
        cost = second_stop - second_start - mean * (first_stop - first_start)
        return cost, mean, abs(second_start) + abs(second_stop)
    median, first_middle, _ = _interpolate_sums(table, (start + stop) / 2)
    return first_start + first_stop - 2 * first_middle, median, abs(first_start) + abs(first_stop)


@compile_subroutine
def _compute_window_center(
    table: Array, start: float, stop: float, is_squared: bool
) -> tuple[float, float]:
    """A window's centre and cost, from the values themselves."""
    middle, tolerance = (start + stop) / 2, TIE_RTOL * stop
    below = table[_find_index(table, middle - tolerance), VALUE]
    median = (below + table[_find_index(table, middle + tolerance), VALUE]) / 2
    first = second = absolute = 0.0
    for row in range(_find_index(table, start), len(table) - 1):
        weight = min(table[row + 1, POSITION], stop) - max(table[row, POSITION], start)
        if weight > tolerance:
            offset = table[row, VALUE] - median
            first += weight * offset
            second += weight * offset * offset
            absolute += weight * abs(offset)
        elif table[row, POSITION] >= stop:
            break
    shift = first / (stop - start)
    return (median + shift, second - shift * first) if is_squared else (median, absolute)


@compile_inline
def _find_best_split(
    table: Array, costs: Array, first: int, last: int, stop: int, is_squared: bool
) -> tuple[float, int]:
    """The least ``costs[split]`` plus the cost from there to ``stop``; leftmost if tied."""
    best, best_split = np.inf, first
    for split in range(first, last + 1):
        cost, _, size = _evaluate_window(
            table, table[split, POSITION], table[stop, POSITION], is_squared
        )
        if costs[split] + cost < best - TIE_RTOL * (size + abs(costs[split])):
            best, best_split = costs[split] + cost, split
    return best, best_split


@compile_subroutine
def _add_cluster(
    table: Array, costs: Array, previous_splits: Array, splits: Array, count: int, is_squared: bool
) -> Array:
    """From the costs of all prefixes in ``count`` clusters, those in one more, and their splits.

    The best split is monotone in the prefix and in the count, so prefixes are taken in the order
    of a bisection, each between the splits of its neighbours.
    """
    end, new_costs = len(table) - 1, np.empty(len(table))
    stride = 1
    while 2 * stride <= end - count:
        stride *= 2
    while stride:
        for stop in range(count + stride, end + 1, 2 * stride):
            last = min(splits[stop + stride], stop - 1) if stop + stride <= end else stop - 1
            first = splits[stop - stride] if stop - stride > count else count
            first = min(max(first, previous_splits[stop]), last)
            new_costs[stop], splits[stop] = _find_best_split(
                table, costs, first, last, stop, is_squared
            )
        stride //= 2
    return new_costs


@compile_kernel
def solve_untrimmed(values: Array, weights: Array, is_squared: bool, centers: Array) -> None:
    """Fill ``centers`` from the best of all partitions of sorted values, by dynamic programming."""
    k, max_gap = len(centers), np.inf
    while True:
        table = _build_prefix_table(values, weights, max_gap)
        end = len(table) - 1
        if end <= k:
            for cluster in range(k):
                centers[cluster] = table[min(cluster, end), VALUE]
            return
        costs, min_weight = np.empty(end + 1), np.inf
        for stop in range(1, end + 1):
            costs[stop] = _evaluate_window(table, 0.0, table[stop, POSITION], is_squared)[0]
            min_weight = min(min_weight, table[stop, POSITION] - table[stop - 1, POSITION])
        splits = np.zeros((k, end + 1), np.int32)
        for count in range(1, k - 1):
            costs = _add_cluster(table, costs, splits[count - 1], splits[count], count, is_squared)
        if k > 1:
            splits[k - 1, end] = _find_best_split(table, costs, k - 1, end - 1, end, is_squared)[1]
        stop, total_cost = end, 0.0
        for cluster in range(k - 1, -1, -1):
            start = splits[cluster, stop]
            centers[cluster], cost = _compute_window_center(
                table, table[start, POSITION], table[stop, POSITION], is_squared
            )
            stop, total_cost = start, total_cost + cost
        # Of two clusters, one holds the median, where the prefix sums are accurate.
        gap = _narrow_max_gap(table, total_cost / min_weight, max_gap, is_squared)
        if k < 3 or gap == max_gap:
            return
        max_gap = gap


@compile_inline
def _narrow_max_gap(table: Array, unit_cost: float, max_gap: float, is_squared: bool) -> float:
    """A width of gap that no optimal window spans, or ``max_gap`` if that would gain little.

    Narrowing wider gaps changes no choice, and brings distant clusters close enough for the prefix
    sums to resolve their costs. ``unit_cost`` is an attained cost over the least weight.
    """
    gap = 4 * (np.sqrt(unit_cost) if is_squared else unit_cost)
    extent = table[-1, OFFSET] - table[0, OFFSET]
    return gap if 0 < gap < max_gap / 2 and extent > 100 * gap else max_gap


@compile_inline
def _interpolate_growth(costs: tuple[float, float], fraction: float) -> float:
    """The other window's cost, from those without and with growth, if one takes ``fraction``."""
    return costs[1] + fraction * (costs[0] - costs[1]) if costs[1] < np.inf else np.inf


@compile_subroutine
def _bound_with_room(
    split_costs: Array,
    splits: tuple[int, int],
    side: int,
    pinned: tuple[float, float, float],
    width: float,
) -> float:
    """A bound in which the window on ``side`` grows only as far as there is room.

    The optimum of skewed data has a window that reaches the end of the data and touches the other.
    Letting it grow regardless would be an error of first order. ``pinned`` is the window that
    starts at that end: its cost, the cost of its growth, and its inner end.
    """
    bound, other_cost, other_grown = np.inf, np.inf, np.inf
    for step in range(splits[1] - splits[0] + 1):
        split = splits[0] + step if side else splits[1] - step
        costs = split_costs[split, 1 - side, _COST], split_costs[split, 1 - side, _GROWN]
        room = (split_costs[split, 1 - side, _INNER_END] - pinned[2]) * (1 - 2 * side)
        if room > -1e-9 * width:
            fraction = min(max(room / width, 0.0), 1.0)
            bound = min(
                bound, pinned[0] + fraction * pinned[1] + _interpolate_growth(costs, fraction)
            )
        other_cost, other_grown = min(other_cost, costs[0]), min(other_grown, costs[1])
        rest = _interpolate_growth((other_cost, other_grown), split_costs[split, side, _FRACTION])
        bound = min(bound, split_costs[split, side, _BLOCKED] + rest)
        bound = min(bound, split_costs[split, side, _COST] + other_grown)
        bound = min(bound, split_costs[split, side, _FREE] + other_cost)
    return bound


@compile_subroutine
def _compute_lower_bound(
    table: Array,
    low: float,
    high: float,
    target_weight: float,
    is_squared: bool,
    split_costs: Array,
) -> tuple[float, float, float, float]:
    """A lower bound on the cost when the left window is from ``low`` to ``high`` long.

    The cost is concave in the kept weights, so at the optimum each window has an end between
    two rows. From that end it is at least as long as the range allows, and one of the two must
    grow by the width of the range, at no less than the penalty of the next value per unit.
    The bound is exact at width 0 and its error is of second order, so few ranges are expanded.

    Returns the bound, the starts of the two windows that attain it, and its rounding error.
    """
    total, width = table[-1, POSITION], high - low
    trimmed_weight, tolerance = total - target_weight, TIE_RTOL * total
    first_split, last_split = (
        _find_index(table, low),
        _find_index(table, high + trimmed_weight + tolerance),
    )
    for split in range(first_split, last_split + 1):
        for side in range(2):
            split_costs[split, side, _COST] = split_costs[split, side, _GROWN] = np.inf
            split_costs[split, side, _FREE] = split_costs[split, side, _BLOCKED] = np.inf
            split_costs[split, side, _INNER_END] = -np.inf if side else np.inf
    first_pinned = last_pinned = (np.inf, 0.0, 0.0)
    for case in range(4):
        side, rightward = case // 2, case % 2 == 0
        length = target_weight - high if side else low
        first, last = first_split, last_split
        if case == 0:
            first, last = 0, _find_index(table, trimmed_weight + tolerance)
        elif case == 3:
            first, last = _find_index(table, target_weight), len(table) - 1
        for anchor in range(first, last + 1):
            start = stop = table[anchor, POSITION]
            if rightward:
                stop += length
            else:
                start -= length
            if start < -tolerance or stop > total + tolerance:
                continue
            start, stop = max(start, 0.0), min(stop, total)
            split = _find_index(table, start + tolerance if side else stop - tolerance) + 1 - side
            if not first_split <= split <= last_split:
                continue
            cost, center, size = _evaluate_window(table, start, stop, is_squared)
            ends = (
                (start, min(stop + width, total)) if rightward else (max(start - width, 0.0), stop)
            )
            if case in (0, 3):
                # Windows that touch are found from their inner ends. Any other has a trimmed
                # value inside it, which is no nearer to the centre than its outer end is.
                lowest = table[
                    _find_index(table, ends[0] + (tolerance if rightward else -tolerance)), OFFSET
                ]
                highest = table[
                    _find_index(table, ends[1] + (tolerance if rightward else -tolerance)), OFFSET
                ]
                asymmetry = (lowest + highest - 2 * center) * (1 if rightward else -1)
                if asymmetry < -1e-9 * (abs(lowest) + abs(highest)):
                    continue
            step = 0.0
            if width > 0:
                center = _evaluate_window(table, ends[0], ends[1], is_squared)[1]
                next_offset = table[
                    _find_index(table, stop if rightward else start - tolerance), OFFSET
                ]
                step = max(next_offset - center if rightward else center - next_offset, 0.0)
            growth = width * (step * step if is_squared else step)
            extended_cost, room = cost + growth, total - stop if rightward else start
            if case in (0, 3) and anchor == (0 if case == 0 else last):
                if rightward:
                    first_pinned = cost, growth, stop
                else:
                    last_pinned = cost, growth, start
            elif case in (0, 3) and width > 0:
                # A trimmed value outside the window is no nearer than its inner end is.
                outer = table[anchor - 1 if rightward else anchor, OFFSET]
                inner = table[
                    _find_index(table, stop - tolerance if rightward else start + tolerance), OFFSET
                ]
                asymmetry = (outer + inner - 2 * center) * (1 if rightward else -1)
                if asymmetry > 1e-9 * (abs(outer) + abs(inner)):
                    continue
                split_costs[split, side, _FREE] = min(
                    split_costs[split, side, _FREE], extended_cost
                )
            elif room < width:
                split_costs[split, side, _BLOCKED] = cost + growth * room / width
                split_costs[split, side, _FRACTION] = room / width
            else:
                split_costs[split, side, _FREE] = min(
                    split_costs[split, side, _FREE], extended_cost
                )
            inner_end = split_costs[split, side, _INNER_END]
            split_costs[split, side, _INNER_END] = (
                max(inner_end, start) if side else min(inner_end, stop)
            )
            split_costs[split, side, _GROWN] = min(split_costs[split, side, _GROWN], extended_cost)
            tie_margin = (
                TIE_RTOL * size if start < split_costs[split, side, _START] else -TIE_RTOL * size
            )
            if cost < split_costs[split, side, _COST] + tie_margin:
                split_costs[split, side, _COST] = cost
                split_costs[split, side, _START], split_costs[split, side, _ERROR] = (
                    start,
                    TIE_RTOL * size,
                )
    best = (np.inf, 0.0, 0.0, 0.0)
    left = left_extended_cost = np.inf
    left_start = left_error = 0.0
    for split in range(first_split, last_split + 1):
        if split_costs[split, 0, _COST] < left - left_error:
            left, left_start = split_costs[split, 0, _COST], split_costs[split, 0, _START]
            left_error = split_costs[split, 0, _ERROR]
        left_extended_cost = min(left_extended_cost, split_costs[split, 0, _GROWN])
        cost = min(
            left + split_costs[split, 1, _GROWN], left_extended_cost + split_costs[split, 1, _COST]
        )
        if cost < best[0] - best[3]:
            best = (
                cost,
                left_start,
                split_costs[split, 1, _START],
                left_error + split_costs[split, 1, _ERROR],
            )
    bound = best[0]
    for side in range(2 if width > 0 else 0):
        pinned = last_pinned if side else first_pinned
        bound = max(
            bound, _bound_with_room(split_costs, (first_split, last_split), side, pinned, width)
        )
    return bound, best[1], best[2], best[3]


@compile_kernel
def solve_trimmed(
    values: Array, weights: Array, target_weight: float, is_squared: bool
) -> tuple[tuple[float, float], tuple[float, float, float, float]]:
    """The best two windows of total length ``target_weight``, by branch and bound.

    Returns their centres, and their four ends.
    """
    min_weight, is_integral = (
        target_weight / 2,
        target_weight == np.floor(target_weight) and target_weight < 1e12,
    )
    for weight in weights:
        min_weight, is_integral = (
            min(min_weight, weight),
            is_integral and weight == np.floor(weight),
        )
    min_weight = max(
        np.floor(min_weight) if is_integral else min_weight, 8 * TIE_RTOL * target_weight
    )
    split_costs = np.zeros((len(values) + 1, 2, _INNER_END + 1))
    max_gap = np.inf
    while True:
        table = _build_prefix_table(values, weights, max_gap)
        if len(table) < 3:
            return (values[0], values[0]), (0.0, target_weight, target_weight, target_weight)
        ends = (0.0, 0.0, 0.0, 0.0)
        centers, cost, rounding_error = (np.inf, np.inf), np.inf, 0.0
        upper_bound, remaining_tie_nodes = np.inf, _MAX_TIE_NODES
        ranges = [(-np.inf, min_weight, target_weight - min_weight)]
        while ranges and remaining_tie_nodes > 0:
            priority, low, high = heapq.heappop(ranges)
            if priority > upper_bound:
                break
            if priority > upper_bound - 100 * rounding_error:  # This range can tie at best.
                # Fractional lengths next to the optimum's always do, and are no other optimum.
                length = ends[1] - ends[0]
                if not is_integral and max(high - length, length - low) < 1e-5 * target_weight:
                    continue
                remaining_tie_nodes -= 1
            if high - low < TIE_RTOL * target_weight:
                lower_bound, left, right, error = _compute_lower_bound(
                    table, low, low, target_weight, is_squared, split_costs
                )
                if lower_bound < np.inf and lower_bound <= upper_bound:
                    first, first_cost = _compute_window_center(table, left, left + low, is_squared)
                    second, second_cost = _compute_window_center(
                        table, right, right + target_weight - low, is_squared
                    )
                    if lower_bound < upper_bound - 2 * rounding_error or (first, second) < centers:
                        centers, cost = (first, second), first_cost + second_cost
                        ends = (left, left + low, right, right + target_weight - low)
                        upper_bound, rounding_error = lower_bound + error, error
                continue
            middle = np.floor((low + high) / 2) if is_integral else (low + high) / 2
            for start, stop in ((low, middle), (middle + is_integral, high)):
                lower_bound, _, _, error = _compute_lower_bound(
                    table, start, stop, target_weight, is_squared, split_costs
                )
                # Among tied ranges the narrowest goes first, so that a plateau is not enumerated.
                depth = np.log2(target_weight / (stop - start + TIE_RTOL * target_weight))
                heapq.heappush(ranges, (lower_bound - error * depth, start, stop))
        gap = _narrow_max_gap(table, cost / min_weight, max_gap, is_squared)
        if gap == max_gap:
            return centers, ends
        max_gap = gap
