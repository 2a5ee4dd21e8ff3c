# Written by `twomeans generate` from the derivations. Do not edit.
"""The penalty Ω(x) = Piecewise((c**2*(1 - (1 - x**2/c**2)**3)/6, c >= x), (c**2/6, True)), of a
distance x ≥ 0.
"""

from typing import Any

from numpy import inf, where

# A float, a multiple-precision number, or an array of either.
type Real = Any

SCALE_FREE = False
FINITE_AT_ZERO = True


def compute_value(x: Real, c: Real) -> Real:
    """Ω(x), as in the objective (1)."""
    return where(c >= x, x**2*(3*c**4 + x**4 - 3*c**2*x**2)/(6*c**4), c**2/6)


def compute_slope(x: Real, c: Real) -> Real:
    """Ω'(x)."""
    return where(c >= x, x*(x - c)**2*(c + x)**2/c**4, 0)


def compute_curvature(x: Real, c: Real) -> Real:
    """Ω''(x) away from the kinks."""
    product_1 = (x - c)*(c + x)
    return where(c >= x, product_1*(product_1 + 2*x*(x - c) + 2*x*(c + x))/c**4, 0)


def get_kinks(c: Real) -> tuple[Real, ...]:
    """Where Ω is not smooth."""
    return (c,)


def get_slope_limits(c: Real) -> tuple[Real, ...]:
    """Ω' at 0 and at infinity; NaN if undecided."""
    return (0, 0)


def get_orders(c: Real) -> tuple[Real, ...]:
    """a and b such that Ω' behaves as x**(a - 1) at 0 and x**(b - 1) at infinity."""
    return (2, -inf)
