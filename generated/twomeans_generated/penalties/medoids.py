# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = x, of a distance x ≥ 0."""

from typing import Any

from numpy import full_like

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = True
FINITE_AT_ZERO = True


def compute_value(x: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    return x


def compute_slope(x: Real) -> Real:
    """Ω'(x)."""
    return full_like(x, 1, float)


def compute_curvature(x: Real) -> Real:
    """Ω''(x) away from the kinks."""
    return full_like(x, 0, float)


def get_kinks() -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return ()


def get_slope_limits() -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (1, 1)


def get_orders() -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (1, 1)
