"""Checks of a custom formula: that it is monotonic, finite at 0 and accurate in float64."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.core.multiprecision import get_mpfr_precision
from twomeans_numeric.core.precision import FLOAT64, Precision
from twomeans_numeric.core.types import Array

# The values and the slopes of a function that must not decrease.
type Evaluator = Callable[[Precision, Array], tuple[Array, Array]]
_CHECK_DIGITS = 60
_GRID = np.unique(np.r_[np.geomspace(1e-8, 1e8, 20_001), np.linspace(1e-3, 50, 50_000)])


def _find_monotonicity_violation(
    evaluate_formula: Evaluator,
) -> tuple[float, bool] | None:
    """The first grid point at which the function decreases or is NaN, and whether it is real there.

    A violation in float64 may be overflow or rounding, so it is confirmed at higher precision.
    """
    with FLOAT64.activate():
        values, slopes = evaluate_formula(FLOAT64, _GRID)
        is_increasing = (slopes[:-1] >= 0) & (values[1:] >= values[:-1])
    candidates = np.flatnonzero(~is_increasing)
    candidates = candidates[:: 1 + len(candidates) // 200]
    precise = get_mpfr_precision(_CHECK_DIGITS)
    with precise.activate():
        for index in candidates:
            (value, next_value), (slope, _) = evaluate_formula(
                precise, precise.to_array(_GRID[index : index + 2])
            )
            if value != value:
                # At large arguments, nested exponentials overflow MPFR's exponent too.
                return (float(_GRID[index]), False) if _GRID[index] < 1e3 else None
            if slope < -1e-45 or next_value < value - 1e-45 * (1 + abs(value)):
                return float(_GRID[index]), True
    return None


def _require_accuracy(name: str, variable: str, points: Array, is_inaccurate: Array) -> None:
    if is_inaccurate.any():
        raise ValueError(
            f"{name} has a relative error above 1e-11 in float64 at {variable} = "
            f"{points[is_inaccurate][0]:.3g}, even after expansion; simplify the terms that "
            "cancel or overflow there"
        )


def _evaluate_in_both_precisions(evaluate_formula: Evaluator, points: Array) -> tuple[Array, Array]:
    """The results in float64, and at a precision that shows where cancellation begins."""
    precise = get_mpfr_precision(_CHECK_DIGITS)
    with precise.activate():
        exact = np.array(evaluate_formula(precise, precise.to_array(points)), float)
        return np.array(evaluate_formula(FLOAT64, points), float), exact


def check_penalty(penalty: Penalty) -> None:
    def evaluate_formula(precision: Precision, points: Array) -> tuple[Array, Array]:
        code = penalty.bind(precision)
        return code.compute_value(points), code.compute_slope(points)

    if violation := _find_monotonicity_violation(evaluate_formula):
        cause = "must not decrease, but decreases" if violation[1] else "is not a real number"
        raise ValueError(f"the penalty {penalty.name} {cause} at x = {violation[0]:.4g}")
    if not penalty.code.FINITE_AT_ZERO:
        raise ValueError(f"the penalty {penalty.name} must be finite at x = 0")
    x = np.geomspace(1e-3, 1e3, 120)
    (_, slope), (_, exact) = _evaluate_in_both_precisions(evaluate_formula, x)
    with FLOAT64.activate():
        # Quadrature reports an overflow itself. Errors are relative to the largest slope up to x.
        is_inaccurate = abs(slope - exact) * np.minimum(x, 1) > 1e-11 * np.maximum.accumulate(exact)
    _require_accuracy(f"the penalty {penalty.name}", "x", x, is_inaccurate & np.isfinite(slope))


@lru_cache(maxsize=128)
def check_family(family: Family, p: int) -> None:
    def evaluate_formula(precision: Precision, points: Array) -> tuple[Array, Array]:
        code = family.bind(precision, p=p)
        return -code.compute_log_generator(points), code.compute_decay(points)

    if violation := _find_monotonicity_violation(evaluate_formula):
        cause = "must not increase, but does" if violation[1] else "is not a positive number"
        raise ValueError(
            f"the family's generator g = {family.name} {cause} at r = {violation[0]:.4g}"
        )
    precise = get_mpfr_precision(_CHECK_DIGITS)
    with precise.activate():
        near_zero = precise.to_array([2, 4]) ** -(10**7)
        log_generators = family.bind(precise, p=p).compute_log_generator(near_zero)
        if log_generators[1] - log_generators[0] > 1e-3:
            raise ValueError(f"the family's generator g = {family.name} must be finite at r = 0")
    r = np.geomspace(1e-4, 1e12, 400)
    computed, exact = _evaluate_in_both_precisions(evaluate_formula, r)
    with FLOAT64.activate():
        log_density = np.nan_to_num(p / 2 * np.log(r) - exact[0], nan=-np.inf)
        # Wherever g, or the density of the radius, is within the range of float64.
        is_relevant = (exact[0] < exact[0, 0] + 680) | (log_density > log_density.max() - 680)
        error = abs(computed - exact)
        is_accurate = (error[0] <= 1e-11 + 1e-13 * abs(exact[0])) & (
            error[1] <= 1e-11 * (exact[1] + 1 / r)
        )
    _require_accuracy(
        f"the family's generator g = {family.name}", "r", r, is_relevant & ~is_accurate
    )
