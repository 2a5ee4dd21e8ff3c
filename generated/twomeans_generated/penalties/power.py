# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = x**q, of a distance x ≥ 0."""

from typing import Any

from numpy import inf, where

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = True
FINITE_AT_ZERO = True


def compute_value(x: Real, q: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    return x**q


def compute_slope(x: Real, q: Real) -> Real:
    """Ω'(x)."""
    return q*x**(q - 1)


def compute_curvature(x: Real, q: Real) -> Real:
    """Ω''(x) away from the kinks."""
    return q*x**(q - 2)*(q - 1)


def get_kinks(q: Real) -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return ()


def get_slope_limits(q: Real) -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (where(q > 1, 0, where(q < 1, inf, q)), where(q > 1, inf, where(q < 1, 0, q)))


def get_orders(q: Real) -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (q, q)
