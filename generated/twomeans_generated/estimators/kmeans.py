# Written by `twomeans generate` from the derivations. Do not edit.
"""Generalized k-means: conditions (3) of Ruwet and Haesbroeck, and the terms of M.

An offset is one coordinate of x - T. slope and curvature are Ω' and Ω'' at the distance.
"""

from typing import Any, NamedTuple

from numpy import full_like

# A float, a multiple-precision number, or an array of either.
type Real = Any


def compute_score_gain(distance: Real, slope: Real) -> Real:
    """The score ω, the gradient of Ω(‖x - T‖), is this multiple of x - T."""
    return slope/distance


class InteriorCoefficients(NamedTuple):
    identity: Real
    outer: Real


def compute_interior_coefficients(
    distance: Real,
    slope: Real,
    curvature: Real,
) -> InteriorCoefficients:
    """∂ω/∂T = identity * I + outer * (x - T)(x - T)'."""
    return InteriorCoefficients(
        identity=-slope/distance,
        outer=-(curvature*distance - slope)/distance**3,
    )


class FacetSpeeds(NamedTuple):
    own: Real
    other: Real
    own_relative: Real


def compute_facet_speeds(
    own_offset: Real,
    other_offset: Real,
    gap: Real,
) -> FacetSpeeds:
    """The outward speed of a cell's facet as its own centre, or the other, moves. The centres
    are gap apart.

    own_relative is the speed with the own centre, less the face's normal. Gauss's theorem
    puts it in the place of own where the interior term is the score times the gradient of the
    log density.
    """
    return FacetSpeeds(own=own_offset/gap, other=-other_offset/gap, own_relative=other_offset/gap)


class SphereSpeeds(NamedTuple):
    own: Real
    radius: Real
    own_relative: Real


def compute_sphere_speeds(own_offset: Real, radius: Real) -> SphereSpeeds:
    """The outward speed of the trimming sphere as its centre moves or its radius grows."""
    return SphereSpeeds(
        own=own_offset/radius,
        radius=full_like(own_offset, 1, float),
        own_relative=full_like(own_offset, 0, float),
    )


class RuleJacobian(NamedTuple):
    intercept: tuple[Real, ...]
    direction: tuple[Real, ...]


def compute_rule_jacobian(first_center: Real, second_center: Real) -> RuleJacobian:
    """The derivatives of b and of A in rule (2), in one coordinate of the two centres."""
    return RuleJacobian(intercept=(-first_center, second_center), direction=(1, -1))
