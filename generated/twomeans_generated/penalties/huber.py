# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = Piecewise((x**2/2, k >= x), (k*(x - k/2), True)), of a distance x ≥ 0."""

from typing import Any

from numpy import where

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = False
FINITE_AT_ZERO = True


def compute_value(x: Real, k: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    return where(k >= x, x**2/2, k*(x - k/2))


def compute_slope(x: Real, k: Real) -> Real:
    """Ω'(x)."""
    return where(k >= x, x, k)


def compute_curvature(x: Real, k: Real) -> Real:
    """Ω''(x) away from the kinks."""
    return where(k >= x, 1, 0)


def get_kinks(k: Real) -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return (k,)


def get_slope_limits(k: Real) -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (0, k)


def get_orders(k: Real) -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (2, 1)
