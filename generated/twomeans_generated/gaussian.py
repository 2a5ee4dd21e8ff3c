# Written by `twomeans generate` from the derivations. Do not edit.
"""Integrals under a standard normal group, in closed form."""

from typing import Any, NamedTuple

from numpy import exp, log, pi, sqrt, where
from scipy.special import erfc

# A float, a multiple-precision number, or an array of either.
type Real = Any


def compute_density(point: Real) -> Real:
    """φ."""
    return (sqrt(2)/(2*sqrt(pi)))*exp(-point**2/2)


def compute_tail(point: Real) -> Real:
    """1 - Φ."""
    return erfc((sqrt(2)/2)*point)/2


def compute_bayes_cutoff(half_delta: Real, weight_1: Real, weight_2: Real) -> Real:
    """Where the weighted densities of groups at -half_delta and half_delta are equal."""
    return (log(weight_1) - log(weight_2))/(2*half_delta)


class FacetMoments(NamedTuple):
    moment_0: Real
    moment_1: Real
    moment_2: Real


def compute_facet_moments(
    facet_distance: Real,
    group_position: Real,
    facet_start: Real,
    facet_end: Real,
) -> FacetMoments:
    """The integrals of 1, y and y² over a facet that runs from y = facet_start to facet_end. The
    mean is facet_distance short of it, at y = group_position.
    """
    low = facet_start - group_position
    high = facet_end - group_position
    density_at_facet_distance = (sqrt(2)/(2*sqrt(pi)))*exp(-facet_distance**2/2)
    density_at_low = (sqrt(2)/(2*sqrt(pi)))*exp(-low**2/2)
    side = where(high + low > 0, 1, -1)
    density_at_high = (sqrt(2)/(2*sqrt(pi)))*exp(-high**2/2)
    product_1 = (sqrt(2)/2)*side
    interval_mass = side*(erfc(low*product_1)/2 - erfc(high*product_1)/2)
    return FacetMoments(
        moment_0=density_at_facet_distance*interval_mass,
        moment_1=density_at_facet_distance*(density_at_low + group_position*interval_mass - density_at_high),
        moment_2=density_at_facet_distance*(density_at_high*(-2*group_position - high) + density_at_low*(2*group_position + low) + interval_mass*(1 + group_position**2)),
    )


def compute_mass_flux(alignment: Real, depth: Real, lateral: Real) -> Real:
    """Its integral over a cell's facets is the cell's mass. Seen from the mean, a point has a
    depth along a direction e in which the cell lies, and a lateral coordinate; alignment is
    the product of e and the facet's normal.
    """
    return -(sqrt(2)/(4*sqrt(pi)))*alignment*exp(-lateral**2/2)*erfc((sqrt(2)/2)*depth)


def compute_first_moment(mean_offset: Real, cell_mass: Real, outflow: Real) -> Real:
    """The integral of coordinate a of x - T over a cell. outflow sums coordinate a of each
    facet's normal times the facet's mass.
    """
    return cell_mass*mean_offset - outflow


def compute_second_moment(
    mean_offset: Real,
    cell_mass: Real,
    first_moment: Real,
    moment_outflow: Real,
    same_axis: Real,
) -> Real:
    """The integral of the product of coordinates a and b. first_moment is that of b, and
    moment_outflow sums coordinate a of each normal times the facet's integral of b.
    """
    return cell_mass*same_axis + first_moment*mean_offset - moment_outflow
