# Written by `twomeans generate` from the derivations. Do not edit.
"""Groups with the density K g(‖x - μ‖²)."""

from collections.abc import Sequence
from typing import Any

# A float, a multiple-precision number, or an array of either.
type Real = Any


def compute_log_density_gradient(offset: Real, decay: Real) -> Real:
    """One coordinate of the gradient, from that of x - μ and the family's decay."""
    return -decay*offset


def compute_transverse_determinant(
    interior: Sequence[Real],
    delta: Real,
    half_gap: Real,
) -> Real:
    """The determinant of the block of M across the axis, for two centres and two groups, in a
    form that does not cancel as delta tends to 0.

    interior holds the interior terms by cluster and then by group.
    """
    interior_11, interior_12, interior_21, interior_22 = interior
    return delta*(interior_11*interior_22 - interior_12*interior_21)/(2*half_gap)
