# Written by `twomeans generate` from the derivations. Do not edit.
"""How the error rate (5) changes as a boundary moves from the own group's side towards the
other's.

Densities are weighted by the priors. Both functions are linear, so they apply to integrals
over the boundary as well.
"""

from typing import Any

# A float, a multiple-precision number, or an array of either.
type Real = Any


def compute_first_order(own_density: Real, other_density: Real) -> Real:
    """The first derivative, per unit of speed: Proposition 2."""
    return other_density - own_density


def compute_second_order(own_slope: Real, other_slope: Real) -> Real:
    """The second derivative of an optimal rule, per squared unit of speed, from the densities'
    slopes along the normal: Proposition 3.
    """
    return other_slope - own_slope
