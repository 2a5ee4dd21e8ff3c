"""Roots and maxima of functions of one variable, for arrays in any precision.

SciPy's bracketing solvers compute in float64 alone, and are slow to import.
"""

from collections.abc import Callable

import numpy as np

from twomeans_numeric.core.errors import PrecisionError
from twomeans_numeric.core.precision import Precision
from twomeans_numeric.core.types import Array, Number


def find_sign_changes(function: Callable[[Array], Array], grid: Array, step_count: int) -> Array:
    """Return where ``function`` changes its sign between neighbours in ``grid``, by bisection."""
    positive = function(grid) > 0
    (changes,) = np.nonzero(positive[1:] != positive[:-1])
    low, high = grid[changes], grid[changes + 1]
    for _ in range(step_count if len(changes) else 0):
        middle = (low + high) / 2
        same_sign = (function(middle) > 0) == positive[changes]
        low, high = np.where(same_sign, middle, low), np.where(same_sign, high, middle)
    return np.asarray((low + high) / 2)


def find_bracketed_root(
    precision: Precision,
    function: Callable[[Array], tuple[Array, Array]],
    start: Array,
    high: Number,
    floor: Number = 0,
) -> Array:
    """Return the roots in (0, high) of decreasing functions, which give their values and slopes.

    The last step is small relative to the root plus ``floor``.
    """
    x, low, high = start, start * 0, start * 0 + high
    rtol, done = precision.fn.sqrt(precision.eps) / 100, np.zeros(start.shape, bool)
    for _ in range(max_iterations := 20 * precision.digits):
        value, slope = function(x)
        low, high = np.where(value > 0, x, low), np.where(value > 0, high, x)
        tangent = x - value / np.where(slope < 0, slope, -precision.tiny)
        is_inside = (low <= tangent) & (tangent <= high) & (tangent <= 4 * x + floor)
        moved = np.where(is_inside, tangent, np.minimum((low + high) / 2, 4 * x + floor))
        is_close = abs(moved - x) <= np.where(is_inside, rtol, 10 * precision.eps) * (x + floor)
        x, done = np.where(done, x, moved), done | is_close
        if done.all():
            return x
    raise PrecisionError(f"a bracketed root did not converge in {max_iterations} iterations")


def find_maximum(precision: Precision, function: Callable[[Array], Array], grid: Array) -> Number:
    """Return the supremum near the best point of ``grid``, be it at a kink or a jump."""
    fractions, best = precision.to_array(np.arange(33)) / 32, -np.inf
    for _ in range(precision.digits):
        values = function(grid)
        index = int(np.argmax(values))
        best = max(best, values[index])
        low, high = grid[max(index - 1, 0)], grid[min(index + 1, len(grid) - 1)]
        grid = np.minimum(low + (high - low) * fractions, high)
    return best
