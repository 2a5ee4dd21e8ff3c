"""How curves are refitted, and how many may be. A refusal comes before any refit."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.formulas import Penalty
from twomeans_numeric.core.types import Array
from twomeans_numeric.fitting.fit import compute_column_ranges

type RefitMethod = Literal["line", "search", "estimator"]

# The default shifts, in standard deviations.
STANDARD_SHIFTS = np.arange(-100, 101) / 10
MAX_GROUP_SIZE, MAX_SHIFTS = 20, 10_000
# Rows in all subsets of a search by distance.
MAX_SEARCHED_ROWS = 20_000_000
# Refits in all, which bounds the memory of the curves.
MAX_REFITS = 25_000_000
# Refits × rows × (columns + 5), for untrimmed means and for the rest: a few minutes of work.
MAX_WORK_OF_MEANS, MAX_WORK = 25 * 10**10, 5 * 10**10
# A call of the estimator costs as much work as this, plus this much per row, column and cluster.
ESTIMATOR_OVERHEAD, ESTIMATOR_WORK_FACTOR = 200_000, 50
# Up to this many groups of rows are all tried: for untrimmed means of one column, and otherwise.
MAX_SUBSETS_ON_LINE, MAX_SUBSETS = 50_000, 2_000
# Exact trimmed refits on a line cost many passes each; more rows than this are searched.
MAX_EXACT_TRIMMED = 500
# The estimator itself refits up to this many distinct rows; with trimming, up to the second number
# if no column has more distinct values than the first.
MAX_SMALL_TABLE_ROWS, MAX_DISCRETE_ROWS = 16, 100
# Up to this many rows a fit merges duplicates, so that equal rows share one curve.
MAX_MERGED_ROWS = 2000
# By default curves are computed for this many leaders, or as many as this part of the limit allows.
MAX_LEADERS, LEADER_WORK_DIVISOR = 20, 250


@dataclass(frozen=True)
class RefitPlan:
    method: RefitMethod
    shift_count: int
    max_refits: int
    batch_size: int  # curves per task of a thread
    beam_width: int | None  # how many top subsets the search extends; None if all are tried
    curve_count: int  # how many subsets are evaluated to rank them, at most
    leader_count: int  # how many curves take a few seconds at most

    def check_curve_count(self, count: int) -> None:
        if count * self.shift_count > self.max_refits:
            raise UndefinedResultError(
                f"{count:,} curves of {self.shift_count:,} shifts need "
                f"{count * self.shift_count:,} refits, and the limit for these data and this "
                f"method is {self.max_refits:,}; give fewer shifts, or ask for the curves of "
                "fewer rows"
            )


def plan_refits(
    rows: Array,
    cluster_count: int,
    penalty: Penalty,
    trim: Fraction,
    direction: Array | None,
    shifts: Array | None,
    group_size: int = 1,
) -> RefitPlan:
    low, high = compute_column_ranges(rows)
    is_varying = (high > low) | (direction is not None and direction != 0)
    n, p = len(rows), max(1, int(is_varying.sum()))
    shift_count = len(STANDARD_SHIFTS if shifts is None else shifts)
    is_untrimmed_means = penalty.degree == 2 and not trim

    method: RefitMethod = "search"
    if cluster_count > 2:
        method = "estimator"
    elif p == 1 and penalty.degree in (1, 2) and (not trim or n <= MAX_EXACT_TRIMMED):
        method = "line"
    elif _is_small_table(rows, is_varying, penalty, trim):
        method = "estimator"

    max_subsets = MAX_SUBSETS
    if method == "line" and is_untrimmed_means:
        max_refits, max_subsets, batch_size = MAX_REFITS, MAX_SUBSETS_ON_LINE, 2**16
    elif is_untrimmed_means:
        max_refits, batch_size = MAX_WORK_OF_MEANS // (n * (p + 5)), min(20_100, 2**24 // (n * p))
    else:
        max_refits, batch_size = MAX_WORK // (n * (p + 5)), min(2**12, 2**21 // (n * p))
    max_refits = max_distinct_refits = min(max_refits, MAX_REFITS)
    if method == "estimator":
        work = ESTIMATOR_OVERHEAD + ESTIMATOR_WORK_FACTOR * n * (p + 5) * cluster_count
        max_distinct_refits, batch_size = MAX_WORK // (work if is_untrimmed_means else 2 * work), 1
        # A small table has few distinct curves, however many rows repeat them.
        max_refits = max_refits if cluster_count == 2 else min(max_distinct_refits, MAX_REFITS)
    leader_count = min(MAX_LEADERS, max_distinct_refits // (LEADER_WORK_DIVISOR * shift_count))
    if cluster_count == 2 and method == "estimator":
        leader_count = max(leader_count, 1)

    beam_width, curve_count = None, math.comb(n, group_size)
    max_curves = min(max_subsets, max_distinct_refits // shift_count)
    if group_size > 1 and curve_count > max_curves:
        beam_width = max(1, (max_curves - n) // (n * (group_size - 1)) - 1)
        curve_count = n + (group_size - 1) * (beam_width + 1) * n
    batch_size = max(1, batch_size // shift_count)
    return RefitPlan(
        method, shift_count, max_refits, batch_size, beam_width, curve_count, leader_count
    )


def check_search_size(plan: RefitPlan, group_size: int) -> None:
    if group_size > 1 and plan.curve_count * group_size > MAX_SEARCHED_ROWS:
        raise ValueError(
            f"group_size={group_size} needs a search of {plan.curve_count:,} subsets, and the "
            f"limit is {MAX_SEARCHED_ROWS // group_size:,}; give a smaller group_size"
        )


def _is_small_table(rows: Array, is_varying: Array, penalty: Penalty, trim: Fraction) -> bool:
    """Whether tied or nearly tied optima are so common that a second search picks other ones."""
    if len(rows) > MAX_MERGED_ROWS:
        return False
    ordered = np.sort(rows[:, is_varying], axis=0)
    value_counts = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    if value_counts.max(initial=0) > MAX_SMALL_TABLE_ROWS:
        return False
    if trim:
        return len(np.unique(rows, axis=0)) <= MAX_DISCRETE_ROWS
    # Untrimmed means try whole partitions, so they need the estimator only where values tie.
    is_solved = penalty.degree == 2 and (value_counts == len(rows)).all()
    return not is_solved and len(np.unique(rows, axis=0)) <= MAX_SMALL_TABLE_ROWS
