# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = Piecewise((x**2/2, a >= x), (a*(x - a/2), b >= x), (a*(x - a/2 - (x -
b)**2/(2*c - 2*b)), c >= x), (a*(b + c - a)/2, True)), of a distance x ≥ 0.
"""

from typing import Any

from numpy import inf, where

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = False
FINITE_AT_ZERO = True


def compute_value(x: Real, a: Real, b: Real, c: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    sum_1 = a/2 - x
    return where(a >= x, x**2/2, where(b >= x, -a*sum_1, where(c >= x, a*(-sum_1 - (x - b)**2/(2*c - 2*b)), a*(b + c - a)/2)))


def compute_slope(x: Real, a: Real, b: Real, c: Real) -> Real:
    """Ω'(x)."""
    return where(a >= x, x, where(b >= x, a, where(c >= x, a*(x - c)/(b - c), 0)))


def compute_curvature(x: Real, a: Real, b: Real, c: Real) -> Real:
    """Ω''(x) away from the kinks."""
    return where(a >= x, 1, where(b >= x, 0, where(c >= x, a/(b - c), 0)))


def get_kinks(a: Real, b: Real, c: Real) -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return (a, b, c)


def get_slope_limits(a: Real, b: Real, c: Real) -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (0, 0)


def get_orders(a: Real, b: Real, c: Real) -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (2, -inf)
