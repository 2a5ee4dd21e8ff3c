# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = c**2*(1 - exp(-x**2/c**2))/2, of a distance x ≥ 0."""

from typing import Any

from numpy import exp, expm1, inf

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = False
FINITE_AT_ZERO = True


def compute_value(x: Real, c: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    return -c**2*expm1(-x**2/c**2)/2


def compute_slope(x: Real, c: Real) -> Real:
    """Ω'(x)."""
    return x*exp(-x**2/c**2)


def compute_curvature(x: Real, c: Real) -> Real:
    """Ω''(x) away from the kinks."""
    product_1 = x**2/c**2
    exp_1 = exp(-product_1)
    return exp_1 - 2*exp_1*product_1


def get_kinks(c: Real) -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return ()


def get_slope_limits(c: Real) -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (0, 0)


def get_orders(c: Real) -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (2, -inf)
